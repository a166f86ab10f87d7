"""Names a frame of compiled code by the function in its source, and tells how that was edited.

The source names it, and not the symbol, so that it is one function whether it is inlined, cloned or instantiated.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from paceline.causes.profile import Frame, Function, Stack
from paceline.wire import MAX_NAME
from paceline_worker.checkouts.difference import Difference
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.profiling.edits import NumberedLines, edits_between, find_moves
from paceline_worker.profiling.source_outline import SourceOutline, Span, is_source
from paceline_worker.profiling.symbols import NativeFrame

TOP_LEVEL = "(top level)"  # A file's constants, types and macros.

_TEST_FILE = re.compile(r"(^|[-_.])(unit)?tests?($|[-_.])")
_CALLED = re.compile(rb"(\w+)\s*\(")
_MOST_SEARCHED_BYTES = 20_000_000
_MOST_SEARCHED_FILES = 20  # For one name.


class NativeFrames:
    def __init__(self, workspaces: Sequence[Workspace]) -> None:
        self._workspaces, self._sides = workspaces, range(len(workspaces))
        self._difference = Difference.between(workspaces)
        self._outline, self._code, self._place = cache(self._outline_of), cache(self._code_of), cache(self._place_of)
        self._function, self._frame = cache(self._project_function), cache(self._frame_of)
        self._overloaded, self._mentions = cache(self._overloaded_in), cache(self._files_by_mention)
        self._is_untimed = cache(lambda side, path, line: self._outline(side, path).is_untimed(line))

    def stack(self, side: int, frames: Iterable[NativeFrame]) -> Stack:
        """A closure is part of its function, and so is a recursion, whose depths would each be a stack."""
        stack: list[Frame] = []
        for frame in (self._frame(side, one) for one in frames):
            if stack and stack[-1].function == frame.function:
                stack.pop()
            stack.append(frame)
        return tuple(stack)

    def is_set_up(self, side: int, frames: Iterable[NativeFrame]) -> bool:
        """Whether these run under a line of a benchmark that is not timed."""
        places = ((self._place(side, frame.file), frame.line) for frame in frames if frame.line)
        return any(path and self._is_untimed(side, path, line) for path, line in places)

    def edits_in_reach(self) -> list[Function]:
        """All of the head's changed functions, unless anything else has changed too, such as the build's flags."""
        if not (difference := self._difference):
            return []
        files = [path for path in difference.files if not _TEST_FILE.search(path.stem)]
        files = [path for path in files if path.suffix == ".py" or difference.may_be_used(path, ())]
        if not all(map(is_source, files)):
            return []
        edited = [
            (function, name in self._code(0, path))
            for path in files
            for name in {**self._code(1, path), TOP_LEVEL: []}
            if (function := self._function(1, path, name)).edits
        ]
        # A new function runs only because an edit in an old one calls it.
        return [function for function, is_old in edited if is_old] or [function for function, _ in edited]

    def _frame_of(self, side: int, frame: NativeFrame) -> Frame:
        if frame.line and (path := self._place(side, frame.file)):
            if span := self._outline(side, path).span_at(frame.line):
                return Frame(self._function(side, path, self._name(path, span)), frame.line)
            if (top_level := self._function(side, path, TOP_LEVEL)).edits:
                return Frame(top_level, frame.line)
            return Frame(Function(name=frame.name[:MAX_NAME], file=path.as_posix(), kind="project"), frame.line)
        if frame.is_own and not frame.line and (function := self._find(side, frame.name)):
            return Frame(function)
        return Frame(Function(name=frame.name[:MAX_NAME], file=Path(frame.file).name[:MAX_NAME] or None))

    def _place_of(self, side: int, file: str) -> Path | None:
        """From the repository's top; None for a library's, and for what the build has made or fetched."""
        workspace, path = self._workspaces[side], Path(os.path.normpath(file))
        if not workspace.folder:
            return None
        tops = [top for top in (workspace.folder, *workspace.originals) if path.is_relative_to(top)]
        path = path.relative_to(max(tops, key=lambda top: len(top.parts))) if tops else path
        if path.is_absolute() or ".." in path.parts or not (workspace.folder / path).is_file():
            return None
        trees = [one.tree for one in self._workspaces if one.tree]
        return path if not trees or any((tree / path).exists() for tree in trees) else None

    def _find(self, side: int, symbol: str) -> Function | None:
        """Where there is no debug information, the function of this name. Of several, one that was edited."""
        found = [
            (self._function(side, path, self._name(path, span)), span.name == symbol)
            for path in self._mentions(side).get(symbol.rpartition("::")[2].encode(), ())[:_MOST_SEARCHED_FILES]
            for span in self._outline(side, path).spans
            if span.name == symbol or ("::" in span.name and symbol.endswith(f"::{span.name}"))
        ]
        return max(found, key=lambda one: (one[1], bool(one[0].edits)))[0] if found else None

    def _files_by_mention(self, side: int) -> dict[bytes, list[Path]]:
        """The source files in which each name comes before a parenthesis, those that differ first."""
        workspace = self._workspaces[side]
        if not (folder := workspace.folder):
            return {}
        tree = workspace.tree or folder
        paths = [*(self._difference.files if self._difference else ())]
        paths += sorted(file.relative_to(tree) for file in tree.rglob("*") if is_source(file))
        mentions, searched = defaultdict(list), 0
        for path in dict.fromkeys(paths):
            if is_source(path) and (folder / path).is_file() and searched < _MOST_SEARCHED_BYTES:
                searched += len(source := (folder / path).read_bytes())
                for name in set(_CALLED.findall(source)):
                    mentions[name].append(path)
        return mentions

    def _outline_of(self, side: int, path: Path) -> SourceOutline:
        file = (self._workspaces[side].folder or Path()) / path
        return SourceOutline(file.read_bytes() if file.is_file() else b"", path)

    def _overloaded_in(self, path: Path) -> set[str]:
        """On either side, so that a function keeps its name when it gains an overload."""
        names = set()
        for side in self._sides:
            first: dict[str, str] = {}
            spans = self._outline(side, path).spans
            names |= {one.name for one in spans if first.setdefault(one.name, one.parameters) != one.parameters}
        return names

    def _name(self, path: Path, span: Span) -> str:
        return span.name + span.parameters * (span.name in self._overloaded(path))

    def _code_of(self, side: int, path: Path) -> dict[str, NumberedLines]:
        code: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        for span, number, text in self._outline(side, path).code():
            code[self._name(path, span) if span else TOP_LEVEL].append((number, text))
        return dict(code)

    def _project_function(self, side: int, path: Path, name: str) -> Function:
        line = next((span.line for span in self._outline(side, path).spans if self._name(path, span) == name), None)
        paths = self._moves.get((side, path, name), (path, path))
        versions = [self._code(one, paths[one]).get(name, []) for one in self._sides]
        edits = edits_between(*versions)[side] if len(versions) > 1 else ()
        return Function(name=name[:MAX_NAME], file=paths[1].as_posix(), line=line, kind="project", edits=edits)

    @cached_property
    def _moves(self) -> dict[tuple[int, Path, str], tuple[Path, Path]]:
        return find_moves(filter(is_source, self._difference.files), self._code) if self._difference else {}
