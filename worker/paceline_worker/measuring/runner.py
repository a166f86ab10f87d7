"""Measures a suite: each of several fresh processes takes its share of the samples of every benchmark.

The first process also discovers the benchmarks and chooses their block sizes. One that dies is replaced, and the
replacement goes on where it stopped. Instruments are read last.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from paceline.errors import PacelineError
from paceline.wire import DEFAULT_TESTBED, Identity, Result, ResultFile, Shard, Testbed
from paceline_worker.harnesses.python.process import BenchmarkError, Launch, MeasuringProcess, SkippedError, Wrapper
from paceline_worker.harnesses.python.sampling import Effort, choose_block_size, take_samples, time_block
from paceline_worker.host.facts import testbed_facts
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.benchmarks import (
    BenchFunction,
    Benchmark,
    build_benchmarks,
    check_storable,
    list_functions,
    prepare,
)
from paceline_worker.measuring.error_text import publishable
from paceline_worker.measuring.instruments.passes import InstrumentPasses, Subject, combined
from paceline_worker.measuring.selection import matches
from paceline_worker.measuring.skips import Skips
from paceline_worker.measuring.suite import Suite


class Observer(Protocol):
    def measuring(self, identity: Identity, process: int, done: int, total: int | None) -> None:
        """A process takes up a benchmark. `done` and `total` count such turns; the first process finds the total."""

    def note(self, text: str) -> None: ...


@dataclass
class _Tally:
    benchmark: Benchmark
    block_size: int | None = None
    samples: dict[int, list[float]] = field(default_factory=dict)  # By process.
    error: str | None = None


class SuiteRunner:
    def __init__(
        self,
        suite: Suite,
        effort: Effort,
        launch: Launch,
        observer: Observer,
        patterns: Sequence[str] = (),
        shard: Shard | None = None,
        start: Callable[[int, Wrapper | None], MeasuringProcess] | None = None,
    ) -> None:
        """`start` makes the launch's process of a given number, for callers that must prepare it."""
        self._start = start or functools.partial(MeasuringProcess, launch)
        self._suite, self._effort, self._launch, self._observer = suite, effort, launch, observer
        self._patterns, self._shard = patterns, shard
        self._found: dict[Identity, Benchmark] = {}
        self._matching: list[Benchmark] = []  # In every shard.
        self._tallies: dict[Identity, _Tally] = {}  # This shard's.
        self._unbuilt: dict[str, list[str]] = {}  # The errors of files and functions that broke, by a result's name.
        self._breaks_after: dict[BenchFunction, int] = {}  # How many Timers such a function gives first.
        self._process: MeasuringProcess | None = None
        self._process_number = 0
        self._interpreter_facts: dict[str, str | None] = {}
        self._started = datetime.now(UTC)
        self._turns_done = 0
        self._turns_total: int | None = None
        self._gpus = GpuGuard(observer.note)
        self._readings: list[Result] = []
        self.skips = Skips()

    def run(self) -> ResultFile | None:
        for number in range(self._effort.processes):
            self.run_process(number)
        return self.result_file()

    def run_process(self, number: int) -> None:
        """One step of `run`, for callers that measure several checkouts in turn. Numbers go up from 0."""
        if number == 0:
            self._discover_suite()
        with self._fresh_process(number):
            for function in dict.fromkeys(tally.benchmark.function for tally in self._owing(number)):
                self._revisit(function)
        if number == self._effort.processes - 1:
            self._read_instruments()

    def result_file(self) -> ResultFile | None:
        """None when the patterns match nothing, or everything was skipped."""
        if not (results := self._results()):
            return None
        return ResultFile(
            suite=self._suite.name,
            shard=self._shard,
            partial=bool(self._patterns),
            started=self._started,
            testbed=Testbed(name=DEFAULT_TESTBED, facts=testbed_facts(self._interpreter_facts) | self._gpus.facts()),
            results=results,
        )

    @contextlib.contextmanager
    def _fresh_process(self, number: int) -> Iterator[None]:
        self._process_number = number
        try:
            yield
            if self._process:
                self._process.close()
        finally:
            if self._process:
                self._process.kill()

    def _live_process(self) -> MeasuringProcess:
        if not (self._process and self._process.alive):
            self._process = self._start(self._process_number, None)
            self._interpreter_facts = self._process.facts
        return self._process

    def _discover_suite(self) -> None:
        with self._fresh_process(0):
            for function in self._functions():
                self._discover(function)
            self._fill_empty_shard()
        self.skips.report(self._observer.note)
        if not (self._found or self._unbuilt or self._patterns or self.skips):
            raise PacelineError(f"{self._suite.name}: no bench_* function gave a Timer")
        self._turns_total = self._turns_done + sum(len(self._owing(n)) for n in range(self._effort.processes))

    def _functions(self) -> Iterator[BenchFunction]:
        for file in self._suite.files:
            try:
                yield from list_functions(self._live_process(), self._suite, file, self.skips)
            except BenchmarkError as error:
                name = self._relative(file)
                self._record_unbuilt(name, error, selected=matches(self._patterns, Identity(name, (), "time")))

    def _walk(self, function: BenchFunction, visit: Callable[[MeasuringProcess, Benchmark], None]) -> None:
        """Visit each of the function's benchmarks once. Raises `BenchmarkError` when building one fails."""
        visited = 0
        while True:
            process = self._live_process()
            for benchmark in itertools.islice(
                build_benchmarks(process, function, self.skips), visited, self._breaks_after.get(function)
            ):
                visited += 1
                visit(process, benchmark)
                if not process.alive:
                    break
            else:
                return

    def _discover(self, function: BenchFunction) -> None:
        found_before, matching_before, skips_before = len(self._found), len(self._matching), len(self.skips)
        try:
            self._walk(function, self._admit)
        except BenchmarkError as error:
            self._breaks_after[function] = len(self._found) - found_before
            named = matches(self._patterns, Identity(function.default_label, (), "time"), function.name)
            self._record_unbuilt(function.default_label, error, named or len(self._matching) > matching_before)
        else:
            if len(self._found) == found_before and len(self.skips) == skips_before:
                self._observer.note(f"{self._place(function)} gave no Timer, and was skipped")

    def _admit(self, process: MeasuringProcess, benchmark: Benchmark) -> None:
        self._check_identity(benchmark)
        self._found[benchmark.identity] = benchmark
        if not matches(self._patterns, benchmark.identity, benchmark.function.name):
            return
        if not self._shard or len(self._matching) % self._shard.count == self._shard.index:
            self._tallies[benchmark.identity] = _Tally(benchmark)
        self._matching.append(benchmark)
        self._measure(process, benchmark)

    def _check_identity(self, benchmark: Benchmark) -> None:
        identity, place = benchmark.identity, self._place(benchmark.function)
        if first := self._found.get(identity):
            places = " and ".join(dict.fromkeys([self._place(first.function), place]))
            raise PacelineError(
                f"duplicate benchmark: two Timers of {places} are both {identity}; "
                "give each its own label, sub_label or description"
            )
        check_storable(identity, place)

    def _record_unbuilt(self, name: str, error: BenchmarkError, selected: bool) -> None:
        if selected:
            self._unbuilt.setdefault(name, []).append(str(error))
        else:
            self._observer.note(f"{name} failed, so -k could not see all its benchmarks: {str(error).splitlines()[-1]}")

    def _fill_empty_shard(self) -> None:
        """The service waits for every shard, and a run cannot be empty. A repeat is pooled with the original."""
        if not self._shard or self._tallies or not self._matching:
            return
        first = self._shard.index % len(self._matching)
        for repeat in (*self._matching[first:], *self._matching[:first]):
            if str(repeat.identity) not in self.skips:
                self._tallies[repeat.identity] = _Tally(repeat)
                self._revisit(repeat.function)  # Only measuring tells whether this host can run it.
            if self._tallies:
                self._observer.note(f"This shard has no benchmark of its own here, so it repeats {repeat.identity}")
                return

    def _owing(self, process_number: int) -> list[_Tally]:
        return [tally for tally in self._timed() if not tally.error and process_number not in tally.samples]

    def _timed(self) -> list[_Tally]:
        return [tally for tally in self._tallies.values() if not tally.benchmark.figure]

    def _revisit(self, function: BenchFunction) -> None:
        reason = f"{function.name} gave this Timer in one process and not in another: its labels must not vary"
        try:
            self._walk(function, self._measure)
        except BenchmarkError as error:
            reason = str(error)
        for tally in self._owing(self._process_number):
            if tally.benchmark.function == function:
                tally.error = reason

    def _measure(self, process: MeasuringProcess, benchmark: Benchmark) -> None:
        tally = self._tallies.get(benchmark.identity)
        if not tally or tally.error or benchmark.figure:
            return
        self._observer.measuring(benchmark.identity, self._process_number, self._turns_done, self._turns_total)
        self._turns_done += 1
        try:
            with self._gpus.reserve(benchmark.identity, prepare(process)):
                if tally.block_size is None:
                    tally.block_size = choose_block_size(process, self._effort.block_seconds)
                else:
                    time_block(process, tally.block_size)  # To warm up.
                tally.samples[self._process_number] = take_samples(process, tally.block_size, self._effort)
        except SkippedError as skipped:
            self.skips.add(str(benchmark.identity), str(skipped))
            del self._tallies[benchmark.identity]
        except BenchmarkError as error:
            tally.error = str(error)

    def _read_instruments(self) -> None:
        sound = [tally.benchmark for tally in self._tallies.values() if not tally.error]
        side = Subject(self._start, sound, self._tidy)
        InstrumentPasses(self._effort.instruments, self._effort.processes, self._gpus, self._observer.note).run([side])
        self._readings = side.results()

    def _results(self) -> list[Result]:
        unbuilt = [Result(name=name, error=self._tidy("\n\n".join(errors))) for name, errors in self._unbuilt.items()]
        return [*combined([*map(self._result, self._timed())], self._readings), *unbuilt]

    def _result(self, tally: _Tally) -> Result:
        identity, measured = tally.benchmark.identity, not tally.error
        return Result(
            name=identity.name,
            params=dict(identity.params),
            definition=tally.benchmark.definition,
            samples=[sample for samples in tally.samples.values() for sample in samples] if measured else None,
            processes=[number for number, samples in tally.samples.items() for _ in samples] if measured else None,
            error=tally.error and self._tidy(tally.error),
        )

    def _tidy(self, error: str) -> str:
        return publishable(error, (self._launch.cwd or Path()).resolve(), self._suite.root)

    def _relative(self, file: Path) -> str:
        return file.relative_to(self._suite.root).as_posix()

    def _place(self, function: BenchFunction) -> str:
        return f"{function.name} in {self._relative(function.file)}"
