"""Bisection when every answer is noisy: a belief about where the step lies, updated by each paired measurement.

No measurement rules a commit out for good, so one that misleads costs a few more and not the result.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.stats.paired import MIN_DEVIATION, PairedTest

SURE = 0.99
_PROOF = 0.01  # The one-sided p-value that the culprit must reach against its own parent.
_CHANCE_OF_NO_STEP = 0.5  # Before any measurement.
_SIZES = np.geomspace(1 / 3, 3, 15)  # What the step may be here, as multiples of what trunk's history showed.
_SIZE_WEIGHTS = np.exp(-0.5 * (np.log(_SIZES) / 0.6) ** 2)
_COMMIT_SPREAD = 0.1  # As a share of the step: what other commits, and the luck of a build, add to a measurement.
_TAILS = 4  # Degrees of freedom.
_MOST_REPEATS = 4


class Probe(NamedTuple):
    """Two commits measured in turn. Commits count from 0, the last at the old level, to the first at the new."""

    base: int
    head: int
    rises: Sequence[float]  # For each pair, the log ratio, signed so that the step is positive.


class Step(NamedTuple):
    """What to measure next, or the conclusion: then the step lies after `base`, up to `head`."""

    state: Literal["measure", "found", "not-reproduced", "unsettled"]
    base: int
    head: int


def next_step(last: int, size: float, probes: Sequence[Probe], broken: Collection[int], may_measure: bool) -> Step:
    """`size` is the step as a rise. `broken` commits cannot be measured, so a culprit beside them stays a range."""
    if 0 in broken or last in broken:
        return Step("unsettled", 0, last)
    if not probes:
        return Step("measure" if may_measure else "unsettled", 0, last)
    usable = np.array([commit for commit in range(last + 1) if commit not in broken])
    chances = _chances(usable, size, probes)
    no_step, gaps = chances[0], chances[1:] / chances[1:].sum()
    if no_step > 1 - SURE:
        if no_step > SURE:
            return Step("not-reproduced", 0, last)
        again = may_measure and len(_direct(probes, 0, last)) < _MOST_REPEATS
        return Step("measure" if again else "unsettled", 0, last)
    likeliest = int(gaps.argmax())
    base, head = int(usable[likeliest]), int(usable[likeliest + 1])
    direct = _direct(probes, base, head)
    if gaps[likeliest] > SURE and _is_proven(direct):
        return Step("found", base, head)
    if not may_measure or len(direct) >= _MOST_REPEATS:
        low, high = np.searchsorted(gaps.cumsum(), [(1 - SURE) / 2, (1 + SURE) / 2])
        # One gap that is not proven means that the model of a single step does not hold, so nothing is narrowed.
        return Step("unsettled", int(usable[low]), int(usable[high + 1])) if low < high else Step("unsettled", 0, last)
    if gaps[likeliest] > 0.8:
        return Step("measure", base, head)
    return Step("measure", 0, _best_split(usable, gaps, probes, broken))


def _direct(probes: Sequence[Probe], base: int, head: int) -> list[Probe]:
    return [probe for probe in probes if (probe.base, probe.head) == (base, head)]


def _is_proven(probes: Sequence[Probe]) -> bool:
    rises = [rise for probe in probes for rise in probe.rises]
    return len(rises) > 1 and (test := PairedTest.of(rises)).effect > test.critical_effect(_PROOF)


def _chances(usable: NDArray[np.int_], size: float, probes: Sequence[Probe]) -> NDArray[np.float64]:
    """Of no step at all, then of a step in each gap between usable commits."""
    counts = np.array([len(probe.rises) for probe in probes])
    centres = np.array([np.median(probe.rises) for probe in probes])
    spreads = np.array([np.var(probe.rises, ddof=1) if len(probe.rises) > 1 else size**2 for probe in probes])
    # A few pairs can agree by luck, so each probe also takes on the spread of the others.
    variances = np.maximum((spreads + np.median(spreads)) / 2, MIN_DEVIATION**2) / counts
    sizes = size * _SIZES[:, None]
    scales = np.sqrt(variances + (_COMMIT_SPREAD * size) ** 2)

    def log_likelihood(expected: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.asarray(-(_TAILS + 1) / 2 * np.log1p(((centres - expected) / scales) ** 2 / _TAILS))

    crosses = np.array([(probe.base < usable[1:]) & (usable[1:] <= probe.head) for probe in probes])
    odds = np.exp(np.clip((log_likelihood(sizes) - log_likelihood(0.0)) @ crosses, -600, 600))
    of_gaps = _SIZE_WEIGHTS @ odds / _SIZE_WEIGHTS.sum() * np.diff(usable) / usable[-1]
    chances = np.concatenate([[_CHANCE_OF_NO_STEP], (1 - _CHANCE_OF_NO_STEP) * of_gaps])
    return np.asarray(chances / chances.sum())


def _best_split(
    usable: NDArray[np.int_], gaps: NDArray[np.float64], probes: Sequence[Probe], broken: Collection[int]
) -> int:
    """The commit that halves the belief best, unless it lies close to broken ones, which come in stretches."""
    candidates, before = usable[1:-1], gaps.cumsum()[:-1]
    worth = before * (1 - before)
    if broken:
        working = [commit for probe in probes for commit in (probe.base, probe.head)]
        to_broken, to_working = (np.abs(candidates[:, None] - list(each)).min(axis=1) for each in (broken, working))
        worth = worth * to_broken / (to_broken + to_working)
    return int(candidates[worth.argmax()])


def rise_between(before: float, after: float, step: tuple[float, float]) -> float:
    """From `before` to `after`, on the scale and in the direction of a step between two levels."""
    sign = math.copysign(1, step[1] - step[0])
    if min(before, after, *step) > 0:
        return sign * (math.log(after) - math.log(before))
    return sign * (after - before) / max(map(abs, step))
