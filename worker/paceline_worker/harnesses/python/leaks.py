"""The instrument `leaks`. `child.leaks` has the method; this chooses how many calls it gets."""

import statistics
import time
from dataclasses import replace
from functools import partial
from typing import Any

from paceline.units import BYTES, format_value
from paceline_worker.harnesses.python.process import BenchmarkError, SkippedError
from paceline_worker.harnesses.python.readout import Instrument, Readout
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.tally import MetricSpec
from paceline_worker.profiling.sightings import Sighting

RETAINED_MEMORY = MetricSpec("retained_memory", BYTES, "lower", exact=True)

_WINDOWS = (4, 16, 64, 256, 1024, 4096, 16384)  # In calls.
_FIRST_SECONDS, _FIRST_MOST = 0.1, 256  # Of the window that looks for growth.
_LAST_SECONDS = 1.0  # Of the longest that follows it.
_TIMEOUT, _TIMEOUT_CALLS = 600.0, 500
_STEADY, _LEAST_STEADY = 0.01, 1000  # Below these bytes, the steps in which a list grows show in the value.
_SIDES = 2
_KINDS = {"python": "Python objects", "cpu": "tensors"}


def leak_finder(seconds: float) -> Instrument:
    return Instrument(RETAINED_MEMORY, _LeakFinder(seconds).read, is_costly=True)


class _LeakFinder:
    """Serves one benchmark in all processes. With equally many calls, a cache is equally full in each."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._is_paced = seconds, False
        self._readings = 0

    def read(self, sampler: Sampler) -> list[Readout]:
        self._readings += 1
        is_fixed = bool(size := sampler.benchmark.block_size)
        try:
            sampler.time(1)
            if size and not self._is_paced:  # Its setup comes before each call, and is in no timing.
                began = time.monotonic()
                sampler.time(1)
                self._seconds, self._is_paced = max(self._seconds, (time.monotonic() - began) / size), True
            leaks = sampler.process.request(
                "leaks",
                timeout=max(_TIMEOUT, _TIMEOUT_CALLS * self._seconds),
                least=min(self._window(_FIRST_SECONDS), _FIRST_MOST),
                most=self._window(_LAST_SECONDS),
                sets_up_each_call=is_fixed,
                with_stacks=self._readings <= _SIDES,  # Once for each is enough.
            )
        except BenchmarkError:
            if is_fixed and sampler.process.alive:
                raise SkippedError("it fails when it is called more often than the suite has fixed") from None
            raise
        return [_readout(leaks)]

    def _window(self, seconds: float) -> int:
        return max((size for size in _WINDOWS if size * self._seconds <= seconds), default=_WINDOWS[0])


def _readout(leaks: list[dict[str, Any]]) -> Readout:
    """It is exact only if every window kept as much as the others."""
    kept = sum(statistics.median(leak["growth"]) for leak in leaks)
    spread = sum(max(leak["growth"]) - min(leak["growth"]) for leak in leaks)
    is_steady = not kept or (kept >= _LEAST_STEADY and spread <= _STEADY * kept)
    sightings = [
        Sighting(list(map(tuple, one["stack"])), one["kind"], one["bytes"], partial(_describe, one["kind"]))
        for leak in leaks
        for one in leak["origins"]
        if one["bytes"] >= 1
    ]
    return Readout(replace(RETAINED_MEMORY, exact=is_steady), [round(float(f"{kept:.3g}"))], {}, sightings)


def _describe(kind: str, amount: float) -> str:
    return f"Keeps {format_value(round(amount), BYTES)} a call of {_KINDS.get(kind, f'tensors on {kind.upper()}')}"
