"""Runs that wait on disk for an unreachable service.

Senders take no locks. Two of them may post the same waiting run, and the service stores it once.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from paceline.files import write_atomically
from paceline.wire import Run
from paceline_worker.settings import Service


class Spool:
    """One folder for each service and project. A waiting run is an ordinary result file, and holds no token."""

    def __init__(self, service: Service) -> None:
        place = f"{service.url}/{service.project}"
        readable = re.sub(r"[^\w.]+", "-", place.partition("://")[2])[-80:]
        self.folder = _root() / f"{readable}-{_digest(place.encode())[:8]}"
        self._refused = self.folder / "refused"

    def waiting(self) -> list[Path]:
        """Oldest first."""
        ages = {}
        with contextlib.suppress(OSError):  # A spool that cannot be read must not stop an upload that needs none.
            for path in self.folder.glob("*.json"):
                with contextlib.suppress(FileNotFoundError):
                    ages[path] = path.stat().st_mtime_ns
        return sorted(ages, key=lambda path: (ages[path], path))

    def add(self, run: Run) -> Path:
        return _write(self.folder, run)

    def add_refused(self, run: Run) -> Path:
        """Keep a run that is not to be sent again unless someone asks."""
        return _write(self._refused, run)

    def set_aside(self, path: Path) -> Path:
        self._refused.mkdir(exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            path.replace(self._refused / path.name)
        return self._refused / path.name


def _root() -> Path:
    if folder := os.environ.get("PACELINE_SPOOL"):
        return Path(folder).expanduser()
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or _home() / ".local/state"
    return Path(state, "paceline", "spool")


def _home() -> Path:
    try:
        return Path.home()
    except RuntimeError:  # A container's user may have no home.
        return Path()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(folder: Path, run: Run) -> Path:
    """Whole or not at all, and named by its content, so that a run spooled twice waits once."""
    body = run.to_json().encode()
    path = folder / f"{_digest(body)[:24]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, body, private=True)
    return path
