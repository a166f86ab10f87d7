"""Keeps both processes of a pair on the same cores, so that both meet the same neighbours and the same clock."""

import contextlib
import os
import random
from collections.abc import Iterator, Sequence

import psutil


@contextlib.contextmanager
def pinned(pids: Sequence[int], cores: int) -> Iterator[None]:
    """Does nothing on a system without affinities, such as macOS."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = sorted(os.sched_getaffinity(0))
    chosen = random.sample(allowed, min(cores, len(allowed)))
    _move(pids, chosen)
    os.sched_setaffinity(0, chosen)  # This thread only runs between turns, and need not wait for another core.
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        _move(pids, allowed)


def any_core() -> int | None:
    return random.choice(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_setaffinity") else None


def _move(pids: Sequence[int], cores: Sequence[int]) -> None:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            for thread in psutil.Process(pid).threads():
                with contextlib.suppress(OSError):  # The thread has ended.
                    os.sched_setaffinity(thread.id, cores)
