"""What the parent needs beside its sampler: a process that may be sampled, and each function's exact calls."""

from __future__ import annotations

import ctypes
import inspect
import sys
from types import CodeType

from .importing import standard_library_first
from .target import Target

_PR_SET_PTRACER = 0x59616D61
# Each time that one of these is resumed would count as a call.
_RESUMED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def allow_tracing_by(pid: int) -> None:
    """By that process and its children. Under Yama, as on Ubuntu, only our own ancestors may otherwise."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def count_calls(target: Target, number: int) -> list[tuple[str, int, str, float]]:
    """Each Python function's file, first line and name, and its calls in one call of the benchmark."""
    with standard_library_first():
        import cProfile

    counter = cProfile.Profile(builtins=False, subcalls=False)
    target.run_within(number, counter)
    return [
        (code.co_filename, code.co_firstlineno, getattr(code, "co_qualname", code.co_name), entry.callcount / number)
        for entry in counter.getstats()
        if isinstance(code := entry.code, CodeType) and not code.co_flags & _RESUMED
    ]
