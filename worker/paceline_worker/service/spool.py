"""Runs that wait on disk for an unreachable service.

Senders take no locks. Two of them may post the same waiting run, and the service stores it once.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

import platformdirs

from paceline.files import write_atomically
from paceline.wire import Run
from paceline_worker.settings import Endpoint

_REFUSED = "refused"


class Spool:
    """One folder for each service and project. A waiting run is an ordinary result file, and holds no token."""

    def __init__(self, service: Endpoint) -> None:
        place = f"{service.url}/{service.project}"
        readable = re.sub(r"[^\w.]+", "-", place.partition("://")[2])[-80:]
        name = f"{readable}-{_digest(place.encode())[:8]}"
        self._folders = [root / name for root in _roots()]
        self.folder = self._folders[0]

    def waiting(self) -> list[Path]:
        """The files of the runs that are yet to be sent, oldest first."""
        ages = {}
        for folder in self._folders:
            with contextlib.suppress(OSError):  # A spool that cannot be read must not stop an upload that needs none.
                for path in folder.glob("*.json"):
                    with contextlib.suppress(FileNotFoundError):
                        ages[path] = path.stat().st_mtime_ns
        return sorted(ages, key=lambda path: (ages[path], path))

    def add(self, run: Run) -> Path:
        return _write(self.folder, run)

    def add_refused(self, run: Run) -> Path:
        """Keep a run that is not to be sent again unless someone asks."""
        return _write(self.folder / _REFUSED, run)

    def set_aside(self, path: Path) -> Path:
        """Move a waiting file to where it is not sent again, and return that place."""
        aside = path.parent / _REFUSED / path.name
        aside.parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            path.replace(aside)
        return aside


def _roots() -> list[Path]:
    """Where runs are spooled, then where else some may wait."""
    if folder := os.environ.get("PACELINE_SPOOL"):
        return [Path(folder).expanduser()]
    # Release 0.1.0 spooled here on every platform. On Linux that is the platform's own folder.
    released = Path(os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or _home() / ".local/state")
    folders = [released / "paceline"]
    if _home().is_absolute():
        folders.insert(0, platformdirs.user_state_path("paceline", appauthor=False))
    return [folder / "spool" for folder in dict.fromkeys(folders)]


def _home() -> Path:
    try:
        return Path.home()
    except RuntimeError:  # A container's user may have no home.
        return Path()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(folder: Path, run: Run) -> Path:
    """Write the run to a file that is named by its content, so that a run spooled twice waits once."""
    body = run.to_json().encode()
    path = folder / f"{_digest(body)[:24]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, body, private=True)
    return path
