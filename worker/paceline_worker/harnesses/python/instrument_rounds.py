"""Reads the instruments of the benchmarks that were timed.

Instruments get processes of their own, since a profiler or a crowd of threads leaves a process slower than it found it.
"""

import contextlib
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from paceline_worker.harnesses.python.callgrind import InstructionCounter, missing_valgrind
from paceline_worker.harnesses.python.instruments import INSTRUCTIONS, Instrument, instruments_for
from paceline_worker.harnesses.python.iterator import AbsentError, Benchmark, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, CannotMeasureError, Launch, SkippedError, Spawn
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.plan import Instruments
from paceline_worker.measuring.tally import HEAD, Observation


class InstrumentRounds:
    def __init__(
        self,
        harness: Harness,
        launches: Sequence[Launch],
        iterator: Callable[[int, Launch, Spawn], SuiteIterator],
        chosen: Instruments,
    ) -> None:
        """`iterator` starts one for a side. `chosen` applies to every benchmark, beside what its decorators ask for."""
        self._harness, self._tally, self._context = harness, harness.tally, harness.context
        self._launches, self._iterator, self._chosen = launches, iterator, chosen

    def read(self, benchmarks: Sequence[Benchmark], rounds: int, deadline: float) -> None:
        """The processes of one round are a pair, and take turns at each benchmark."""
        note = self._context.observer.note
        ran = [benchmark for benchmark in benchmarks if self._tally.ran(benchmark.identity, HEAD)]
        work = [(one, each) for one in ran for each in instruments_for(one.instruments | self._chosen, rounds, note)]
        for round_ in range(rounds if work else 0):
            if round_ and time.monotonic() > deadline:
                break
            with contextlib.ExitStack() as stack:
                sides = [
                    (side, stack.enter_context(self._iterator(side, launch, launch.spawner(round_))))
                    for side, launch in enumerate(self._launches)
                ]
                for _, iterator in sides:  # Neither is read while the other is still starting.
                    with contextlib.suppress(BenchmarkError):
                        iterator.files()
                for benchmark, instrument in work:
                    for side, iterator in reversed(sides) if round_ % 2 else sides:
                        self._read(side, iterator, benchmark, instrument, round_)
        self._count_instructions([one for one in ran if "instructions" in (one.instruments | self._chosen).names])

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
                wrapped = counter.wrapped(launch)
                with self._iterator(side, wrapped, wrapped.spawner(0)) as iterator:
                    for benchmark in countable:
                        self._read(side, iterator, benchmark, Instrument(INSTRUCTIONS, counter.read), 0)

    def _uncountable(self, benchmark: Benchmark) -> str | None:
        if (benchmark.threads or 1) > 1:
            return "threads that wait for each other execute no repeatable number of instructions"
        return "Callgrind cannot count a GPU's work" if benchmark.identity in self._context.gpus.users else None

    def _read(
        self, side: int, iterator: SuiteIterator, benchmark: Benchmark, instrument: Instrument, round_: int
    ) -> None:
        tally, series = self._tally, instrument.series(benchmark)
        if not tally.ran(benchmark.identity, side) or str(series) in tally.skips or tally.has_failed(series, side):
            return
        observed = partial(Observation, definition=benchmark.definition, is_instruments=True)
        try:
            own = iterator.seek(benchmark)
            gpus = iterator.prepare(self._context.scratch)
            with self._context.gpus.reserve(benchmark.identity, gpus, own_processes=len(self._launches)):
                readouts = instrument.read(Sampler(iterator.process, own))
        except SkippedError as skipped:
            tally.skip(series, str(skipped))
        except (BenchmarkError, CannotMeasureError) as error:  # What else was measured is still good.
            text = "The suite did not give this benchmark again" if isinstance(error, AbsentError) else str(error)
            failure = self._harness.publishable(side, text)
            tally.add(side, round_, observed(series, error=failure, metric=instrument.metric))
        else:
            for metric, samples, attachments in readouts:
                series = instrument.series(benchmark, metric)
                tally.add(side, round_, observed(series, samples, metric=metric, attachments=attachments))
