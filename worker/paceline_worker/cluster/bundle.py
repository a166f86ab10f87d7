"""All that a node needs to measure: packed here, and laid out there as it lay here."""

import contextlib
import dataclasses
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paceline_worker.checkouts.cache import Cache
from paceline_worker.checkouts.history import stop_borrowing
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.cluster import archives
from paceline_worker.measuring.harness import Suite, source_files


class Unpacked(NamedTuple):
    suites: list[Suite]
    sides: list[Side]
    setup: Setup


class Bundle:
    """The last of `sides` is the head, whose suites these are. Each node builds the sides for itself."""

    def __init__(self, suites: Sequence[Suite], sides: Sequence[Side], setup: Setup, tokens: Sequence[str]) -> None:
        self._sides = [(side, _pack_side(side, tokens)) for side in sides]
        self._suites = [(suite, _pack_suite(suite, sides[-1], tokens)) for suite in suites]
        self._setup = setup

    @contextlib.contextmanager
    def unpacked(self) -> Iterator[Unpacked]:
        with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
            scratch = Path(folder).resolve()
            origin = scratch / "origin"  # Stands for the user's working tree.
            sides = [
                _unpack_side(side, files, scratch / f"side-{number}", origin, len(self._sides))
                for number, (side, files) in enumerate(self._sides)
            ]
            suites = [
                _unpack_suite(suite, files, sides[-1], origin, scratch / f"suite-{number}")
                for number, (suite, files) in enumerate(self._suites)
            ]
            setup = dataclasses.replace(self._setup, cache=Cache())
            if not sides[-1].folder:  # The user's folder has not come along.
                setup = dataclasses.replace(setup, cwd=suites[0].root.relative_to(suites[0].top))
            yield Unpacked(suites, sides, setup)


def _pack_side(side: Side, tokens: Sequence[str]) -> bytes | None:
    if not side.folder:
        return None
    stop_borrowing(side.folder)
    return archives.pack(side.folder, archives.every_file(side.folder), tokens)


def _unpack_side(side: Side, files: bytes | None, folder: Path, origin: Path, sides: int) -> Side:
    if files is None:  # Two interpreters are named by their paths on the nodes.
        return side if sides > 1 else Side()
    archives.unpack(files, folder)
    return dataclasses.replace(side, folder=folder, origin=origin, python=sys.executable)


def _pack_suite(suite: Suite, head: Side, tokens: Sequence[str]) -> bytes | None:
    """The suite's folder; None when the head's checkout has it."""
    if head.folder and suite.path.is_relative_to(head.folder):
        return None
    if suite.path.is_file():  # It may lie among anything.
        paths = {*suite.files, suite.path, *(path for path in suite.root.glob("[!.]*.py") if path.is_file())}
    else:
        paths = set(source_files(suite.root))  # Secrets tend to lie in what is hidden.
    return archives.pack(suite.root, {path for path in paths if path.is_relative_to(suite.root)}, tokens, True)


def _unpack_suite(suite: Suite, files: bytes | None, head: Side, origin: Path, apart: Path) -> Suite:
    is_in_top = suite.path.is_relative_to(suite.top)
    top = head.folder if head.folder and (files is None or not is_in_top) else origin if is_in_top else apart

    def moved(path: Path) -> Path:
        return top / path.relative_to(suite.top) if is_in_top else apart / path.relative_to(suite.root)

    if files is not None:
        archives.unpack(files, moved(suite.root))
    files_there = tuple(map(moved, suite.files))
    return dataclasses.replace(suite, top=top, path=moved(suite.path), root=moved(suite.root), files=files_there)
