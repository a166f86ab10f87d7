"""Profiles a Python benchmark on each side: py-spy's samples, cProfile's counts and torch's operators, in one tree."""

import contextlib
import math
import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from paceline.causes.profile import Frame, Function, Profile, Stack
from paceline.wire import MAX_NAME
from paceline_worker.harnesses.python.iterator import Benchmark, SuiteIterator
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess
from paceline_worker.measuring.harness import Harness, Profiled
from paceline_worker.measuring.tally import BASE, HEAD
from paceline_worker.profiling import py_spy
from paceline_worker.profiling.loop_samples import LoopSamples
from paceline_worker.profiling.python_frames import MODULE, PythonFrames

_LEAST_SECONDS, _MOST_SECONDS = 0.6, 3.5  # Of sampling, for one side.
_SMALL_SLOWDOWN = 0.15  # It gets the most. The samples that a slowdown needs go with the inverse of its square.
_BLOCK_SECONDS = 0.05
_MOST_WAITING = 0.05  # Of its time, for a process that is stopped for each sample.
_COUNTED_SECONDS, _TRACED_SECONDS = 0.05, 0.005  # What the calls that are counted, and traced, take by themselves.
_MOST_COUNTED_CALLS, _MOST_TRACED_CALLS = 1000, 5
_TOO_SLOW_TO_REPEAT = 0.5  # Seconds of a call. Counting would take several times that.


@dataclass
class _Recording:
    """Of one side."""

    samples: py_spy.RawStacks
    calls: list[tuple[str, int, str, float]] = field(default_factory=list)
    operators: list[dict[str, Any]] = field(default_factory=list)
    on_gpu: bool = False


class Profiler:
    def __init__(self, harness: Harness, sides: Sequence[SuiteIterator]) -> None:
        self._harness, self._sides = harness, sides
        self._frames = PythonFrames(harness.workspaces)

    def profile(self, benchmark: Benchmark, exclusive: bool) -> Profiled:
        """Raises `BenchmarkError` or `CannotSampleError`. The sides of an `exclusive` one cannot run at once."""
        costs = self._harness.tally.costs(benchmark.identity)
        effect = math.log(costs[HEAD] / costs[BASE])
        seconds = max(_LEAST_SECONDS, _MOST_SECONDS * min(1, (_SMALL_SLOWDOWN / effect) ** 2)) if effect > 0 else 1.0
        recordings, reached = [], []
        for iterator in self._sides:
            recordings.append(self._record(iterator, benchmark, costs[HEAD], seconds))
            reached = self._edits_in_reach(iterator.status().watch, recordings[-1])  # The head's remain.
            if exclusive:
                iterator.stop()
        seen = [self._seconds(side, recording, costs[side]) for side, recording in enumerate(recordings)]
        shown = {frame.function.key for stacks in seen for stack in stacks for frame in stack}
        profiles = [self._profile(side, recordings[side], stacks, shown) for side, stacks in enumerate(seen)]
        return Profiled(benchmark.identity, profiles, reached)

    def _record(self, iterator: SuiteIterator, benchmark: Benchmark, call: float, seconds: float) -> _Recording:
        """`call` is the head's time. Both sides go by it, so that a periodic cost falls in the counts of both alike."""
        context, own = self._harness.context, iterator.seek(benchmark)
        gpus = iterator.prepare(context.scratch)

        def calls_in(span: float, most: int) -> int:
            return max(1, min(most, round(span / call)))

        with context.gpus.reserve(benchmark.identity, gpus, own_processes=len(self._sides)):
            block_size = own.block_size or calls_in(_BLOCK_SECONDS, 10**8)
            request = iterator.process.request
            # It warms up too. A call that is too slow for that is also too slow for its stack to be misread.
            waiting = 1 if gpus or call >= _TOO_SLOW_TO_REPEAT else request("waiting_share", number=block_size)
            sampled = _sample(iterator.process, block_size, seconds, waiting)
            recording = _Recording(sampled.timed, on_gpu=bool(gpus))
            with contextlib.suppress(BenchmarkError):  # The samples are of use alone.
                if call < _TOO_SLOW_TO_REPEAT:
                    number = 1 if own.block_size else calls_in(_COUNTED_SECONDS, _MOST_COUNTED_CALLS)
                    recording.calls = request("count_calls", number=number)
                if call < _TOO_SLOW_TO_REPEAT or gpus:
                    number = 1 if own.block_size else calls_in(_TRACED_SECONDS, _MOST_TRACED_CALLS)
                    recording.operators = request("operators_by_stack", number=number)
        if recording.calls:
            recording.samples = sampled.without_setup({(file, name) for file, _, name, _ in recording.calls})
        return recording

    def _seconds(self, side: int, recording: _Recording, call: float) -> dict[Stack, float]:
        """One call's time by stack. Operators take their part of the line that called them."""
        sampled: dict[Stack, float] = defaultdict(float)
        for frames, count in recording.samples.items():
            sampled[self._frames.stack(side, frames)] += call * count / recording.samples.total()
        operators: dict[Stack, dict[Frame, float]] = defaultdict(lambda: defaultdict(float))
        for one in recording.operators:
            operators[self._frames.stack(side, map(tuple, one["stack"]))][Frame(_operator(one))] += one["seconds"]
        # The processor only waits for a busy GPU, at whichever line comes to need a result.
        if recording.on_gpu and math.fsum(one["seconds"] for one in recording.operators) > call / 2:
            return {(*stack, frame): spent for stack, costs in operators.items() for frame, spent in costs.items()}
        for stack, costs in operators.items():
            if (traced := sum(costs.values())) and (part := min(traced, sampled.get(stack, 0))):
                sampled[stack] -= part
                sampled |= {(*stack, frame): part * spent / traced for frame, spent in costs.items()}
        return {stack: spent for stack, spent in sampled.items() if spent > 0}

    def _profile(
        self, side: int, recording: _Recording, seconds: Mapping[Stack, float], shown: set[tuple[str | None, str]]
    ) -> Profile:
        """It also has the calls of what only the other side's samples show."""
        calls: dict[Function, float] = defaultdict(float)
        for file, line, name, count in recording.calls:
            function = self._frames.frame(side, file, line, name).function
            if function.kind != "project" or not name.endswith(">"):  # A comprehension is no call of its function.
                calls[function] += count
        for one in recording.operators:
            calls[_operator(one)] += one["calls"]
        profile = Profile.of(py_spy.NAME, seconds, recording.samples.total())
        functions = dict.fromkeys([*profile.functions, *(function for function in calls if function.key in shown)])
        profile.functions = [one.model_copy(update={"calls": calls.get(one)}) for one in functions]
        return profile

    def _edits_in_reach(self, watch: Mapping[str, Any] | None, recording: _Recording) -> list[Function]:
        """Changed constants and changed functions that ran, the setup's first. If none did, threads may hide them."""
        if not watch:
            return []
        edited = [function for file in watch["watched"] for function in self._frames.edited_functions(HEAD, file)]
        in_calls = {self._frames.frame(HEAD, *one[:3]).function for one in recording.calls}
        in_setup = {self._frames.frame(HEAD, *frame).function for frame in watch["reached"]}
        reached = [function for function in edited if function in in_calls | in_setup or function.name == MODULE]
        return sorted(reached, key=in_calls.__contains__) or edited


def _operator(traced: Mapping[str, Any]) -> Function:
    return Function(name=traced["name"][:MAX_NAME], kind="operator")


def _sample(process: MeasuringProcess, block_size: int, seconds: float, waiting: float) -> LoopSamples:
    file, first, last = process.request("be_sampled", by=os.getpid())
    with py_spy.sampling(process.pid, stops=waiting < _MOST_WAITING) as stacks:
        deadline, blocks = time.monotonic() + seconds, 0
        try:
            while time.monotonic() < deadline:
                process.request("time_blocks", number=block_size, count=1)
                blocks += 1
        except BenchmarkError:  # A test may have prepared for only so many calls.
            if not blocks:
                raise
    sampled = LoopSamples.of(stacks, file, first, last)
    if not sampled.timed:
        raise BenchmarkError("no sample fell within its timed calls")
    return sampled
