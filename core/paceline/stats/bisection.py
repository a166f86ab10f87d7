"""Probabilistic bisection: a posterior over where the step lies, updated by each noisy paired measurement.

No measurement rules a commit out for good, so one that misleads costs a few more and not the result.
"""

import math
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.stats.paired import MIN_DEVIATION, PairedTest

CONFIDENCE = 0.99  # The posterior probability at which the search ends.
_ALPHA = 0.01  # The one-sided p-value that the culprit must reach against its own parent.
_PRIOR_OF_NO_STEP = 0.5
_SIZES = np.geomspace(1 / 3, 3, 15)  # What the step may be here, as multiples of what trunk's history showed.
_SIZE_WEIGHTS = np.exp(-0.5 * (np.log(_SIZES) / 0.6) ** 2)
_COMMIT_DEVIATION = 0.1  # As a share of the step: what other commits, and the luck of a build, add to a measurement.
_DEGREES_OF_FREEDOM = 4  # Of the Student's t that a probe's error follows.
_MAX_REPEATS = 4


class Probe(NamedTuple):
    """Two commits measured in turn. Commits count from 0, the last at the old level, to the first at the new."""

    base: int
    head: int
    effects: Sequence[float]  # For each pair, the log ratio, signed so that the step is positive.


class Decision(NamedTuple):
    """What to measure next, or the conclusion: then the step lies after `base`, up to `head`."""

    state: Literal["measure", "found", "not-reproduced", "unsettled"]
    base: int
    head: int


def decide(last: int, size: float, probes: Sequence[Probe], broken: Collection[int], may_measure: bool) -> Decision:
    """The next probe or the conclusion, for a step of effect `size` somewhere in commits 0 to `last`.

    `broken` commits cannot be measured, so a culprit beside them stays a range.
    """
    if 0 in broken or last in broken:
        return Decision("unsettled", 0, last)
    if not probes:
        return Decision("measure" if may_measure else "unsettled", 0, last)
    usable = np.array([commit for commit in range(last + 1) if commit not in broken])
    posterior = _posterior(usable, size, probes)
    no_step, gaps = posterior[0], posterior[1:] / posterior[1:].sum()
    if no_step > 1 - CONFIDENCE:
        if no_step > CONFIDENCE:
            return Decision("not-reproduced", 0, last)
        again = may_measure and len(_direct(probes, 0, last)) < _MAX_REPEATS
        return Decision("measure" if again else "unsettled", 0, last)
    likeliest = int(gaps.argmax())
    base, head = int(usable[likeliest]), int(usable[likeliest + 1])
    direct = _direct(probes, base, head)
    if gaps[likeliest] > CONFIDENCE and _is_significant(direct):
        return Decision("found", base, head)
    if not may_measure or len(direct) >= _MAX_REPEATS:
        low, high = np.searchsorted(gaps.cumsum(), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        # One gap that is not significant means that the model of a single step does not hold, so nothing is narrowed.
        return (
            Decision("unsettled", int(usable[low]), int(usable[high + 1]))
            if low < high
            else Decision("unsettled", 0, last)
        )
    if gaps[likeliest] > 0.8:
        return Decision("measure", base, head)
    return Decision("measure", 0, _best_split(usable, gaps, probes, broken))


def confirms(size: float, effects: Sequence[float]) -> bool:
    """Whether a commit, measured against its parent, holds most of a step that no search was made for."""
    return _is_significant([Probe(0, 1, effects)]) and float(np.median(effects)) > size / 2


def _direct(probes: Sequence[Probe], base: int, head: int) -> list[Probe]:
    return [probe for probe in probes if (probe.base, probe.head) == (base, head)]


def _is_significant(probes: Sequence[Probe]) -> bool:
    effects = [effect for probe in probes for effect in probe.effects]
    if len(effects) < 2:
        return False
    test = PairedTest.of(effects)
    return test.effect > test.critical_effect(_ALPHA)


def _posterior(usable: NDArray[np.int_], size: float, probes: Sequence[Probe]) -> NDArray[np.float64]:
    """The probability of no step at all, then of a step in each gap between usable commits."""
    counts = np.array([len(probe.effects) for probe in probes])
    centres = np.array([np.median(probe.effects) for probe in probes])
    spreads = np.array([np.var(probe.effects, ddof=1) if len(probe.effects) > 1 else size**2 for probe in probes])
    # A few pairs can agree by luck, so each probe also takes on the spread of the others.
    variances = np.maximum((spreads + np.median(spreads)) / 2, MIN_DEVIATION**2) / counts
    sizes = size * _SIZES[:, None]
    scales = np.sqrt(variances + (_COMMIT_DEVIATION * size) ** 2)

    def log_likelihood(expected: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.asarray(
            -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(((centres - expected) / scales) ** 2 / _DEGREES_OF_FREEDOM)
        )

    crosses = np.array([(probe.base < usable[1:]) & (usable[1:] <= probe.head) for probe in probes])
    odds = np.exp(np.clip((log_likelihood(sizes) - log_likelihood(0.0)) @ crosses, -600, 600))
    of_gaps = _SIZE_WEIGHTS @ odds / _SIZE_WEIGHTS.sum() * np.diff(usable) / usable[-1]
    posterior = np.concatenate([[_PRIOR_OF_NO_STEP], (1 - _PRIOR_OF_NO_STEP) * of_gaps])
    return np.asarray(posterior / posterior.sum())


def _best_split(
    usable: NDArray[np.int_], gaps: NDArray[np.float64], probes: Sequence[Probe], broken: Collection[int]
) -> int:
    """The commit that halves the posterior best, unless it lies close to broken ones, which come in stretches."""
    candidates, before = usable[1:-1], gaps.cumsum()[:-1]
    worth = before * (1 - before)
    if broken:
        working = [commit for probe in probes for commit in (probe.base, probe.head)]
        to_broken, to_working = (np.abs(candidates[:, None] - list(each)).min(axis=1) for each in (broken, working))
        worth = worth * to_broken / (to_broken + to_working)
    return int(candidates[worth.argmax()])


def effect_between(before: float, after: float, step: tuple[float, float]) -> float:
    """The effect from `before` to `after`, on the scale and in the direction of a step between two levels."""
    sign = math.copysign(1, step[1] - step[0])
    if min(before, after, *step) > 0:
        return sign * (math.log(after) - math.log(before))
    return sign * (after - before) / max(map(abs, step))
