"""One round of a Python suite, whose sides take turns in warm processes. A subclass names the tool's adapter."""

import contextlib
import importlib.util
import random
import re
import sys
import time
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import paceline
from paceline.errors import PacelineError
from paceline.wire import Identity
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.python.fork_server import ForkServers
from paceline_worker.harnesses.python.instrument_rounds import InstrumentRounds
from paceline_worker.harnesses.python.instruments import instruments_behind, most_series
from paceline_worker.harnesses.python.iterator import AbsentError, Benchmark, Group, SuiteIterator
from paceline_worker.harnesses.python.process import (
    BenchmarkError,
    CannotMeasureError,
    Launch,
    MeasuringProcess,
    SkippedError,
    Spawn,
)
from paceline_worker.harnesses.python.sampling import Calibration, Sampler, each_side, take_samples, take_turns
from paceline_worker.measuring.harness import Context, Harness, Round, Suite
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import BASE, HEAD, Observation, Tally

_LIBRARY = Path(paceline.__file__).parents[1]
_MOST_FORKS = 6
_NO_GPU_MEMORY = re.compile(r"OutOfMemoryError|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED")
_NOT_ON_THIS_SIDE = "The suite gives no such benchmark on this side"
_NOT_AGAIN = "The suite gave this benchmark in one process and not in another: its name and labels must not vary"


class PythonHarness(Harness):
    adapter: ClassVar[str]  # The module of `child` that runs the suite.
    tool: ClassVar[str]  # The module that the measuring interpreter must have. A fork server imports it beforehand.
    how_to_install: ClassVar[str]

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self._launches = [self._launch(workspace) for workspace in workspaces]
        self._benchmarks: dict[Identity, Benchmark] = {}  # All that were found, in order.
        self._calibrations: dict[Identity, Calibration] = {}
        self._uses_project = False  # Whether anything but the suite was imported from the head's checkout.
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

    def cwd(self, workspace: Workspace) -> Path:
        """Where that side's processes run."""
        return workspace.locate(self.suite.cwd)

    def discover(self, selection: Selection, round_: Round) -> None:
        spawners, began = self._spawners(round_), time.monotonic()
        with self._iterators(spawners) as sides:
            for file in self._files(sides, selection):
                self._discover_file(file, sides, selection)
            self.facts = sides[HEAD].facts
        if len(sides) > 1 and self.workspaces[HEAD].folder and self.tally.repeatable() and not self._uses_project:
            self.context.observer.note(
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
        chosen = plan.instruments | instruments_behind(asked_for)
        InstrumentRounds(self, self._launches, self._iterator, chosen).read(timed, rounds, deadline)

    def _launch(self, workspace: Workspace) -> Launch:
        plan, cwd = self.context.plan, self.cwd(workspace)
        if not cwd.is_dir():  # The base may be older than the folder.
            cwd = workspace.folder or self.suite.top
        on_output = self.context.observer.output if plan.show_output else None
        return Launch(workspace.python, cwd, workspace.import_path, workspace.variables, plan.hang_timeout, on_output)

    def _spawners(self, round_: Round) -> list[Spawn]:
        if self._servers:
            return self._servers.spawners(round_.number, self._launches)
        # Every shard and every run has the same seeds, and so sees a suite that loops over a set in the same order.
        return [launch.spawner(round_.number) for launch in self._launches]

    def _iterator(self, side: int, launch: Launch, spawn: Spawn) -> SuiteIterator:
        workspace = self.workspaces[side]
        isolation = {"checkout": str(workspace.folder), "originals": list(map(str, workspace.originals))}
        opening = {
            "adapter": self.adapter,
            "import_path": list(map(str, workspace.import_path)),
            "isolation": isolation if workspace.folder else None,
            "library": str(_LIBRARY),
            "options": self.options(workspace),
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

    def _files(self, sides: Sequence[SuiteIterator], selection: Selection) -> list[str]:
        """The head's files. Where it cannot open the suite, the base's say which benchmarks thereby fail."""
        errors: list[BenchmarkError | None] = [None] * len(sides)
        for side in reversed(range(len(sides))):
            try:
                return sides[side].files()
            except BenchmarkError as error:
                errors[side] = error
        if not self._record_broken(self.suite.name, errors, selection):
            raise PacelineError(f"{self.suite.name} cannot be opened: {self._explain(HEAD, errors[HEAD])}")
        return []

    def _discover_file(self, file: str, sides: Sequence[SuiteIterator], selection: Selection) -> None:
        groups: list[list[Group]] = [[] for _ in sides]
        errors: list[BenchmarkError | None] = [None] * len(sides)
        for side in _shuffled(sides):
            try:
                groups[side] = sides[side].groups(file)
            except BenchmarkError as error:
                errors[side] = error
        if isinstance(errors[HEAD], SkippedError):
            self.tally.skip(file, str(errors[HEAD]))
        elif errors[HEAD] and not groups[BASE]:
            self._record_broken(file, errors, selection)
        else:
            for group in groups[BASE if errors[HEAD] else HEAD]:
                if group.listed:
                    self._admit(self.describe(group, group.listed), sides, selection)
                else:
                    self._discover_group(group, sides, selection)

    def _discover_group(self, group: Group, sides: Sequence[SuiteIterator], selection: Selection) -> None:
        """Run a group to see what it gives. What the head does not get to fails there, under the base's names."""
        errors: list[BenchmarkError | None] = [None] * len(sides)
        found, matching = len(selection.found), len(selection.matching)
        for iterator in sides:
            iterator.begin(group)
        try:
            while benchmark := sides[HEAD].advance():
                self._admit(benchmark, sides, selection)
        except BenchmarkError as error:
            errors[HEAD] = error
        for what, reason in sides[HEAD].skips.items():
            self.tally.skip(what, reason)
        if not errors[HEAD]:
            if len(selection.found) == found and not sides[HEAD].skips:
                self.context.observer.note(f"{group.name} in {group.file} gave no benchmark, and was skipped")
            return
        found = len(selection.found)
        if len(sides) > 1:
            sides[BASE].begin(group)
            try:
                while benchmark := sides[BASE].advance():
                    if benchmark.identity not in selection.found:
                        self._admit(benchmark, sides, selection)
            except BenchmarkError as error:
                errors[BASE] = error
        if len(selection.found) == found:
            name = self.describe(group, {"params": {}}).identity.name
            self._record_broken(name, errors, selection, group.name, len(selection.matching) > matching)

    def _record_broken(
        self,
        name: str,
        errors: Sequence[BenchmarkError | None],
        selection: Selection,
        function: str = "",
        gave_matches: bool = False,
    ) -> bool:
        if admitted := selection.admits_broken(name, function, gave_matches):
            self.tally.add_broken(name, [self._explain(side, error) for side, error in enumerate(errors)])
        else:
            cause = self._explain(HEAD, errors[HEAD]).splitlines()[-1]
            self.context.observer.note(f"{name} failed, so not all its benchmarks were seen: {cause}")
        return admitted

    def _admit(self, benchmark: Benchmark, sides: Sequence[SuiteIterator], selection: Selection) -> None:
        group, done = benchmark.group, len(selection.matching)
        series = 1 + most_series(benchmark.instruments | self.context.plan.instruments)
        admitted = selection.admits(benchmark.identity, f"{group.name} in {group.file}", group.name, series)
        self._benchmarks[benchmark.identity] = benchmark
        if admitted:
            self.context.observer.measuring(benchmark.identity, 0, done, None)
            self._measure(benchmark, sides, 0, _NOT_ON_THIS_SIDE)

    def _fork_again(self, wanted: Collection[Identity], spawners: Sequence[Spawn], round_: Round, began: float) -> None:
        """Average out one process's luck with more forks, until that has cost as much as starting the fork server."""
        if self._servers:
            enough = min(began + self._servers.cost / self._servers.users, round_.deadline)
            for _ in range(_MOST_FORKS - 1):
                wanted = set(wanted).intersection(self.tally.repeatable())
                if wanted and time.monotonic() < enough:
                    self._measure_all(wanted, spawners, round_)

    def _measure_all(self, wanted: Collection[Identity], spawners: Sequence[Spawn], round_: Round) -> None:
        wanted = set(wanted)
        with self._iterators(spawners) as sides:
            for done, benchmark in enumerate(one for one in self._benchmarks.values() if one.identity in wanted):
                if time.monotonic() > round_.deadline:
                    break
                self.context.observer.measuring(benchmark.identity, round_.number, done, len(wanted))
                self._measure(benchmark, sides, round_.number, _NOT_AGAIN)

    def _measure(self, benchmark: Benchmark, sides: Sequence[SuiteIterator], round_: int, if_absent: str) -> None:
        """Measure one benchmark on every side, and put the outcome in the tally."""
        samplers = self._sample(benchmark, sides)
        if isinstance(samplers[HEAD].error, SkippedError):
            self.tally.skip(benchmark.identity, str(samplers[HEAD].error))
        elif self._was_crowded_out(benchmark, samplers, sides):
            self.tally.skip(benchmark.identity, "its two sides do not fit on the GPU at once")
        else:
            for side, sampler in enumerate(samplers):
                error = if_absent if isinstance(sampler.error, AbsentError) else self._explain(side, sampler.error)
                about = sampler.benchmark.metric, benchmark.definition
                self.tally.add(side, round_, Observation(benchmark.identity, sampler.samples, error, *about))

    def _sample(self, benchmark: Benchmark, sides: Sequence[SuiteIterator]) -> list[Sampler]:
        samplers = [Sampler(iterator.process, benchmark) for iterator in sides]
        gpus = []
        for side in _shuffled(sides):
            try:
                own = sides[side].seek(benchmark)
                samplers[side] = Sampler(sides[side].process, own, [] if own.value is None else [own.value])
                gpus += sides[side].prepare(self.context.scratch)
            except BenchmarkError as error:
                samplers[side].error = error
        timed = [sampler for sampler in samplers if not sampler.error and sampler.benchmark.value is None]
        if timed and not isinstance(samplers[HEAD].error, SkippedError):
            plan, calibration = self.context.plan, self._calibrations.setdefault(benchmark.identity, Calibration())
            with self.context.gpus.reserve(benchmark.identity, gpus, own_processes=len(sides)):
                if len(sides) > 1:
                    take_turns(timed, calibration, self.suite.declaration.cores or benchmark.threads, plan.pin)
                else:
                    each_side(timed, partial(take_samples, calibration=calibration, plan=plan))
        for side, iterator in enumerate(sides):
            self._check_imports(side, iterator)
        return samplers

    def _check_imports(self, side: int, iterator: SuiteIterator) -> None:
        own, strays = iterator.new_imports()
        workspace = self.workspaces[side]
        if workspace is self.workspaces[HEAD]:
            suite_files = set(map(workspace.locate, self.suite.files))
            self._uses_project |= any(Path(file) not in suite_files for file in own.values())
        if strays and not workspace.in_place:
            name = min(strays)
            raise PacelineError(
                f"{name} was imported from {strays[name]} and not from the checkout being measured, so both sides "
                "would run the same code. Import it by name, and not while the interpreter starts"
            )

    def _was_crowded_out(
        self, benchmark: Benchmark, samplers: Sequence[Sampler], sides: Sequence[SuiteIterator]
    ) -> bool:
        """Whether a side ran out of GPU memory that it has when it is alone."""
        starved = [side for side, sampler in enumerate(samplers) if _NO_GPU_MEMORY.search(str(sampler.error))]
        if len(sides) == 1 or not starved:
            return False
        for iterator in sides:
            iterator.process.kill()
        alone = sides[starved[-1]]
        alone.begin(benchmark.group)
        try:
            alone.seek(benchmark)
            alone.prepare(self.context.scratch)
        except BenchmarkError:
            return False
        return True

    def _explain(self, side: int, error: BenchmarkError | None) -> str:
        """The error's text for a result; empty when there is none."""
        return self.publishable(side, str(error)) if error else ""


def _shuffled(sides: Sequence[object]) -> list[int]:
    return random.sample(range(len(sides)), len(sides))
