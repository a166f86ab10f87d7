"""Takes out of a block's time what the host gave to other programs. Waits that the benchmark chose stay in."""

from __future__ import annotations

import contextlib
import resource
import time
from collections.abc import Callable
from typing import NamedTuple

_WATCHED_SECONDS = 0.2  # Enough to hold a rare stall.


class _Usage(NamedTuple):
    running: float  # Seconds of this thread.
    helping: float  # Seconds of the process's other threads and its children, for which this one may have had to wait.
    queued: float  # Seconds for which it was ready to run, and was not let.
    waits: int
    preemptions: int

    @classmethod
    def now(cls) -> _Usage:
        thread, children = resource.getrusage(resource.RUSAGE_THREAD), resource.getrusage(resource.RUSAGE_CHILDREN)
        running, queued = time.thread_time(), 0.0
        helping = time.process_time() - running + children.ru_utime + children.ru_stime
        with contextlib.suppress(OSError), open("/proc/thread-self/schedstat", "rb", buffering=0) as stats:  # noqa: PTH123
            queued = int(stats.read(100).split()[1]) / 1e9
        return cls(running, helping, queued, thread.ru_nvcsw, thread.ru_nivcsw)


class OwnTime:
    """For a benchmark that is timed by the wall clock, on Linux."""

    is_possible = hasattr(resource, "RUSAGE_THREAD")

    def __init__(self, time_block: Callable[[int], float]) -> None:
        self._time_block = time_block
        self._untimed: float | None = None  # The least that a block has spent outside its clock, as on a setup.

    def time_block(self, number: int) -> float:
        before, began = _Usage.now(), time.perf_counter()
        seconds = self._time_block(number)
        wall, after = time.perf_counter() - began, _Usage.now()
        self._untimed = wall - seconds if self._untimed is None else min(self._untimed, wall - seconds)
        if after.waits > before.waits:
            lost = after.queued - before.queued
        elif after.preemptions > before.preemptions or after.queued:  # Then the kernel's accounts are exact.
            lost = wall - (after.running - before.running)
        else:
            return seconds
        lost -= after.helping - before.helping
        own = wall - lost - self._untimed
        return own if max(seconds - lost, 0) - 1e-12 <= own < seconds and own > 0 else seconds

    def waiting_share(self, number: int) -> float:
        """The part of a few blocks in which this thread chose to wait: for a clock, a disk or another thread."""
        before, began = _Usage.now(), time.perf_counter()
        while time.perf_counter() - began < _WATCHED_SECONDS:
            self._time_block(number)
        wall, after = time.perf_counter() - began, _Usage.now()
        own = wall - (after.queued - before.queued)
        return 1 - (after.running - before.running) / own if after.waits > before.waits and own > 0 else 0.0
