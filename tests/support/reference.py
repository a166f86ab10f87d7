"""Real result files and histories that are not ours to redistribute. REFERENCE_DATA names their folder."""

import json
import os
from pathlib import Path

import pytest

IS_EXPECTED = bool(os.environ.get("REFERENCE_DATA"))  # Then, in CI, a check that lacks its data fails.
REFERENCE = Path(os.environ.get("REFERENCE_DATA") or "reference-data").resolve()
FORMATS = REFERENCE / "formats"


def needs(*names):
    """The marks of a module whose tests need these files or folders of the reference data."""
    absent = [name for name in names if not (REFERENCE / name).exists()]
    reason = f"not run: the reference data lacks {', '.join(absent)}. REFERENCE_DATA names its folder"
    return [pytest.mark.reference, pytest.mark.skipif(bool(absent), reason=reason)]


def real_files(keep=lambda expected: True):
    """Runs a test for each real result file, with what is `expected` of it."""
    path = FORMATS / "expected.jsonl"
    entries = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    cases = [pytest.param(entry, id=entry["file"]) for entry in entries if keep(entry)]
    return pytest.mark.parametrize("expected", cases or [pytest.param(None, id="absent")])
