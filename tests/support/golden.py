"""Whole expected outputs, kept as files. After a change that is meant, run with UPDATE_GOLDEN=1 and read the diff."""

import os
from pathlib import Path


def assert_matches_file(output: str, path: Path) -> None:
    if os.environ.get("UPDATE_GOLDEN"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(output, encoding="utf-8")
    assert output == path.read_text(encoding="utf-8")
