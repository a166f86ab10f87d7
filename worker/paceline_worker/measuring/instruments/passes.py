"""Reads the instruments of benchmarks that have been timed, on one side or on several in turn.

Instruments get processes of their own, since a profiler or a crowd of threads leaves a process slower than it found it.
"""

import contextlib
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity, Result, Sampled
from paceline_worker.harnesses.python.callgrind import InstructionCounter, missing_valgrind
from paceline_worker.harnesses.python.instruments import OPERATORS, Probe, probes_for
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess, SkippedError, Wrapper
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.benchmarks import Benchmark, prepare
from paceline_worker.measuring.instruments.choice import Instruments
from paceline_worker.measuring.instruments.cursor import Cursor
from paceline_worker.measuring.instruments.profile import INSTRUCTIONS
from paceline_worker.measuring.instruments.readings import Gauge, Log
from paceline_worker.measuring.skips import Skips


@dataclass
class Subject:
    """One version of the code, and the benchmarks that ran on it."""

    start: Callable[[int, Wrapper | None], MeasuringProcess]  # Is given the process's number.
    benchmarks: Sequence[Benchmark]
    tidy: Callable[[str], str]  # Makes an error fit to publish.
    logs: dict[Identity, Log] = field(default_factory=dict)

    def results(self) -> list[Result]:
        return [log.result() for log in self.logs.values()]

    def log(self, benchmark: Benchmark, probe: Probe, gauge: Gauge) -> Log:
        identity = _series(benchmark, probe, gauge)
        return self.logs.setdefault(identity, Log(identity, benchmark.definition, gauge))


class InstrumentPasses:
    def __init__(self, chosen: Instruments, processes: int, gpus: GpuGuard, note: Callable[[str], None]) -> None:
        """`chosen` applies to every benchmark, beside what its decorators ask for."""
        self._chosen, self._processes, self._gpus, self._note = chosen, processes, gpus, note
        self._skips = Skips()

    def run(self, sides: Sequence[Subject], deadline: float = math.inf) -> None:
        """Fill the sides' logs. The processes of one number are a pair, and take turns at each benchmark.

        After `deadline`, on the monotonic clock, no further pair is started.
        """
        turns: dict[Identity, list[tuple[int, Benchmark]]] = {}
        for index, side in enumerate(sides):
            for benchmark in side.benchmarks:
                turns.setdefault(benchmark.identity, []).append((index, benchmark))
        for number in range(self._processes):
            if number and time.monotonic() > deadline:
                break
            with contextlib.ExitStack() as stack:
                cursors = [stack.enter_context(Cursor(partial(side.start, number, None))) for side in sides]
                for turn in turns.values():
                    for index, benchmark in reversed(turn) if number % 2 else turn:
                        chosen = benchmark.instruments | self._chosen
                        for probe in probes_for(benchmark, chosen, self._processes, self._note):
                            self._read(sides[index], cursors[index], benchmark, probe, number, len(sides))
        for side in sides:
            self._count_instructions(side)
        self._skips.report(self._note)

    def _count_instructions(self, side: Subject) -> None:
        countable = []
        for benchmark in side.benchmarks:
            if benchmark.figure or "instructions" not in (benchmark.instruments | self._chosen).names:
                continue
            if reason := missing_valgrind() or self._uncountable(benchmark):
                self._skips.add(str(benchmark.identity._replace(metric=INSTRUCTIONS.metric)), reason)
            else:
                countable.append(benchmark)
        if not countable:
            return
        self._note("Counting instructions under Valgrind, which is slow to start")
        with tempfile.TemporaryDirectory(prefix="paceline-") as folder:
            counter = InstructionCounter(Path(folder))
            probe = Probe(INSTRUCTIONS, counter.read)
            with Cursor(partial(side.start, 0, counter.wrapper)) as cursor:
                for position, benchmark in enumerate(countable):
                    try:
                        self._read(side, cursor, benchmark, probe, 0, 1)
                    except PacelineError as error:  # It did not start. What else was measured is still good.
                        for uncounted in countable[position:]:
                            side.log(uncounted, probe, INSTRUCTIONS).error = side.tidy(f"under Valgrind, {error}")
                        return

    def _uncountable(self, benchmark: Benchmark) -> str | None:
        if dict(benchmark.identity.params).get("num_threads") != "1":
            return "threads that wait for each other execute no repeatable number of instructions"
        return "Callgrind cannot count a GPU's work" if benchmark.identity in self._gpus.users else None

    def _read(self, side: Subject, cursor: Cursor, benchmark: Benchmark, probe: Probe, number: int, sides: int) -> None:
        series = _series(benchmark, probe, probe.gauge)
        if str(series) in self._skips or (series in side.logs and side.logs[series].error):
            return
        try:
            process, rebuilt = cursor.seek(benchmark)
            with self._gpus.reserve(
                benchmark.identity, [] if rebuilt.figure else prepare(process), own_processes=sides
            ):
                readings = probe.read(process, rebuilt)
        except SkippedError as skipped:
            self._skips.add(str(series), str(skipped))
        except BenchmarkError as error:
            side.log(benchmark, probe, probe.gauge).error = side.tidy(str(error))
        else:
            for reading in readings:
                side.log(benchmark, probe, reading.gauge).readings[number] = reading


def _series(benchmark: Benchmark, probe: Probe, gauge: Gauge) -> Identity:
    name, params, _ = benchmark.identity
    return Identity.of(name, {**dict(params), **probe.params}, gauge.metric)


def paired(base: Subject, head: Subject) -> list[Result]:
    """The head's results, each with the base's as its baseline."""
    bases = {one.identity: Sampled(**one.model_dump(include=set(Sampled.model_fields))) for one in base.results()}
    absent = Sampled(error="The benchmark did not run on this side")
    return [result.model_copy(update={"baseline": bases.get(result.identity, absent)}) for result in head.results()]


def combined(timed: Sequence[Result], read: Sequence[Result]) -> list[Result]:
    """Each benchmark's metrics after its time, which also gets its table of operators, to explain a slowdown."""
    further: dict[Identity, list[Result]] = {}
    for result in read:
        further.setdefault(result.identity.benchmark, []).append(result)
    results = []
    for result in timed:
        own = further.pop(result.identity, [])
        if table := next((each for each in own if each.metric == OPERATORS.metric), None):
            result.attachments = table.attachments
            if result.baseline and table.baseline:
                result.baseline.attachments = table.baseline.attachments
        results += [result, *own]
    return [*results, *(result for rest in further.values() for result in rest)]
