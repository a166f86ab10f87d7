"""A plain function as something to measure, which is what pytest and asv suites give."""

from __future__ import annotations

import contextlib
import dis
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import cuda
from .target import Target, collection_paused, loaded_torch


class CallTarget(Target):
    """Times `function(*args, **kwargs)`. If the suite uses torch on a GPU, the clock waits for that."""

    def __init__(self, function: Callable[..., Any], clock: Callable[[], float] | None, collects_garbage: bool) -> None:
        self.function = function
        self.args: tuple[Any, ...] = ()
        self.kwargs: dict[str, Any] = {}
        self._clock = clock or time.perf_counter
        self.has_wall_clock = self._clock is time.perf_counter
        self._collects_garbage = collects_garbage
        self._allocations_before = cuda.allocation_counts()
        self._gpus: list[int] | None = None  # Known once CUDA is in use.

    def prepare(self, builds: str) -> list[int]:
        self._find_gpus()
        return self._gpus or []

    def time_block(self, number: int) -> float:
        return self.time_calls(number)[0]

    def time_calls(self, number: int) -> tuple[float, Any]:
        """The seconds that `number` calls take, and what the call returned if there is only one."""
        function, args, kwargs = self.function, self.args, self.kwargs
        torch = loaded_torch()
        now = self._synchronised_clock if torch and (torch.version.cuda or torch.version.hip) else self._clock
        with contextlib.nullcontext() if self._collects_garbage else collection_paused():
            if number == 1:
                start = now()
                result = function(*args, **kwargs)
                return now() - start, result
            calls = itertools.repeat(None, number)
            start = now()
            for _ in calls:
                function(*args, **kwargs)
            return now() - start, None

    def drive(self, iterations: Iterator[None]) -> None:
        function, args, kwargs = self.function, self.args, self.kwargs
        for _ in iterations:
            function(*args, **kwargs)

    def timed_lines(self) -> tuple[str, int, int]:
        code = CallTarget.time_calls.__code__
        return code.co_filename, code.co_firstlineno, max(line or 0 for _, line in dis.findlinestarts(code))

    def _synchronised_clock(self) -> float:
        self._find_gpus()
        cuda.synchronise(self._gpus or ())
        return self._clock()

    def _find_gpus(self) -> None:
        """A function hides its tensors, so every GPU that holds any counts, and any on which it has allocated."""
        if self._gpus is None and cuda.is_in_use():
            self._gpus = sorted(cuda.holding_memory() | cuda.allocated_on_since(self._allocations_before))
