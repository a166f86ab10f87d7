"""Runs a Timer's statement under an instrument that must not see its setup.

timeit compiles a Timer to `setup; for _ in iterations: stmt`. So an iterator of ours gets control after the setup,
between any two runs of the statement, and after the last.
"""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections.abc import Generator, Iterator
from typing import Any

from torch.utils.benchmark import Timer

from .cpp import is_cpp
from .skipping import NotApplicableError


def run_driven(timer: Timer, iterations: Iterator[None]) -> None:
    """Run the setup, then the statement once for each of `iterations`."""
    if is_cpp(timer):
        raise NotApplicableError("only time and instructions can be measured in a C++ Timer")
    compiled: Any = timer._timer
    compiled.inner(iterations, int)  # `int` stands in for the clock.


def run_within(timer: Timer, number: int, watch: contextlib.AbstractContextManager[object]) -> None:
    """Run the setup, then the statement `number` times inside `watch`, with garbage collection off as in timing."""

    def block() -> Generator[Iterator[None], None, None]:
        with watch:
            yield itertools.repeat(None, number)

    collecting = gc.isenabled()
    gc.disable()
    try:
        with contextlib.closing(block()) as blocks:
            run_driven(timer, itertools.chain.from_iterable(blocks))
    finally:
        if collecting:
            gc.enable()
