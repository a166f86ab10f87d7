"""Times one benchmark of a Python suite on every side, and puts the outcome in the tally."""

import contextlib
import random
import re
import statistics
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity
from paceline_worker.harnesses.python.iterator import AbsentError, Benchmark, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, SkippedError
from paceline_worker.harnesses.python.sampling import (
    CLOCK_STANDS_STILL,
    Calibration,
    Sampler,
    each_side,
    take_samples,
    take_turns,
)
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.tally import HEAD, Observation

# What a side says when the other one, which is set up at the same time, has taken something that both need.
_NO_GPU_MEMORY = re.compile(r"OutOfMemoryError|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED")
_TAKEN = re.compile(r"(?i:address already in use)|EADDRINUSE|database is locked|BlockingIOError|FileExistsError")
_WAITED_IN_VAIN = "timed out: no answer"
_EDITED = "The benchmark was edited, and the base cannot import the new version"
_NOT_ON_THIS_SIDE = "The suite gives no such benchmark on this side"
_NOT_AGAIN = "The suite gave this benchmark in one process and not in another: its name and labels must not vary"


class Timing:
    def __init__(self, harness: Harness) -> None:
        self._harness, self._tally, self._context = harness, harness.tally, harness.context
        self._calibrations: dict[Identity, Calibration] = {}
        self._exclusive: set[Identity] = set()  # Benchmarks whose two sides cannot be set up at once.
        self.compares_definitions = False  # Whether the base runs its own version of some benchmarks.
        self.imports_project = False  # Whether the head has imported anything but the suite from its checkout.

    def measure(
        self, benchmark: Benchmark, sides: Sequence[SuiteIterator], round_: int, only_if_sound: bool = False
    ) -> bool:
        """Tells whether the outcome was recorded, as a failure is not with `only_if_sound`."""
        identity = benchmark.identity
        if identity in self._exclusive:
            samplers = self._sample_apart(benchmark, sides)
        else:
            samplers = self._sample(benchmark, dict(enumerate(sides)))
        errors = " ".join(str(sampler.error) for sampler in samplers if sampler.error)
        lacks_memory = bool(_NO_GPU_MEMORY.search(errors))
        is_blocked = errors.count(_WAITED_IN_VAIN) == 1 and not all(sampler.error for sampler in samplers)
        if len(sides) > 1 and identity not in self._exclusive and (lacks_memory or is_blocked or _TAKEN.search(errors)):
            samplers = self._sample_apart(benchmark, sides)
            if not any(sampler.error for sampler in samplers):
                if lacks_memory:
                    self._tally.skip(identity, "its two sides do not fit on the GPU at once")
                    return True
                self._exclusive.add(identity)
                self._context.observer.note(
                    f"The two sides of {identity} need the same port, file or lock, so they are measured one after "
                    "the other, which is slower and less exact."
                )
        if only_if_sound and any(sampler.error for sampler in samplers):
            return False
        self._record(benchmark, samplers, round_)
        return True

    def run_untimed(self, benchmark: Benchmark, sides: Sequence[SuiteIterator]) -> None:
        """Run a benchmark's group for the sake of what it leaves behind."""
        for iterator in sides:
            with contextlib.suppress(BenchmarkError):
                iterator.seek(benchmark)
                iterator.finish()

    def _record(self, benchmark: Benchmark, samplers: Sequence[Sampler], round_: int) -> None:
        identity = benchmark.identity
        if isinstance(samplers[HEAD].error, SkippedError):
            self._tally.skip(identity, str(samplers[HEAD].error))
            return
        for side, sampler in enumerate(samplers):
            if isinstance(sampler.error, AbsentError):
                error = _NOT_AGAIN if self._tally.ran(identity, side) else _NOT_ON_THIS_SIDE
            elif self.compares_definitions and sampler.benchmark.definition != benchmark.definition:
                error = _EDITED
            elif not sampler.error and sampler.benchmark.value is None and min(sampler.samples) <= 0:
                error = CLOCK_STANDS_STILL
            else:
                error = self._harness.publishable(side, str(sampler.error)) if sampler.error else ""
            observation = Observation(identity, sampler.samples, error, sampler.benchmark.metric, benchmark.definition)
            self._tally.add(side, round_, observation)

    def _sample(self, benchmark: Benchmark, sides: Mapping[int, SuiteIterator]) -> list[Sampler]:
        """Bring these sides to the benchmark, time it, and let it end."""
        samplers = {side: Sampler(iterator.process, benchmark) for side, iterator in sides.items()}
        gpus = []
        for side, iterator in random.sample(list(sides.items()), len(sides)):
            try:
                own = iterator.seek(benchmark)
                samplers[side] = Sampler(iterator.process, own, [] if own.value is None else [own.value])
                gpus += iterator.prepare(self._context.scratch)
            except BenchmarkError as error:
                samplers[side].error = error
        timed = [one for one in samplers.values() if not one.error and one.benchmark.value is None]
        if timed and not isinstance(samplers[max(samplers)].error, SkippedError):
            plan, calibration = self._context.plan, self._calibrations.setdefault(benchmark.identity, Calibration())
            with self._context.gpus.reserve(benchmark.identity, gpus, own_processes=len(sides)):
                if len(sides) > 1:
                    take_turns(timed, calibration, self._harness.suite.declaration.cores or benchmark.threads, plan.pin)
                else:
                    each_side(timed, partial(take_samples, calibration=calibration, plan=plan))
        for side, iterator in sides.items():
            self._check_imports(side, iterator)
            if benchmark.group.listed:
                samplers[side].error = _outcome(iterator, samplers[side].error)
        return list(samplers.values())

    def _sample_apart(self, benchmark: Benchmark, sides: Sequence[SuiteIterator]) -> list[Sampler]:
        """One value of each side, taken while the other has no process."""
        samplers = {}
        for side in random.sample(range(len(sides)), len(sides)):
            for iterator in sides:
                iterator.stop()
            sides[side].begin(benchmark.group)
            [sampler] = self._sample(benchmark, {side: sides[side]})
            sampler.samples = [statistics.median(sampler.samples)] if sampler.samples else []  # They are no turns.
            samplers[side] = sampler
        return [samplers[side] for side in range(len(sides))]

    def _check_imports(self, side: int, iterator: SuiteIterator) -> None:
        own, strays = iterator.new_imports()
        workspace = self._harness.workspaces[side]
        if workspace is self._harness.workspaces[HEAD] and not self.imports_project:
            sources = list(map(workspace.locate, self._harness.sources(self._harness.suite)))
            self.imports_project = any(not any(map(Path(file).is_relative_to, sources)) for file in own.values())
        if strays and not workspace.in_place:
            name = min(strays)
            raise PacelineError(
                f"{name} was imported from {strays[name]} and not from the checkout being measured, so both sides "
                "would run the same code. Import it by name, and not while the interpreter starts"
            )


def _outcome(iterator: SuiteIterator, error: BenchmarkError | None) -> BenchmarkError | None:
    """How a group with one benchmark ends. Its tool has the last word, since a test may expect to fail."""
    if isinstance(error, AbsentError) and iterator.ran_without_benchmark:
        return SkippedError("it runs to its end without calling the `benchmark` fixture")
    try:
        iterator.finish()
    except BenchmarkError as ending:
        return ending
    return error
