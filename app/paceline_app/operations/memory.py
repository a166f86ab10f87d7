"""Keeping the process small after it has handled something large. Only glibc needs this, or offers it."""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Otherwise each thread has a heap of its own, which stays as large as the largest thing that it handled."""
    if _LIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    if _LIBC:
        _LIBC.malloc_trim(0)
