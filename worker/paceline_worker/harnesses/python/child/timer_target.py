"""A `torch.utils.benchmark` Timer as something to measure."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.benchmark import Timer
from torch.utils.benchmark import timer as default_clock

from . import callgrind, cpp, cuda
from .errors import NotApplicableError
from .target import Target


class TimerTarget(Target):
    def __init__(self, timer: Timer, allocations_before: dict[int, int]) -> None:
        """`allocations_before` are the GPUs' counts from before the Timer was built."""
        self._timer, self._allocations_before = timer, allocations_before
        self._gpus: list[int] | None = None
        self.has_wall_clock = getattr(timer._timer, "timer", default_clock) in (default_clock, time.perf_counter)

    def prepare(self, builds: str) -> list[int]:
        """Its GPUs are those that hold one of its globals, or on which building it or running it once allocates."""
        if self._gpus is None:
            use_threads(self._timer._task_spec.num_threads)
            if cpp.needs_compiling(self._timer):
                cpp.load_or_compile(self._timer, Path(builds))
            self.time_block(1)  # Even with no GPU here, so that a statement which needs one is found out now.
            used = cuda.allocated_on_since(self._allocations_before) | cuda.holding(self._timer._globals.values())
            self._gpus = sorted(used)
            self._synchronise_clock(self._gpus)
        return self._gpus

    def time_block(self, number: int) -> float:
        # Timer's own methods would warm up and resize the thread pool around every block, and call no time at all 1 ns.
        return float(self._timer._timer.timeit(number))

    def drive(self, iterations: Iterator[None]) -> None:
        """timeit compiles a Timer to `setup; for _ in iterations: stmt`, and takes any iterator."""
        compiled = self._compiled_python()
        compiled.inner(iterations, int)  # `int` stands in for the clock.

    def timed_lines(self) -> tuple[str, int, int]:
        compiled = self._compiled_python()
        lines = compiled.src.splitlines()
        return compiled.inner.__code__.co_filename, lines.index("    for _i in _it:") + 1, len(lines)

    def run_within(self, number: int, watch: contextlib.AbstractContextManager[object]) -> None:
        if cpp.is_cpp(self._timer) and isinstance(watch, callgrind.Collecting):
            with watch:  # The setup is counted too, and goes with the overhead.
                self.time_block(number)
        else:
            super().run_within(number, watch)

    def _compiled_python(self) -> Any:
        if cpp.is_cpp(self._timer):
            raise NotApplicableError("only time and instructions can be measured in a C++ Timer")
        return self._timer._timer

    def _synchronise_clock(self, gpus: list[int]) -> None:
        """torch's default clock waits for the current device only, and a custom `timer` for none."""
        if not gpus or cpp.is_cpp(self._timer):
            return
        compiled: Any = self._timer._timer
        clock = compiled.timer

        def synchronised() -> Any:
            cuda.synchronise(gpus)
            return clock()

        compiled.timer = synchronised


def use_threads(count: int) -> None:
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
