"""Where an interpreter finds its packages, and which of them differ between two."""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from paceline.errors import PacelineError
from paceline.text import last_line
from paceline.upgrades import Differences, differences_between
from paceline_worker.host import list_packages
from paceline_worker.host.secrets import without_credentials

PRINT_PATH = "import json, os, sys; print(); print(json.dumps([os.path.abspath(entry) for entry in sys.path]))"
_PATIENCE = 120


class _Package(NamedTuple):
    version: str
    build: str | None


@functools.cache
def search_path(python: str) -> list[str]:
    """Its `sys.path`."""
    if python == sys.executable:
        return sys.path
    try:
        done = subprocess.run([python, "-c", PRINT_PATH], capture_output=True, env=without_credentials(), cwd="/")
        return list(map(str, json.loads(done.stdout.splitlines()[-1])))
    except (OSError, ValueError, IndexError):
        raise PacelineError(f"{python} does not run as an interpreter") from None


def compare_interpreters(base: str, head: str) -> Differences:
    """The versions that differ. Where only a package's files do, its two versions get the hashes of their builds."""
    old, new = _installed(base), _installed(head)
    rebuilt = {
        name
        for name in old.keys() & new.keys()
        if old[name].version == new[name].version and old[name].build and new[name].build
    }

    def versions(packages: dict[str, _Package]) -> dict[str, str]:
        return {
            name: f"{version} (build {build})" if name in rebuilt else version
            for name, (version, build) in packages.items()
        }

    return differences_between(versions(old), versions(new))


def _installed(python: str) -> dict[str, _Package]:
    try:
        # A script's folder comes first on its path, so it gets one in which nothing else lies.
        with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
            script = Path(folder, "list_packages.py")
            script.write_bytes(Path(list_packages.__file__).read_bytes())
            done = subprocess.run(
                [python, script],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=without_credentials(),
                timeout=_PATIENCE,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise PacelineError(f"{python} does not run as an interpreter: {error}") from None
    for line in reversed(done.stdout.splitlines()):
        try:
            return TypeAdapter(dict[str, _Package]).validate_json(line)
        except ValidationError:
            continue
    cause = last_line(done.stderr.decode(errors="replace")) or "it printed no list"
    raise PacelineError(f"{python} cannot list its packages, as Python 3.8 or later would: {cause}")
