"""What the parent can ask about the current benchmark. Arguments and answers are plain JSON."""

from __future__ import annotations

import contextlib
import os
import resource
import time
import tracemalloc
from collections.abc import Iterator
from typing import Any

from . import call_counts, callgrind, cuda
from .errors import NotApplicableError
from .leaks import find_leaks
from .own_time import OwnTime
from .stress import StressRun
from .target import Target, loaded_torch

_WATCHED_SECONDS = 0.02  # Several of the scheduler's ticks, at which other threads' time is counted.
_MOST_WATCHED_BLOCKS = 40


class Readings:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._own_time = OwnTime(target.time_block)
        self._gpus: list[int] = []
        self._stress: StressRun | None = None

    def prepare(self, builds: str) -> list[str]:
        """Comes before any other request. Gives the UUIDs of the GPUs that the benchmark uses."""
        self._gpus = self._target.prepare(builds)
        return [cuda.uuid_of(gpu) for gpu in self._gpus]

    def time_blocks(self, number: int, count: int) -> list[float]:
        """Blocks back to back, so that all but the first find the caches warm."""
        return [self._target.time_block(number) for _ in range(count)]

    def time_own_blocks(self, number: int, count: int, core: int | None) -> list[float]:
        """The same, less the neighbours' share, and begun on `core`. A GPU works on while its thread waits."""
        if core is not None and core in (allowed := os.sched_getaffinity(0)):
            os.sched_setaffinity(0, [core])
            os.sched_setaffinity(0, allowed)  # The threads that it starts must not inherit that.
        if not (OwnTime.is_possible and self._target.has_wall_clock) or cuda.is_in_use():
            return self.time_blocks(number, count)
        return [self._own_time.time_block(number) for _ in range(count)]

    def cut_short(self) -> None:
        self._target.is_cut_short = True

    def runs_serially(self, number: int) -> bool:
        """Whether this thread does all the work of a few blocks, and waits for no other thread or process."""
        if not hasattr(resource, "RUSAGE_THREAD"):
            return False
        waits = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        own, everybodys = time.thread_time(), time.process_time()
        began = time.monotonic()
        for _ in range(_MOST_WATCHED_BLOCKS):
            self._target.time_block(number)
            if time.monotonic() - began > _WATCHED_SECONDS:
                break
        own, everybodys = time.thread_time() - own, time.process_time() - everybodys
        return everybodys < 1.1 * own and resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw == waits

    def event_seconds(self, number: int, flush: bool) -> list[float]:
        if len(self._gpus) != 1:
            raise NotApplicableError("CUDA events time a benchmark that uses exactly one GPU")
        return cuda.event_seconds(self._target, self._gpus[0], number, flush)

    def peak_memory(self) -> dict[str, int]:
        peaks = {}
        if loaded_torch():
            from .profiling import peak_tensor_bytes

            peaks["tensors"] = peak_tensor_bytes(self._target)
        peaks["python"] = _peak_python_bytes(self._target)
        if self._gpus and cuda.counts_memory():
            peaks["cuda"] = cuda.peak_bytes(self._target, self._gpus)
        return peaks

    def leaks(self, least: int, most: int, sets_up_each_call: bool, with_stacks: bool) -> list[dict[str, Any]]:
        return find_leaks(self._target, least, most, sets_up_each_call, with_stacks)

    def operators(self, number: int) -> dict[str, dict[str, float]]:
        if not loaded_torch():
            raise NotApplicableError("operators are torch's, and the suite does not import torch")
        from .profiling import operator_table

        return operator_table(self._target, number, bool(self._gpus))

    def be_sampled(self, by: int) -> tuple[str, int, int]:
        """Lets that process's children read our stacks, and tells which frame makes the timed calls."""
        call_counts.allow_tracing_by(by)
        return self._target.timed_lines()

    def waiting_share(self, number: int) -> float:
        return self._own_time.waiting_share(number) if OwnTime.is_possible else 0.0

    def count_calls(self, number: int) -> list[tuple[str, int, str, float]]:
        return call_counts.count_calls(self._target, number)

    def operators_by_stack(self, number: int) -> list[dict[str, Any]]:
        if not loaded_torch():
            return []
        from .operator_lines import operators_by_stack

        return operators_by_stack(self._target, number, bool(self._gpus))

    def start_instrumenting(self, vgdb: list[str]) -> None:
        callgrind.start_instrumenting(vgdb)

    def count_block(self, number: int) -> None:
        """Make Callgrind write one dump: `number` calls, and an overhead that is the same for none."""
        self._target.run_within(number, callgrind.Collecting())

    def start_stress(self, threads: int, seconds: int) -> None:
        self._stress = StressRun(self._target, threads, seconds, self._gpus)

    def stress_second(self, second: int) -> int:
        assert self._stress
        return self._stress.completed_in(second)

    def finish_stress(self, edges: list[float]) -> dict[str, Any]:
        assert self._stress
        return self._stress.finish(edges)


def _peak_python_bytes(target: Target) -> int:
    """The most that Python's objects and NumPy's arrays held during one call, above what they held before."""
    peaks = []

    @contextlib.contextmanager
    def tracing() -> Iterator[None]:
        tracemalloc.start()
        tracemalloc.clear_traces()  # It may have been on already.
        try:
            yield
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()

    target.run_within(1, tracing())
    return peaks[0]
