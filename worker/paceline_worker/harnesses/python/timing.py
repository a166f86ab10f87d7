"""Times one benchmark of a Python suite on every side, and puts the outcome in the tally."""

import contextlib
import random
import re
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline.verdicts.paired import BRIEF_PAIRS
from paceline.wire import Identity
from paceline_worker.harnesses.python.iterator import AbsentError, Benchmark, Status, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, SkippedError
from paceline_worker.harnesses.python.sampling import (
    CLOCK_STANDS_STILL,
    Calibration,
    Sampler,
    each_side,
    take_samples,
)
from paceline_worker.harnesses.python.touched import Reach
from paceline_worker.harnesses.python.turns import Effort, mean_cost, take_turns, warm_blocks
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.tally import HEAD, Observation

# What a side says when the other one, which is set up at the same time, has taken something that both need.
_NO_GPU_MEMORY = re.compile(r"OutOfMemoryError|CUDA error: out of memory|CUBLAS_STATUS_ALLOC_FAILED")
_TAKEN = re.compile(r"(?i:address already in use)|EADDRINUSE|database is locked|BlockingIOError|FileExistsError")
_WAITED_IN_VAIN = "timed out: no answer"
_EDITED = "The benchmark was edited, and the base cannot import the new version"
_NOT_ON_THIS_SIDE = "The suite gives no such benchmark on this side"
_NOT_AGAIN = "The suite gave this benchmark in one process and not in another: its name and labels must not vary"

SECONDS_OF_TURNS = 0.12  # For both sides of a pair, unless starting the pair costs much more.
_PRECISION = 0.25  # The standard error that one pair's turns aim at, as a share of the floor.
_LEAST_PRECISION = 0.001
_BRIEF_EFFORT = Effort(precision=0.01, seconds=0.04, seeks_tail=False)


class Timing:
    def __init__(self, harness: Harness) -> None:
        self._harness, self._tally, self._context = harness, harness.tally, harness.context
        self._calibrations: dict[Identity, Calibration] = {}
        self._exclusive: set[Identity] = set()  # Benchmarks whose two sides cannot be set up at once.
        self.compares_definitions = False  # Whether the base runs its own version of some benchmarks.
        self.imports_project = False  # Whether the head has imported anything but the suite from its checkout.
        self.reach: Reach | None = None  # While the processes are watched.
        self.seconds_each = SECONDS_OF_TURNS
        self.seconds_spent_once = 0.0  # On watching, calibrating and looking for periodic costs.

    def measure(
        self, benchmark: Benchmark, sides: Sequence[SuiteIterator], round_: int, only_if_sound: bool = False
    ) -> bool:
        """Tells whether the outcome was recorded, as a failure is not with `only_if_sound`."""
        identity = benchmark.identity
        if identity in self._exclusive:
            samplers = self._sample_apart(benchmark, sides)
        else:
            samplers = self._sample(benchmark, dict(enumerate(sides)))
        if any(sampler.error and sampler.is_cut_short for sampler in samplers):
            self._calibrations[identity].counts_calls = True
            for iterator in sides:
                iterator.begin(benchmark.group)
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

    def is_exclusive(self, identity: Identity) -> bool:
        return identity in self._exclusive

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
        for side, (sampler, blocks) in enumerate(zip(samplers, warm_blocks(samplers), strict=True)):
            if isinstance(sampler.error, AbsentError):
                error = _NOT_AGAIN if self._tally.ran(identity, side) else _NOT_ON_THIS_SIDE
            elif self.compares_definitions and sampler.benchmark.definition != benchmark.definition:
                error = _EDITED
            elif not sampler.error and sampler.benchmark.value is None and min(sampler.samples) <= 0:
                error = CLOCK_STANDS_STILL
            else:
                error = self._harness.publishable(side, str(sampler.error)) if sampler.error else ""
            observation = Observation(identity, sampler.samples, error, sampler.benchmark.metric, benchmark.definition)
            if blocks and not error:
                observation = replace(observation, mean=mean_cost(blocks), calls=sampler.calls)
            self._tally.add(side, round_, replace(observation, work=sampler.work))

    def _sample(self, benchmark: Benchmark, sides: Mapping[int, SuiteIterator]) -> list[Sampler]:
        """Bring these sides to the benchmark, time it, and let it end."""
        samplers = {side: Sampler(iterator.process, benchmark) for side, iterator in sides.items()}
        gpus = []
        for side, iterator in random.sample(list(sides.items()), len(sides)):
            try:
                own = iterator.seek(benchmark)
                samplers[side] = Sampler(iterator.process, own, [] if own.value is None else [own.value])
                gpus += (its_gpus := iterator.prepare(self._context.scratch))
                samplers[side].uses_gpu = bool(its_gpus)
            except BenchmarkError as error:
                samplers[side].error = error
        timed = [one for one in samplers.values() if not one.error and one.benchmark.value is None]
        if timed and not isinstance(samplers[max(samplers)].error, SkippedError):
            plan, calibration = self._context.plan, self._calibrations.setdefault(benchmark.identity, Calibration())
            with self._context.gpus.reserve(benchmark.identity, gpus, own_processes=len(sides)):
                if len(sides) > 1:
                    self._take_turns(benchmark, sides, timed, calibration)
                else:
                    each_side(timed, partial(take_samples, calibration=calibration, plan=plan))
        self._inspect(benchmark, sides)
        for side, iterator in sides.items():
            if benchmark.group.listed:
                samplers[side].error = _outcome(iterator, samplers[side].error)
            samplers[side].work = iterator.work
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

    def _take_turns(
        self, benchmark: Benchmark, sides: Mapping[int, SuiteIterator], timed: list[Sampler], calibration: Calibration
    ) -> None:
        began = time.monotonic()
        if self.reach:
            if not any(one.benchmark.blocks for one in timed):
                each_side(timed, lambda one: one.process.request("follow", number=one.benchmark.block_size))
            self._inspect(benchmark, sides)
        cores = self._harness.suite.declaration.cores or benchmark.threads
        take_turns(timed, calibration, cores, self._context.plan.pin, self._effort(benchmark.identity))
        if not self._tally.rounds_of(benchmark.identity) and not any(one.benchmark.blocks for one in timed):
            self.seconds_spent_once += time.monotonic() - began - calibration.usual_seconds

    def _effort(self, identity: Identity) -> Effort:
        plan, is_untouched = self._context.plan, self._tally.touched.get(identity) is False
        # One that is measured again after a brief look has looked worse, and gets the full effort.
        if is_untouched and max(self._tally.rounds_of(identity) + 1, plan.least_pairs) <= BRIEF_PAIRS:
            return _BRIEF_EFFORT
        floor = min(plan.policy.floor_for(plan.testbed, self._harness.suite.name, identity), Policy().floor)
        return Effort(max(_PRECISION * floor, _LEAST_PRECISION), self.seconds_each, seeks_tail=True)

    def _inspect(self, benchmark: Benchmark, sides: Mapping[int, SuiteIterator]) -> None:
        """Check what each side has imported, and find out whether the change reaches the benchmark."""
        statuses = {side: iterator.status() for side, iterator in sides.items()}
        for side, status in statuses.items():
            self._check_imports(side, status)
            if self.reach:
                self.reach.add_imports(side, status.own.values())
        if self.reach:
            touched = self.reach.touched({side: status.watch for side, status in statuses.items()})
            # The base's own version of the suite differs in ways that are not watched.
            self._tally.touched[benchmark.identity] = touched or (None if self.compares_definitions else touched)

    def _check_imports(self, side: int, status: Status) -> None:
        own, strays, _ = status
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
