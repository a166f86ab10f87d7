"""Prints an interpreter's packages as JSON. It runs in that interpreter, which may be old and may lack Paceline."""

from __future__ import annotations

import hashlib
import importlib.metadata
import json
import platform
import re

# Installers write these afresh, with the environment's own path in them.
_MADE_ON_INSTALLING = re.compile(r"^\"?\.\./|\.dist-info/|\.data/|\.pyc\"?,|\.pth\"?,|__editable__")


def _build_of(distribution: importlib.metadata.Distribution) -> str | None:
    """A hash of its files' recorded hashes, which tells two builds of one version apart."""
    lines = (distribution.read_text("RECORD") or "").splitlines()
    files = sorted(line for line in lines if "sha256=" in line and not _MADE_ON_INSTALLING.search(line))
    return hashlib.sha256("\n".join(files).encode()).hexdigest()[:7] if files else None


def main() -> None:
    found: dict[str, tuple[str, str | None]] = {}
    for distribution in importlib.metadata.distributions():
        try:
            name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"]).lower()
            if name not in found:  # The first on the path is the one that is imported.
                found[name] = distribution.version or "unknown", _build_of(distribution)
        except (OSError, ValueError, TypeError, KeyError):
            continue  # What an interrupted installation left.
    implementation, version = platform.python_implementation(), platform.python_version()
    found["python"] = version if implementation == "CPython" else f"{version} ({implementation})", None
    print("\n" + json.dumps(found))  # On a line of its own, whatever start-up code has printed.


if __name__ == "__main__":
    main()
