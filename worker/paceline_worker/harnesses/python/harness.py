"""The rounds of a Python suite, whose sides take turns in warm processes. A subclass names the tool's adapter."""

import contextlib
import importlib.util
import itertools
import json
import sys
import time
from abc import abstractmethod
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import paceline
from paceline import formats
from paceline.errors import PacelineError
from paceline.text import last_line
from paceline.wire import Identity, Result
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.discovery import Discovery
from paceline_worker.harnesses.python.fork_server import ForkServers
from paceline_worker.harnesses.python.instrument_rounds import InstrumentRounds
from paceline_worker.harnesses.python.instruments import most_series
from paceline_worker.harnesses.python.iterator import Benchmark, Group, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, CannotMeasureError, Launch, MeasuringProcess, Spawn
from paceline_worker.harnesses.python.profiles import Profiler
from paceline_worker.harnesses.python.timing import SECONDS_OF_TURNS, Timing
from paceline_worker.harnesses.python.touched import Reach
from paceline_worker.measuring.harness import Context, Harness, Profiled, Round, Suite
from paceline_worker.measuring.plan import Instruments
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import BASE, HEAD, Tally
from paceline_worker.profiling.py_spy import CannotSampleError

_LIBRARY = Path(paceline.__file__).parents[1]
_MOST_FORKS = 6
_MOST_SECONDS_OF_TURNS = 1.0


class PythonHarness(Harness):
    adapter: ClassVar[str]  # The module of `child` that runs the suite.
    tool: ClassVar[str]  # The module that the measuring interpreter must have. A fork server imports it beforehand.
    how_to_install: ClassVar[str]
    restores = True

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self._launches = [self._launch(workspace) for workspace in workspaces]
        self._benchmarks: dict[Identity, Benchmark] = {}  # All that were found, in order.
        self._timing = Timing(self)
        self._dependent: set[Identity] = set()  # Those that failed when earlier ones of their file were left out.
        self._last_round = Round(0)  # Its fork server is still there.
        self._servers: ForkServers | None = None
        if len(workspaces) > 1:
            key = self.tool, *(workspace.folder for workspace in workspaces)
            self._servers = context.shared(
                key, partial(ForkServers, self._launches[BASE], self._launches[HEAD], self.tool)
            )
            self._servers.users += 1

    @abstractmethod
    def options(self, workspace: Workspace) -> dict[str, Any]:
        """The arguments of the adapter's `open_suite` on that side."""

    @abstractmethod
    def describe(self, group: Group, description: Mapping[str, Any]) -> Benchmark:
        """The benchmark that the adapter has described."""

    @classmethod
    def missing(cls, suite: Suite) -> str | None:
        return None if importlib.util.find_spec(cls.tool) else cls._lacking(sys.executable)

    def holds_benchmarks(self, file: str) -> bool:
        """Whether a file that cannot be imported counts as a failure, and not only as something to mention."""
        return True

    def paths_of(self, file: str) -> list[Path]:
        """The suite's files that an adapter may mean by this name of a file or folder, whose root is the tool's own."""
        return [known for known in self.suite.files if f"/{file}/" in f"{known}/"]

    def as_uploaded(self, format_: str, document: object, **options: Any) -> Result:
        """What `paceline upload` makes of a file of the tool's with one result. Naming by it keeps the series one."""
        reading = replace(self.suite.declaration.read_options, format=format_, statistic="median", **options)
        return formats.read(json.dumps(document).encode(), self.suite.name, reading).file.results[0]

    def cwd(self, workspace: Workspace) -> Path:
        """Where that side's processes run."""
        return workspace.locate(self.suite.cwd)

    def discover(self, selection: Selection, round_: Round) -> None:
        spawners, began = self._spawners(round_), time.monotonic()
        self._timing.reach = reach = self._reach()
        with self._iterators(spawners) as sides:
            opening = time.monotonic() - began
            found = partial(self._admit, sides, selection)
            Discovery(self, sides, selection, found, self.holds_benchmarks, self._restore_base).run()
        self.facts |= sides[HEAD].facts
        self.record_packages(sides[HEAD].modules, list(sides[HEAD].path))
        self._timing.reach = None
        # About half of the first opening went on byte code and libraries that later pairs find ready.
        self.seconds_spent_once = self._timing.seconds_spent_once + opening / 2
        if self._servers and self._servers.users == 1:  # Another suite's would be no business of this one's.
            base, head = (side.dependencies.items() for side in sides)
            self._servers.preload([one for one in head if one in base])
        if reach and self.tally.repeatable() and not self._timing.imports_project:
            self.caution(
                f"{self.suite.name} imported no module from the checkout. If your code lies neither at its top nor in "
                "src/, name the folder in the setting `import_path`, or both sides may run the same code."
            )
        self._fork_again(self.tally.repeatable(), spawners, round_, began)

    def measure(self, wanted: Collection[Identity], round_: Round) -> None:
        spawners, began = self._spawners(round_), time.monotonic()
        self._measure_all(wanted, spawners, round_)
        self._fork_again(wanted, spawners, round_, began)

    def read_instruments(self, rounds: int, deadline: float) -> None:
        plan = self.context.plan
        timed = [benchmark for benchmark in self._benchmarks.values() if benchmark.identity.metric == "time"]
        # A series of the suite's own may be named like an instrument's.
        asked_for = [identity for identity in plan.identities or () if identity not in self._benchmarks]
        InstrumentRounds(self, self._launches, self._iterator, asked_for).read(timed, rounds, deadline)

    def instruments_of(self, identity: Identity) -> Instruments:
        benchmark = self._benchmarks.get(identity)
        return super().instruments_of(identity) | (benchmark.instruments if benchmark else Instruments())

    def profile(
        self, wanted: Sequence[Identity], is_due: Callable[[Identity], bool]
    ) -> Generator[Profiled, None, None]:
        timed = [found for one in wanted if (found := self._benchmarks.get(one)) and found.value is None]
        if not timed:
            return
        note = self.context.observer.note
        self._timing.reach = self._reach()  # For the changed functions that a setup runs.
        with self._iterators(self._spawners(self._last_round)) as sides:
            profiler = Profiler(self, sides)
            for benchmark in (one for one in timed if is_due(one.identity)):
                if benchmark.identity in self._dependent:
                    self._run_those_before(benchmark, sides)
                try:
                    yield profiler.profile(benchmark, self._timing.is_exclusive(benchmark.identity))
                except (BenchmarkError, CannotMeasureError) as error:
                    note(f"{benchmark.identity} cannot be profiled: {last_line(str(error))}")
                except CannotSampleError as error:
                    note(f"{self.suite.name} cannot be profiled: {error}")
                    return

    def _reach(self) -> Reach | None:
        has_checkouts = len(self.workspaces) > 1 and self.workspaces[HEAD].tree
        return Reach(self.workspaces, self.suite.files) if has_checkouts else None

    def _run_those_before(self, benchmark: Benchmark, sides: Sequence[SuiteIterator]) -> None:
        for earlier in itertools.takewhile(benchmark.__ne__, self._benchmarks.values()):
            if earlier.group.file == benchmark.group.file and self.tally.ran(earlier.identity, HEAD):
                self._timing.run_untimed(earlier, sides)

    def _launch(self, workspace: Workspace) -> Launch:
        plan, cwd = self.context.plan, self.cwd(workspace)
        if not cwd.is_dir():  # The base may be older than the folder.
            cwd = workspace.folder or self.suite.top
        on_output = self.context.observer.output if plan.show_output else None
        in_turn = len(self.workspaces) > 1
        return Launch(workspace.python, cwd, workspace.import_path, plan.hang_timeout, on_output, in_turn=in_turn)

    def _spawners(self, round_: Round) -> list[Spawn]:
        self._last_round = round_
        if self._servers:
            return self._servers.spawners(round_.number, self._launches)
        # Every shard and every run has the same seeds, and so sees a suite that loops over a set in the same order.
        return [launch.spawner(round_.number) for launch in self._launches]

    def _iterator(self, side: int, launch: Launch, spawn: Spawn, **options: object) -> SuiteIterator:
        workspace = self.workspaces[side]
        isolation = {"checkout": str(workspace.folder), "originals": list(map(str, workspace.originals))}
        opening = {
            "adapter": self.adapter,
            "import_path": list(map(str, workspace.import_path)),
            "variables": workspace.variables,
            "isolation": isolation if workspace.folder else None,
            "library": str(_LIBRARY),
            "options": self.options(workspace),
            "changed": self._timing.reach.functions(side) if self._timing.reach else None,
            **options,
        }
        return SuiteIterator(partial(MeasuringProcess, launch, spawn), opening, self.describe)

    @contextlib.contextmanager
    def _iterators(self, spawners: Sequence[Spawn]) -> Iterator[list[SuiteIterator]]:
        """An iterator for each side. They open the suite at the same time, and both are done before any timing."""
        with contextlib.ExitStack() as stack:
            sides = [
                stack.enter_context(self._iterator(side, launch, spawners[side]))
                for side, launch in enumerate(self._launches)
            ]
            for iterator, workspace in zip(sides, self.workspaces, strict=True):
                try:
                    with contextlib.suppress(BenchmarkError):  # Each of its benchmarks will fail with this.
                        iterator.files()
                except CannotMeasureError as error:
                    if f"No module named '{self.tool}'" in str(error):
                        raise PacelineError(self._lacking(workspace.python)) from None
                    raise PacelineError(f"{self.suite.name} cannot be run by {workspace.python}: {error}") from None
            yield sides

    @classmethod
    def _lacking(cls, python: str) -> str:
        return f"measuring {cls.name} suites needs {cls.tool}, which {python} lacks: {cls.how_to_install}"

    def _restore_base(self, file: str | None) -> Iterator[None]:
        base = self.workspaces[BASE]
        own = self.paths_of(file) if file else []
        # The fault may lie in a helper. A file that is new at the head is no reason to give up the others, though.
        for paths in (own, base.sources) if not file or any(map(base.has_own, own)) else ():
            if base.restore(paths):
                self._timing.compares_definitions = True
                yield

    def _admit(self, sides: Sequence[SuiteIterator], selection: Selection, benchmark: Benchmark) -> None:
        group, done = benchmark.group, len(selection.matching)
        series = 1 + most_series(benchmark.instruments | self.context.plan.instruments)
        admitted = selection.admits(benchmark.identity, f"{group.name} in {group.file}", group.name, series)
        self._benchmarks[benchmark.identity] = benchmark
        if admitted:
            self.context.observer.measuring(benchmark.identity, 0, done, None)
            self._timing.measure(benchmark, sides, 0)

    def _fork_again(self, wanted: Collection[Identity], spawners: Sequence[Spawn], round_: Round, began: float) -> None:
        """Average out one process's luck with more forks, until that has cost as much as starting the fork server."""
        if self._servers:
            enough = min(began + self._servers.cost / self._servers.users, round_.deadline)
            for _ in range(_MOST_FORKS - 1):
                wanted = set(wanted).intersection(self.tally.repeatable())
                if wanted and time.monotonic() < enough:
                    self._measure_all(wanted, spawners, round_)

    def _measure_all(self, wanted: Collection[Identity], spawners: Sequence[Spawn], round_: Round) -> None:
        wanted, benchmarks = set(wanted), list(self._benchmarks.values())
        # The position of each file's last wanted benchmark that needs those before it to have run.
        needed_until = {
            one.group.file: position
            for position, one in enumerate(benchmarks)
            if one.identity in wanted and one.identity in self._dependent
        }
        done, thinned_files, began = 0, set(), time.monotonic()
        with self._iterators(spawners) as sides:
            # When few benchmarks are left, a pair costs little more than its start. They might as well be precise.
            start = time.monotonic() - began + (self._servers.cost if self._servers else 0)
            self._timing.seconds_each = min(max(SECONDS_OF_TURNS, start / len(wanted)), _MOST_SECONDS_OF_TURNS)
            for position, benchmark in enumerate(benchmarks):
                identity, file = benchmark.identity, benchmark.group.file
                if time.monotonic() > round_.deadline:
                    break
                if identity in wanted:
                    self.context.observer.measuring(identity, round_.number, done, len(wanted))
                    done += 1
                    # A test may use what an earlier one left behind, so failing without that one is no failure yet.
                    may_retry = len(sides) > 1 and file in thinned_files and identity not in self._dependent
                    if not self._timing.measure(benchmark, sides, round_.number, only_if_sound=may_retry):
                        self._dependent.add(identity)
                elif position < needed_until.get(file, -1) and self.tally.ran(identity, HEAD):
                    self._timing.run_untimed(benchmark, sides)
                elif benchmark.group.listed:
                    thinned_files.add(file)
