"""Keeping the process small after it has handled something large. Only glibc needs this, or offers it."""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SPARE_BYTES = 24 * 2**20


def share_one_heap() -> None:
    """Otherwise each thread has a heap of its own, which stays as large as the largest thing that it handled."""
    if _LIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def keep_room_for_arrays() -> None:
    """Otherwise each array's pages go back to the system and are faulted in again: a quarter of an analysis's time."""
    if _LIBC:
        _LIBC.mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _SPARE_BYTES)


def give_back() -> None:
    if _LIBC:
        _LIBC.malloc_trim(0)


def size_within(room: int, size_of: Callable[[Any], int]) -> Callable[[Any], int]:
    """A `getsizeof` for a cache of size `room`, by which a larger value displaces all others and is kept.

    cachetools would drop such a value, and the costliest things to make would be made anew for every request.
    """
    return lambda value: min(size_of(value), room)
