"""Keeping the process small: bounds for its caches, and returning memory after something large."""

import ctypes
import platform
from collections.abc import Callable
from typing import Any

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def give_back() -> None:
    """Return freed memory to the system. Only glibc keeps it otherwise."""
    if _LIBC:
        _LIBC.malloc_trim(0)


def size_within(room: int, size_of: Callable[[Any], int]) -> Callable[[Any], int]:
    """A `getsizeof` for a cache of size `room`, by which a larger value displaces all others and is kept.

    cachetools would drop such a value, and the costliest things to make would be made anew for every request.
    """
    return lambda value: min(size_of(value), room)
