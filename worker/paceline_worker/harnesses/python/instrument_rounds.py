"""Reads the instruments of the benchmarks that were timed.

Instruments get processes of their own, since a profiler or a crowd of threads leaves a process slower than it found it.
"""

import contextlib
import itertools
import math
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from paceline.causes.findings import as_attachment
from paceline.instrument_metrics import instruments_of
from paceline.verdicts.paired import BRIEF_PAIRS, is_settled, paired_effect
from paceline.wire import Identity, Result
from paceline_worker.harnesses.python.callgrind import InstructionCounter, missing_valgrind
from paceline_worker.harnesses.python.compilation import compilation_reader
from paceline_worker.harnesses.python.instruments import INSTRUCTIONS, instruments_behind, instruments_for
from paceline_worker.harnesses.python.iterator import AbsentError, Benchmark, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, CannotMeasureError, Launch, SkippedError
from paceline_worker.harnesses.python.readout import Instrument
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.plan import Instruments
from paceline_worker.measuring.tally import BASE, HEAD, Observation
from paceline_worker.profiling.python_frames import PythonFrames
from paceline_worker.profiling.sightings import Sighting, Sightings

_COLD_SLOWDOWN = 10  # Of any one step, which may now have to compile.
_ANY_ROWS = 10_000  # The comparison's are not known yet. What is settled among so many stays settled.


class _Task(NamedTuple):
    benchmark: Benchmark
    instrument: Instrument


class InstrumentRounds:
    def __init__(
        self,
        harness: Harness,
        launches: Sequence[Launch],
        iterator: Callable[..., SuiteIterator],
        asked_for: Collection[Identity],
    ) -> None:
        """`iterator` starts one for a side. The instruments behind `asked_for` are read, beside those of the plan."""
        self._harness, self._tally, self._context = harness, harness.tally, harness.context
        self._launches, self._iterator, self._asked_for = launches, iterator, asked_for
        self._chosen = self._context.plan.instruments | instruments_behind(asked_for)
        self._sightings = Sightings(PythonFrames(harness.workspaces), harness.publishable)
        self._sighted: dict[Identity, dict[int, Sequence[Sighting]]] = defaultdict(dict)  # By series and side.
        self._series: dict[Identity, set[Identity]] = defaultdict(set)  # By the first that their instrument gives.

    def read(self, benchmarks: Sequence[Benchmark], rounds: int, deadline: float) -> None:
        """The processes of one round are a pair, and take turns at each benchmark."""
        note, allowance = self._context.observer.note, deadline - time.monotonic()
        ran = [benchmark for benchmark in benchmarks if self._tally.ran(benchmark.identity, HEAD)]
        chosen = [(one, its) for one in ran if (its := one.instruments | self._chosen)]
        tasks = [
            _Task(one, each) for one, its in chosen for each in instruments_for(its, rounds, self._call(one), note)
        ]
        for round_ in range(rounds):
            if tasks := self._still_due(tasks, round_, deadline):
                with self._sides(self._launches, round_) as sides:
                    for task in tasks:
                        self._record(task, round_, self._take_turns(task, sides, round_))
        self._read_compilation(_wanting("compile", chosen), rounds, time.monotonic() + allowance)
        self._count_instructions(_wanting("instructions", chosen))
        self._find_causes()

    def _read_compilation(self, benchmarks: Sequence[Benchmark], rounds: int, deadline: float) -> None:
        """A process is replaced once it has compiled, since a fixture or a cache would keep that from the next group.

        A benchmark that compiles on neither side gets no series, unless one was asked for by name.
        """
        named = {series.benchmark for series in self._asked_for if instruments_of([series]) == ["compile"]}
        launches = [replace(launch, timeout=launch.timeout * _COLD_SLOWDOWN) for launch in self._launches]
        tasks = [_Task(benchmark, compilation_reader(self._call(benchmark))) for benchmark in benchmarks]
        for round_ in range(rounds):
            left = self._still_due(tasks, round_, deadline)
            if left:
                self._context.observer.note(f"Compiling from a cold cache, round {round_ + 1} of at most {rounds}")
            groups, tasks = itertools.groupby(left, key=lambda task: task.benchmark.group), []
            with contextlib.ExitStack() as processes:
                sides: list[SuiteIterator] = []
                for _, members in groups:
                    if not sides:
                        caches = processes.enter_context(tempfile.TemporaryDirectory(prefix="paceline-"))
                        sides = processes.enter_context(self._sides(launches, round_, compile_caches=caches))
                    before = len(tasks)
                    for task in members:
                        read = self._take_turns(task, sides, round_)
                        compiles = any(one.error or any(one.samples) for _, one in read)
                        tasks += [task] * compiles
                        if compiles or round_ or task.benchmark.identity in named:
                            self._record(task, round_, read)
                    if len(tasks) > before:
                        processes.close()
                        sides = []
            if left and not tasks and not round_:
                self._context.observer.note(f"{self._harness.suite.name}: no benchmark makes torch.compile compile")

    def _count_instructions(self, benchmarks: Sequence[Benchmark]) -> None:
        countable = []
        for benchmark in benchmarks:
            if reason := missing_valgrind() or self._uncountable(benchmark):
                self._tally.skip(benchmark.identity._replace(metric=INSTRUCTIONS.name), reason)
            else:
                countable.append(benchmark)
        for side, launch in enumerate(self._launches if countable else ()):
            self._context.observer.note("Counting instructions under Valgrind, which is slow to start")
            with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
                counter = InstructionCounter(Path(folder))
                wrapped, instrument = counter.wrapped(launch), Instrument(INSTRUCTIONS, counter.read)
                with self._iterator(side, wrapped, wrapped.spawner(0)) as iterator:
                    for benchmark in countable:
                        for observation in self._read(side, iterator, _Task(benchmark, instrument)):
                            self._tally.add(side, 0, observation)

    def _uncountable(self, benchmark: Benchmark) -> str | None:
        if (benchmark.threads or 1) > 1:
            return "threads that wait for each other execute no repeatable number of instructions"
        return "Callgrind cannot count a GPU's work" if benchmark.identity in self._context.gpus.users else None

    def _call(self, benchmark: Benchmark) -> float:
        """The seconds of one, on the slower side."""
        result = self._tally.result(benchmark.identity)
        return max((side.value or 0) for side in (result, result.baseline) if side)

    def _still_due(self, tasks: Sequence[_Task], round_: int, deadline: float) -> list[_Task]:
        """After the deadline only what is costly and seems to have moved goes on, since it has had so few pairs."""
        plan, is_late = self._context.plan, time.monotonic() > deadline

        def is_open(result: Result) -> bool:
            if not (result.samples and result.baseline and result.baseline.samples):
                return bool(result.samples) and not is_late and (round_ < BRIEF_PAIRS or not result.exact)
            floor = plan.floor_of(self._harness.suite.name, result)
            is_due = round_ < max(BRIEF_PAIRS, plan.least_pairs) or not is_settled(result, floor, _ANY_ROWS)
            return is_due and (not is_late or (plan.settles_obvious and _may_be_noise(result, floor)))

        def is_due(task: _Task) -> bool:
            if not task.instrument.is_costly:
                return not is_late
            series = self._series[task.instrument.series(task.benchmark)]
            return any(is_open(self._tally.result(one)) for one in series if self._tally.ran(one, HEAD))

        return [task for task in tasks if not round_ or is_due(task)]

    @contextlib.contextmanager
    def _sides(self, launches: Sequence[Launch], round_: int, **options: object) -> Iterator[list[SuiteIterator]]:
        with contextlib.ExitStack() as stack:
            sides = [
                stack.enter_context(self._iterator(side, launch, launch.spawner(round_), **options))
                for side, launch in enumerate(launches)
            ]
            for iterator in sides:  # Neither is read while the other is still starting.
                with contextlib.suppress(BenchmarkError):
                    iterator.files()
            yield sides

    def _take_turns(self, task: _Task, sides: Sequence[SuiteIterator], round_: int) -> list[tuple[int, Observation]]:
        order = sorted(range(len(sides)), reverse=bool(round_ % 2))
        return [(side, observation) for side in order for observation in self._read(side, sides[side], task)]

    def _record(self, task: _Task, round_: int, read: Sequence[tuple[int, Observation]]) -> None:
        first = task.instrument.series(task.benchmark)
        for side, observation in () if str(first) in self._tally.skips else read:
            self._tally.add(side, round_, observation)
            self._series[first].add(observation.identity)

    def _read(self, side: int, iterator: SuiteIterator, task: _Task) -> list[Observation]:
        benchmark, instrument = task
        tally, series = self._tally, instrument.series(benchmark)
        if not tally.ran(benchmark.identity, side) or str(series) in tally.skips or tally.has_failed(series, side):
            return []
        observed = partial(Observation, definition=benchmark.definition, is_instruments=True)
        try:
            own = iterator.seek(benchmark)
            gpus = iterator.prepare(self._context.scratch)
            with self._context.gpus.reserve(benchmark.identity, gpus, own_processes=len(self._launches)):
                readouts = instrument.read(Sampler(iterator.process, own))
        except SkippedError as skipped:
            tally.skip(series, str(skipped))
            return []
        except (BenchmarkError, CannotMeasureError) as error:  # What else was measured is still good.
            text = "The suite did not give this benchmark again" if isinstance(error, AbsentError) else str(error)
            return [observed(series, error=self._harness.publishable(side, text), metric=instrument.metric)]
        observations = []
        for metric, samples, attachments, sightings in readouts:
            series = instrument.series(benchmark, metric)
            if sightings is not None:
                self._sighted[series].setdefault(side, sightings)
            findings = as_attachment(self._sightings.findings(side, sightings or ()))
            observations.append(observed(series, samples, metric=metric, attachments=attachments | findings))
        return observations

    def _find_causes(self) -> None:
        for series, sides in self._sighted.items():
            is_paired = len(sides) > 1 and all(self._tally.ran(series, side) for side in (BASE, HEAD))
            is_worse = is_paired and paired_effect(self._tally.result(series)) > 0
            if is_worse and (causes := self._sightings.causes(sides[0], sides[1])):
                self._tally.causes[series] = causes


def _wanting(name: str, chosen: Sequence[tuple[Benchmark, Instruments]]) -> list[Benchmark]:
    return [benchmark for benchmark, instruments in chosen if name in instruments.names]


def _may_be_noise(result: Result, floor: float) -> bool:
    return not result.exact and abs(paired_effect(result)) > math.log1p(floor)
