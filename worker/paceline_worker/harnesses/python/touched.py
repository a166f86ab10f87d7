"""Whether a Python benchmark runs anything that differs between the sides. None, for unknown, counts as touched."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from paceline_worker.checkouts.difference import Difference, mentions
from paceline_worker.checkouts.python_edits import Function
from paceline_worker.checkouts.workspace import Workspace

_MOST_WATCHED_FILES = 2000  # Beyond this, as across a year of commits, little is untouched.


class Reach:
    """How far the difference between two checkouts reaches into one suite."""

    def __init__(self, workspaces: Sequence[Workspace], suite_files: Iterable[Path]) -> None:
        self._folders = [workspace.folder or Path() for workspace in workspaces]
        self._difference = Difference(*workspaces)
        self._modules = [name for name in self._difference.files if name.suffix == ".py"][:_MOST_WATCHED_FILES]
        self._imported: set[Path] = set()
        self._unread = set(suite_files)  # Code that has yet to be searched for the names of changed files.
        self._is_mentioned = False

    def functions(self, side: int) -> dict[str, list[Function]]:
        """What that side's processes are to watch, by file."""
        return {str(self._folders[side] / name): self._difference.edit(name).functions[side] for name in self._modules}

    def add_imports(self, side: int, files: Iterable[str]) -> None:
        folder = self._folders[side]
        for file in map(Path, files):
            names = {path.relative_to(folder) for path in (file, file.resolve()) if path.is_relative_to(folder)}
            if file.suffix == ".py" and not names <= self._imported:
                self._unread.add(file)
            self._imported |= names

    def touched(self, reports: Mapping[int, Mapping[str, Any] | None]) -> bool | None:
        """From what each side's `Watch` says of the benchmark."""
        if not self._difference.files:
            return False
        seen = {side: report for side, report in reports.items() if report}
        if any(report["ran"] for report in seen.values()):
            return True
        if len(seen) < len(self._folders) or any(report["may_have"] for report in seen.values()):
            return None
        watched = {
            Path(file).relative_to(self._folders[side]) for side, report in seen.items() for file in report["watched"]
        }
        return None if self._reaches_unseen(watched) else False

    def _reaches_unseen(self, watched: set[Path]) -> bool:
        others = []
        for name in self._difference.files:
            if name not in self._imported and name not in watched:
                others.append(name)
            elif name not in watched or self._difference.edit(name).changes_import:
                return True
        if any(self._difference.may_be_used(name, self._imported) for name in others):
            return True
        while self._unread and not self._is_mentioned:
            file = self._unread.pop()
            self._is_mentioned = file.is_file() and mentions(file.read_bytes(), others)
        return self._is_mentioned
