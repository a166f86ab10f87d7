"""Finds the memory that calls keep for good, and the lines that allocate it.

Memory that is kept must grow in each of three windows of calls. Growth may yet be a cache that is filling, so the
windows are then made longer, for as long as that can be afforded. All lengths are counts of calls: the same code gives
the same answer, however busy the host is.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
import sys
import time
import tracemalloc
from array import array
from collections import Counter
from collections.abc import Generator, Hashable, Iterator
from typing import Any, Protocol

from .bounded_caches import BoundedCaches
from .target import Target, loaded_torch

Stack = tuple[tuple[str, int, str], ...]  # Files, lines and functions, the outermost first.
Steps = Generator[None, None, Any]  # It yields for each call that it wants made.

_WINDOWS = 3
_SHORTEST, _FACTOR = 4, _WINDOWS + 1  # So a window has about as many calls as all before its three.
_LEAST_BYTES = 8  # For a call: one more pointer.
_MOST_BYTES = 2**29  # That a leak is left to take.
_MOST_SECONDS = 30.0  # Only for calls that are far slower than they were timed.
_MOST_TRACED_CALLS, _MOST_FRAMES = 256, 64


class Gauge(Protocol):
    """Counts one kind of memory, from when it is entered."""

    def __enter__(self) -> object: ...
    def __exit__(self, *_: object) -> None: ...

    def calls(self, number: int) -> Iterator[None]: ...

    def held(self) -> int: ...

    def blocks(self) -> Counter[tuple[str, Hashable, Stack]]:
        """The bytes by kind, by whatever else is cheaply known of a block, and by its stack."""

    def trace_stacks(self) -> None:
        """Forget what is held, and from now on keep whole stacks, which is slow."""


def find_leaks(
    target: Target, least: int, most: int, sets_up_each_call: bool, with_stacks: bool
) -> list[dict[str, Any]]:
    """For each gauge that finds one: its `growth` for a call in each window, and the `origins` of that.

    Windows have `least` calls, and up to `most` if they show growth.
    """
    gauges: list[Gauge] = [_PythonGauge()]
    if loaded_torch():
        from .tensor_gauge import TensorGauge

        gauges.insert(0, TensorGauge())  # One after the other, since each would count or slow the other's records.
    search = _Search(least, most, with_stacks)
    with contextlib.closing(search.steps(gauges)) as steps:
        if sets_up_each_call:
            for _ in steps:
                target.drive(itertools.repeat(None, 1))
        else:
            target.drive(steps)
    return search.leaks


class _Search:
    def __init__(self, least: int, most: int, with_stacks: bool) -> None:
        self._least, self._most, self._with_stacks = least, most, with_stacks
        self._caches = BoundedCaches()
        self.leaks: list[dict[str, Any]] = []

    def steps(self, gauges: list[Gauge]) -> Steps:
        for gauge in gauges:
            with gauge:
                yield from self._search(gauge)

    def _search(self, gauge: Gauge) -> Steps:
        size, deadline = _SHORTEST, time.monotonic() + _MOST_SECONDS
        yield from gauge.calls(size)
        while size < self._least and gauge.held() * _FACTOR**2 < _MOST_BYTES:
            yield from gauge.calls(size * _WINDOWS)
            size *= _FACTOR
        with _old_objects_frozen():
            if not (yield from self._growth(gauge, size, 1)):
                return
        while True:
            self._caches.look()
            if not (growth := (yield from self._growth(gauge, size, _WINDOWS))):
                return
            if self._caches.hold_those_in_use():
                continue
            if size >= self._most or sum(growth) * _FACTOR > _MOST_BYTES or time.monotonic() > deadline:
                self._least, self._most = min(self._least, size), size  # The next gauge is blind to this memory.
                origins = (yield from self._origins(gauge, size)) if self._with_stacks else []
                self.leaks.append({"growth": [grown / size for grown in growth], "origins": origins})
                return
            size *= _FACTOR

    def _growth(self, gauge: Gauge, size: int, windows: int) -> Steps:
        """The bytes that each window keeps; None as soon as one keeps nothing."""
        held = array("q", [0] * (windows + 1))  # A list of numbers would itself be growth.
        for window in range(len(held)):
            yield from gauge.calls(size if window else 0)
            self._settle()
            held[window] = gauge.held()
            if window and held[window] - held[window - 1] < _LEAST_BYTES * size:
                return None
        return [held[window + 1] - held[window] for window in range(windows)]

    def _origins(self, gauge: Gauge, size: int) -> Steps:
        """Traced calls tell the stacks. How much is kept is left to the gauge that has seen every call, since to a new
        one even a full cache seems to grow.
        """
        before = yield from self._blocks_after(gauge, 0)
        kept = (yield from self._blocks_after(gauge, size)) - before
        gauge.trace_stacks()
        before = yield from self._blocks_after(gauge, calls := min(size, _MOST_TRACED_CALLS))
        traced = (yield from self._blocks_after(gauge, calls)) - before or before  # A tracer may have given up.
        origins = []
        for (kind, tag, known), grown in kept.most_common(_MOST_FRAMES):
            stacks = {key[2]: part for key, part in traced.items() if key[:2] == (kind, tag) and key[2]} or {known: 1}
            each = grown / size / sum(stacks.values())
            origins += [{"kind": kind, "stack": stack, "bytes": part * each} for stack, part in stacks.items()]
        return origins

    def _blocks_after(self, gauge: Gauge, calls: int) -> Steps:
        yield from gauge.calls(calls)
        self._settle()
        return gauge.blocks()

    def _settle(self) -> None:
        self._caches.put_back()
        # The interpreter keeps the last few thousand names that were looked up.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        gc.collect()


@contextlib.contextmanager
def _old_objects_frozen() -> Iterator[None]:
    """Collecting among all of torch's objects is slow. Leaving them out can only make growth seem larger."""
    is_ours = not gc.get_freeze_count()
    if is_ours:
        gc.freeze()
    try:
        yield
    finally:
        if is_ours:
            gc.unfreeze()


class _PythonGauge:
    """Python's objects and NumPy's arrays."""

    def __enter__(self) -> None:
        tracemalloc.stop()  # It may have been on already.
        tracemalloc.start()

    def __exit__(self, *_: object) -> None:
        tracemalloc.stop()

    def calls(self, number: int) -> Iterator[None]:
        return itertools.repeat(None, number)

    def held(self) -> int:
        return tracemalloc.get_traced_memory()[0]

    def blocks(self) -> Counter[tuple[str, Hashable, Stack]]:
        found: Counter[tuple[str, Hashable, Stack]] = Counter()
        for group in tracemalloc.take_snapshot().statistics("traceback"):
            stack = tuple((frame.filename, frame.lineno, "") for frame in group.traceback)
            if stack[-1][0] not in (__file__, tracemalloc.__file__):
                found["python", stack[-1], stack] += group.size
        return found

    def trace_stacks(self) -> None:
        tracemalloc.stop()
        tracemalloc.start(_MOST_FRAMES)
