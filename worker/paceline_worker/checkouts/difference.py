"""The files in which two sides differ, and which of them cannot reach a benchmark that does not import them."""

import filecmp
import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Self

from paceline_worker.checkouts.import_path import within
from paceline_worker.checkouts.python_edits import PythonEdit
from paceline_worker.checkouts.workspace import Workspace

# What lies beside a project's code. Any other file may be data, a source that is compiled, or a dependency's pin.
_ASIDE_FOLDER = re.compile(r"docs?|examples?|tutorials?|notebooks|tests?|\.(github|gitlab|circleci|ci|vscode)")
_ASIDE_FILE = re.compile(
    r".*\.(md|rst|pyi)|(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGES|CHANGELOG|CODEOWNERS|CITATION)(\.\w+)?"
    r"|\.(gitignore|gitlab-ci\.yml|editorconfig|mailmap|flake8|pre-commit-config\.yaml|readthedocs\.ya?ml)"
)
_LOADS_BY_PATH = rb"\b(spec_from_file_location|SourceFileLoader|run_path)\("
_RUN_UNASKED = {"setup.py", "sitecustomize.py", "usercustomize.py"}


class Difference:
    """Paths are relative to the checkouts' tops. The suite's files are the head's on both sides, so never differ."""

    def __init__(self, base: Workspace, head: Workspace) -> None:
        assert base.tree
        assert head.tree
        self._trees, self._is_built = (base.tree, head.tree), head.is_built
        laid_over = [name for path in head.sources if (name := within(path, head.homes))]
        self.files = sorted(
            name
            for name in {*_names(base.tree), *_names(head.tree)}
            if not any(map(name.is_relative_to, laid_over)) and not _is_same(base.tree / name, head.tree / name)
        )
        self._edits: dict[Path, PythonEdit] = {}

    @classmethod
    def between(cls, workspaces: Sequence[Workspace]) -> Self | None:
        """None unless there are two sides, and both are checkouts."""
        return cls(*workspaces) if len(workspaces) > 1 and all(one.tree for one in workspaces) else None

    def edit(self, name: Path) -> PythonEdit:
        """Of a Python file. A side that lacks it has an empty one."""
        if name not in self._edits:
            files = (tree / name for tree in self._trees)
            self._edits[name] = PythonEdit.of(*(file.read_bytes() if file.is_file() else b"" for file in files))
        return self._edits[name]

    def may_be_used(self, name: Path, imported: Collection[Path]) -> bool:
        """Whether a file that was not imported is of a kind, or in a place, that code uses in other ways."""
        is_aside = bool(_ASIDE_FOLDER.fullmatch(name.parts[0]) or _ASIDE_FILE.fullmatch(name.name))
        if name.suffix == ".py":
            return name.name in _RUN_UNASKED or (self._is_built and not is_aside)
        return not is_aside or any(folder / "__init__.py" in imported for folder in name.parents[:-1])


def mentions(code: bytes, names: Sequence[Path]) -> bool:
    """Whether the code could open one of these files: by its name, its ending or its folder, or as a plugin."""
    endings = {name.name if name.suffix in (".py", "") else name.suffix for name in names}
    folders = {name.parts[0] for name in names if name.suffix != ".py" and len(name.parts) > 1}
    forms = [
        *(re.escape(os.fsencode(ending)) + b"[\"']" for ending in endings),
        *(b"[\"'](\\.+/)*" + re.escape(os.fsencode(folder)) + b"[\"'/]" for folder in folders),
        *([_LOADS_BY_PATH] if any(name.suffix == ".py" for name in names) else []),
    ]
    return any(re.search(form, code) for form in forms)


def _names(tree: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(tree):
        subfolders[:] = [name for name in subfolders if name not in (".git", "__pycache__")]
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        yield from (Path(folder, name).relative_to(tree) for name in (*files, *links) if name != ".git")


def _is_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
