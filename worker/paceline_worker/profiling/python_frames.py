"""Names a line of Python by its qualified function and its place in the repository, and tells how that was edited."""

import ast
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from paceline.causes.profile import Frame, Function, Stack
from paceline.wire import MAX_NAME
from paceline_worker.checkouts.difference import Difference
from paceline_worker.checkouts.python_edits import PythonEdit
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.profiling.edits import Ranges, edits_between, find_moves

RawFrame = tuple[str, int, str]  # An absolute file, a line, and the function as the interpreter names it.

MODULE = "<module>"
_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib/python3\.\d+t?)/")
_IMPORT = re.compile(rb"\s*(import|from)\s")


class PythonFrames:
    def __init__(self, workspaces: Sequence[Workspace]) -> None:
        self._workspaces = workspaces
        self._outline, self._edit, self._place = cache(self._outline_of), cache(self._edit_of), cache(self._place_of)
        self._function = cache(self._project_function)

    @cached_property
    def difference(self) -> Difference | None:
        return Difference.between(self._workspaces)

    def frame(self, side: int, file: str, line: int, name: str = "") -> Frame:
        side %= len(self._workspaces)
        if path := self._place(side, file):
            return Frame(self._function(side, path, self._outline(side, path).scope_at(line, name)), line)
        shown = _as_text(_INSTALLED.sub("", file) if _INSTALLED.match(file) else Path(file).name)
        name = name.replace("<locals>.", "") or MODULE
        return Frame(Function(name=name[:MAX_NAME], file=shown[:MAX_NAME] or None), line)

    def stack(self, side: int, frames: Iterable[RawFrame]) -> Stack:
        """A comprehension is part of its function, whether or not this version of Python gives it a frame."""
        stack: list[Frame] = []
        for file, line, name in frames:
            frame = self.frame(side, file, line, name)
            if stack and stack[-1].function == frame.function and name.endswith(">"):
                stack.pop()
            stack.append(frame)
        return tuple(stack)

    def edited_functions(self, side: int, file: str) -> list[Function]:
        """Those of a file. Its top level counts as one, unless only its imports differ."""
        if not (path := self._place(side := side % len(self._workspaces), file)):
            return []
        outline = self._outline(side, path)
        edited = [function for name in outline.own_lines if (function := self._function(side, path, name)).edits]
        return [one for one in edited if one.name != MODULE or not outline.only_imports(one.edits)]

    def _place_of(self, side: int, file: str) -> Path | None:
        """From the repository's top; None for a library's. A build may have copied it from a package's folder."""
        workspace, file = self._workspaces[side], os.path.normpath(file)
        if not (workspace.folder and Path(file).is_relative_to(workspace.folder) and Path(file).is_file()):
            return None
        path = Path(file).relative_to(workspace.folder)
        if workspace.is_built and workspace.tree and not (workspace.tree / path).exists():
            endings = (Path(*path.parts[cut:]) for cut in range(1, len(path.parts) - 1))
            originals = (top / ending for ending in endings for top in (Path(), Path("src")))
            path = next((one for one in originals if (workspace.tree / one).is_file()), path)
        return None if _INSTALLED.match(f"/{path}") else path

    def _outline_of(self, side: int, path: Path) -> "_Outline":
        file = (self._workspaces[side].folder or Path()) / path
        return _Outline(file.read_bytes() if file.is_file() else b"")

    def _edit_of(self, path: Path) -> PythonEdit | None:
        base, head = (self._outline(side, path).source for side in (0, len(self._workspaces) - 1))
        return None if base == head else PythonEdit.of(base, head)

    def _project_function(self, side: int, path: Path, name: str) -> Function:
        line = self._outline(side, path).definitions.get(name)
        moved = self._moves.get((side, path, name))
        paths = moved or (path, path)
        edits = self._edits(paths, name)[side] if moved or self._may_differ(side, path, name, line or 0) else ()
        return Function(
            name=name[:MAX_NAME], file=_as_text(paths[1].as_posix()), line=line, kind="project", edits=edits
        )

    @cached_property
    def _moves(self) -> dict[tuple[int, Path, str], tuple[Path, Path]]:
        files = [path for path in self.difference.files if path.suffix == ".py"] if self.difference else []
        return find_moves(files, lambda side, path: self._outline(side, path).own_lines)

    def _may_differ(self, side: int, path: Path, name: str, line: int) -> bool:
        """By its syntax tree, for which layout is no difference."""
        if not (edit := self._edit(path)):
            return False
        if name == MODULE:
            return edit.changes_import
        return any(one.first_line <= line <= one.last_line for one in edit.functions[side])

    def _edits(self, paths: Sequence[Path], name: str) -> tuple[Ranges, Ranges]:
        outlines = (self._outline(side, path) for side, path in enumerate(paths))
        return edits_between(*([(n, one.lines[n - 1]) for n in one.own_lines.get(name, ())] for one in outlines))


def _as_text(file: str) -> str:
    return os.fsencode(file).decode(errors="replace")


class _Outline:
    """A file's lines of code, each with the innermost function that holds it."""

    def __init__(self, source: bytes) -> None:
        self.source, self.lines = source, source.splitlines()
        self.definitions: dict[str, int] = {}
        self._scopes: list[tuple[str, ...]] = [(MODULE,)] * (len(self.lines) + 1)  # By line, the outermost first.
        self._prose: set[int] = set()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._visit(ast.parse(source), "", (MODULE,))
        except (SyntaxError, ValueError, RecursionError):  # A template, or a newer Python's: it is one function.
            pass
        self.own_lines: dict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(self.lines, 1):
            if text.strip()[:1] not in (b"", b"#") and number not in self._prose:
                self.own_lines[self._scopes[number][-1]].append(number)

    def scope_at(self, line: int, name: str) -> str:
        """A `def` line is run by the function around it too, so the frame's own name decides."""
        scopes = self._scopes[line] if 0 <= line < len(self._scopes) else (MODULE,)
        own = name.rpartition(".")[2]
        return next((scope for scope in reversed(scopes) if scope.rpartition(".")[2] == own), scopes[-1])

    def only_imports(self, edits: Ranges) -> bool:
        edited = [self.lines[n - 1] for start, end in edits for n in self.own_lines[MODULE] if start <= n < end]
        return bool(edited) and all(map(_IMPORT.match, edited))

    def _visit(self, node: ast.AST, prefix: str, scopes: tuple[str, ...]) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                name, last = prefix + child.name, child.end_lineno or child.lineno
                first = min(part.lineno for part in [child, *child.decorator_list])
                self.definitions[name] = child.lineno  # The last, which follows any overloads.
                self._scopes[first : last + 1] = [(*scopes, name)] * (last + 1 - first)
                self._visit(child, f"{name}.", (*scopes, name))
            elif isinstance(child, ast.ClassDef):
                self._visit(child, f"{prefix}{child.name}.", scopes)
            elif isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant) and child.value.value is not ...:
                self._prose.update(range(child.lineno, (child.end_lineno or child.lineno) + 1))
            elif not isinstance(child, ast.expr):
                self._visit(child, prefix, scopes)
