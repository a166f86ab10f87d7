"""All that a node needs to measure: packed here, and laid out there as it lay here."""

import contextlib
import dataclasses
import hashlib
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from paceline.text import short_sha
from paceline.wire import Identity
from paceline_worker.checkouts.build import Build
from paceline_worker.checkouts.cache import Cache
from paceline_worker.cluster import archives
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.measuring.suite import Suite
from paceline_worker.pairing.sides import Side

_KEPT_OUTPUT = 1 << 20  # Bytes for each task.


@dataclass
class Log:
    """Observes the measuring on a node, and goes back with its results."""

    notes: list[str] = field(default_factory=list)
    output: bytearray = field(default_factory=bytearray)

    def measuring(self, identity: Identity, process: int, done: int, total: int | None) -> None:
        """Progress is told by the task, since whatever is sent meanwhile would disturb the measuring."""

    def note(self, text: str) -> None:
        self.notes.append(text)

    def keep_output(self, output: bytes) -> None:
        self.output += output
        del self.output[:-_KEPT_OUTPUT]


@dataclass(frozen=True)
class Site:
    """A cargo, laid out on a node."""

    sides: Sequence[Side]
    suites: Sequence[Suite]
    launch: Launch
    log: Log
    scratch: Path


@dataclass(frozen=True)
class _PackedSide:
    side: Side  # With none of our paths.
    files: bytes | None

    @classmethod
    def of(cls, side: Side, tokens: Sequence[str]) -> Self:
        files = archives.pack(side.folder, archives.every_file(side.folder), tokens) if side.folder else None
        python = None if side.folder else side.python  # A checkout is measured by the node's own interpreter.
        return cls(dataclasses.replace(side, folder=None, origin=None, python=python), files)

    @contextlib.contextmanager
    def built(self, build: Build | None, origin: Path) -> Iterator[Side]:
        if (files := self.files) is None:
            yield self.side
            return

        def fill(folder: Path) -> None:
            archives.unpack(files, folder)
            if build:
                build.run(folder, short_sha(self.side.commit.sha) if self.side.commit else "the working tree")

        digest = hashlib.sha256(files)
        digest.update(repr(build and (build.command, sys.executable)).encode())
        with Cache().entry(digest.hexdigest()[:24], fill) as folder:
            yield dataclasses.replace(self.side, folder=folder, origin=origin)


@dataclass(frozen=True)
class _PackedSuite:
    name: str
    place: Path | None  # Of its root within the repository; None for a suite from elsewhere.
    members: Sequence[Path]  # Within the root.
    files: bytes | None  # None when the head's checkout has them.

    @classmethod
    def of(cls, suite: Suite, head: Side, tokens: Sequence[str]) -> Self:
        members = [file.relative_to(suite.root) for file in suite.files]
        if head.folder and suite.root.is_relative_to(head.folder.resolve()):
            return cls(suite.name, suite.root.relative_to(head.folder.resolve()), members, None)
        place = suite.root.relative_to(head.origin) if head.origin and suite.root.is_relative_to(head.origin) else None
        if members == [Path(f"{suite.name}.py")]:  # A file was named, which may lie among anything.
            paths = {*suite.files, *(path for path in suite.root.glob("[!.]*.py") if path.is_file())}
        else:
            paths = set(archives.visible_files(suite.root))
        return cls(suite.name, place, members, archives.pack(suite.root, paths, tokens, follow_links=True))

    def laid_out(self, head: Side, apart: Path) -> Suite:
        if self.files is None:
            assert head.folder
            root = head.folder / (self.place or "")
        else:
            root = head.origin / self.place if head.origin and self.place else apart
            archives.unpack(self.files, root)
        return Suite(self.name, root, tuple(root / member for member in self.members))


class Cargo:
    """The last of `sides` is the head, whose suites these are. Sides come unbuilt: each node builds its own."""

    def __init__(
        self, sides: Sequence[Side], suites: Sequence[Suite], launch: Launch, build: Build | None, tokens: Sequence[str]
    ) -> None:
        self._sides = [_PackedSide.of(side, tokens) for side in sides]
        self._suites = [_PackedSuite.of(suite, sides[-1], tokens) for suite in suites]
        self._launch = dataclasses.replace(launch, on_output=None)
        self._shows_output = launch.on_output is not None
        self._build = build

    @contextlib.contextmanager
    def laid_out(self) -> Iterator[Site]:
        with contextlib.ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="paceline-"))).resolve()
            sides = [stack.enter_context(side.built(self._build, scratch / "origin")) for side in self._sides]
            suites = [suite.laid_out(sides[-1], scratch / f"suite-{n}") for n, suite in enumerate(self._suites)]
            log = Log()
            launch = dataclasses.replace(
                self._launch,
                python=sys.executable,
                cwd=self._launch.cwd if any(side.folder for side in sides) else suites[0].root,
                on_output=log.keep_output if self._shows_output else None,
            )
            yield Site(sides, suites, launch, log, scratch)
