"""Keeping the process small: bounds for its caches, and returning memory after something large."""

import ctypes
import platform
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from cachetools import RRCache, cached

Function = TypeVar("Function", bound=Callable[..., Any])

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


def kept(room: int, size_of: Callable[[Any], int], key: Callable[..., Hashable]) -> Callable[[Function], Function]:
    """A decorator that caches what a function gives for each stream, within `room`.

    It evicts at random. Requests go through the streams in order, so once those outgrew the room, evicting the least
    recently used would lose each just before it is needed.
    """
    cache = RRCache[Hashable, Any](room, getsizeof=size_within(room, size_of))

    def decorate(function: Function) -> Function:
        return cast(Function, cached(cache, key=key, lock=threading.Lock())(function))

    return decorate
