"""The interface between the measuring loop and one way of running benchmarks."""

import contextlib
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeVar

from paceline.causes.profile import Function, Profile
from paceline.wire import Identity
from paceline_worker.checkouts.workspace import Setup, Workspace
from paceline_worker.declaration import Declaration
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.host.imported_packages import package_facts
from paceline_worker.host.secrets import publishable
from paceline_worker.measuring.plan import PROFILE, Instruments, Plan
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import Tally

T = TypeVar("T")

_FAILED_IMPORT = re.compile(r"(ModuleNotFoundError|ImportError): .*(?=(\n[^\n]*exited with status \d+)?\Z)")
_NOT_SOURCE = {"__pycache__", "node_modules", "site-packages"}

_FOR_BENCHMARKS = re.compile(r"(^|[-_.])((micro)?bench(es|marks?|marking)?|perf|performance|suites?|tests?)$", re.I)


@dataclass(frozen=True)
class Suite:
    """Benchmarks that are run together, as the head has them. Paths are absolute."""

    name: str
    harness: type["Harness"]
    top: Path  # Of the checkout or project in which it was looked for.
    path: Path  # The file or folder that was named.
    root: Path  # That folder, or the one that holds the file.
    files: tuple[Path, ...] = ()  # Those that define its benchmarks, where the harness can tell.
    declaration: Declaration = field(default_factory=Declaration)
    argument: str | None = None  # What names it on a command line at the repository's top, if anything does.

    @property
    def cwd(self) -> Path:
        """Where its tool runs."""
        return self.top / (self.declaration.cwd or "")

    def sources(self, matching: Callable[[Path, Sequence[str]], Iterable[Path]]) -> list[Path]:
        """Its own files and folders. `matching` finds the declared ones under a folder."""
        if (globs := self.declaration.sources) is None:
            return list(self.harness.sources(self))
        return [*self.files, *matching(self.top, globs)]


@dataclass(frozen=True)
class Round:
    """One measurement of each wanted benchmark on each side, in fresh processes. With two sides it is a pair."""

    number: int  # From 0.
    deadline: float = math.inf  # On the monotonic clock. No benchmark is taken up again after it.


@dataclass(frozen=True)
class Profiled:
    identity: Identity
    profiles: Sequence[Profile]  # One for each side. Their seconds need only be in proportion within each.
    edits_in_reach: Sequence[Function] = ()  # The head's changed code that it may rest on, if all of that is known.


class Observer(Protocol):
    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        """A benchmark is taken up. `done` and `total` count within the round; the first round finds the total."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def output(self, printed: bytes) -> None:
        """What the suite printed. Called only when the plan has `show_output`."""


@dataclass(frozen=True)
class Context:
    """What the harnesses of one measurement share."""

    plan: Plan
    setup: Setup
    observer: Observer
    gpus: GpuGuard
    scratch: Path
    resources: contextlib.ExitStack  # Closed when the measurement ends.
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def shared(self, key: Hashable, open_: Callable[[], contextlib.AbstractContextManager[T]]) -> T:
        """The resource of this key, which the first harness to ask opens for all."""
        if key not in self._shared:
            self._shared[key] = self.resources.enter_context(open_())
        resource: T = self._shared[key]
        return resource


class Harness(ABC):
    """One way of running a suite. An instance measures one suite on one or two sides, and writes in its tally.

    The loop decides which benchmarks get another round. The harness alternates between the sides as finely as its tool
    allows, and names each result as `paceline upload` would name it from that tool's own output.
    """

    name: ClassVar[str]  # For `--harness` and declarations.
    precedence: ClassVar[int] = 0  # A path goes to the harness with the highest, of those that find benchmarks in it.
    takes_command: ClassVar[bool] = False  # Its suites are declared with a `command`, and have no path.
    takes_args: ClassVar[bool] = True  # It has a tool to give `--harness-arg` to.
    benchmark_is: ClassVar[str] = ""  # What `find_files` looks for, in words.
    collects_by_itself: ClassVar[bool] = False  # When it is asked for, it may find benchmarks that `find_files` missed.
    compiled: ClassVar[bool] = False  # Its sources are laid over before the build, and run where they were built.
    restores: ClassVar[bool] = False  # It may give the base its own sources back, and so needs a copy to run in.
    divisible: ClassVar[bool] = True  # It can measure a part of a suite in less time than the whole.

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        self.suite, self.workspaces, self.tally, self.context = suite, workspaces, tally, context
        self.facts: dict[str, Any] = {}  # Of the head's interpreter or tool, such as its version.
        self.cautions: list[str] = []
        self.seconds_spent_once = 0.0  # The part of the first round that later ones will not repeat.

    @classmethod
    def suite_path(cls, path: Path) -> Path:
        """The file or folder of benchmarks that `path` stands for, where that may be a tool's configuration."""
        return path

    @classmethod
    def find_files(cls, path: Path) -> list[Path]:
        """The files at or under `path` that hold this harness's benchmarks. They are read, and never run."""
        return []

    @classmethod
    def missing(cls, suite: Suite) -> str | None:
        """What this host lacks to measure the suite, with the remedy; None when nothing is known to be lacking."""
        return None

    @classmethod
    def sources(cls, suite: Suite) -> Iterable[Path]:
        """The head's files and folders that are laid over the base, unless the suite declares its own `sources`.

        A folder that is named for benchmarks is all the suite's. In any other, neighbours are the project's code.
        """
        if suite.files and suite.root != suite.top and is_named_for_benchmarks(suite.root):
            return [suite.root]
        return suite.files

    @classmethod
    def build_command(cls, suite: Suite) -> str | None:
        """What compiles the suite, for tools that build by themselves. It runs after the project's own build."""
        return None

    @abstractmethod
    def discover(self, selection: Selection, round_: Round) -> None:
        """The first round: offer every benchmark to `selection`, and measure those that it admits."""

    @abstractmethod
    def measure(self, wanted: Collection[Identity], round_: Round) -> None:
        """A further round, of the benchmarks that were found to give these series."""

    def read_instruments(self, rounds: int, deadline: float) -> None:
        """Read the instruments of the benchmarks that ran. No round is begun after the deadline, but the first."""
        chosen = self.context.plan.instruments
        if chosen.names - {PROFILE} or chosen.stress:
            self.context.observer.note(f"{self.suite.name}: instruments do not apply to a {self.name} suite")

    def instruments_of(self, identity: Identity) -> Instruments:
        """Those that are asked for in the benchmark that gives this series."""
        return self.context.plan.instruments

    def profile(
        self, wanted: Sequence[Identity], is_due: Callable[[Identity], bool]
    ) -> Generator[Profiled, None, None]:
        """Profile the benchmarks that give these series, on every side and apart from the timing, in the order given.

        One that cannot be profiled is left out, with a note. So is one that is no longer due when its turn comes.
        """
        self.context.observer.note(f"{self.suite.name}: the benchmarks of a {self.name} suite cannot be profiled")
        yield from ()

    def caution(self, text: str) -> None:
        """A note without which the results could mislead, and so one for those who read no log."""
        self.cautions.append(text)
        self.context.observer.note(text)

    def record_packages(self, modules: Iterable[str], path: Sequence[str]) -> None:
        """Add to the facts the packages behind what a process of the head has imported from its `sys.path`."""
        head = self.workspaces[-1]
        top = head.folder or self.suite.top
        self.facts |= package_facts(modules, path, [top, top / "src", *head.import_path])

    def publishable(self, side: int, error: str) -> str:
        """An error of that side, without this host's paths, and with the remedy if something may be unbuilt."""
        workspace = self.workspaces[side]
        if workspace is self.workspaces[-1] and workspace.folder and not workspace.is_built:
            error = _FAILED_IMPORT.sub(r"\g<0> (if a build makes it, give the command with --build)", error.rstrip())
        return publishable(error, workspace.folder or self.suite.top, workspace.locate(self.suite.root))


def is_named_for_benchmarks(folder: Path) -> bool:
    return bool(_FOR_BENCHMARKS.search(folder.name))


def source_files(path: Path, suffix: str = "") -> Iterator[Path]:
    """The files at or under `path` with this ending, in order, less what is hidden, installed or cached."""
    if path.is_file() and path.name.endswith(suffix):
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name[0] != "." and name not in _NOT_SOURCE and not Path(folder, name, "pyvenv.cfg").exists()
        )
        files = (Path(folder, name) for name in sorted(names) if name[0] != "." and name.endswith(suffix))
        yield from filter(Path.is_file, files)
