"""Tells a slope from a staircase. A fit of levels cuts a slope into steps that all go one way, none of them sharp."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.cuts import Cuts
from paceline.stats.steps.spans import TAILS, Bools, Floats, Ints, misfit

SHARP = 12.0  # A step that fits this much better than any slope through it is not tried as part of a drift.
SLOPED = 6.0  # How much better than one step a slope must fit.
ALLOWANCE = 3.0  # For each further step: its free place and size make a staircase fit better by chance.
ONE_POINT = 2.0  # The most that one point can say for a slope, so that a spike beside a step makes none.
FEWEST_CREEPS = 3  # Steps under the floor that make a drift when they go the same way.


@dataclass(frozen=True)
class Drift:
    """Level, slope, level over the points `start:end`, on the scale of the values."""

    cuts: slice  # Those that it replaces.
    start: int
    previous: int  # The last point at the old level, and the first at the new.
    at: int
    end: int
    before: float
    after: float

    def levels(self) -> Floats:
        return np.interp(np.arange(self.start, self.end), [self.previous, self.at], [self.before, self.after])


def find_drifts(cuts: Cuts, persistence: Floats) -> list[Drift]:
    persistence = persistence[cuts.series]
    softness = _softness(cuts) / persistence
    onward = cuts.follows & (cuts.step * np.roll(cuts.step, 1) > 0)
    sloped = softness > SLOPED

    untried = list(_runs(onward, softness > -SHARP))
    while untried:
        low, high = untried.pop()
        if high - low < 2:
            continue
        advantage = _advantage(cuts, _fit(cuts, low, high)) / persistence[low] + ALLOWANCE * (high - low - 1)
        curved = softness[low:high].min() > 0 and softness[low:high].sum() > SLOPED
        if advantage > SLOPED or curved:
            sloped[low:high] = True
        else:  # A true step may lie within or beside a slope.
            sharpest = low + int(softness[low:high].argmin())
            untried += [(low, sharpest), (sharpest + 1, high)]

    points = cuts.points
    small = points.logarithmic[cuts.series] & (np.abs(cuts.step) < np.log1p(points.floor[cuts.series]))
    runs = _runs(onward, sloped | small)
    return [_fit(cuts, low, high) for low, high in runs if sloped[low:high].any() or high - low >= FEWEST_CREEPS]


def _runs(onward: Bools, member: Bools) -> Iterator[tuple[int, int]]:
    """The ranges of successive `member` cuts that go one way."""
    joined = onward & member & np.roll(member, 1)
    first, last = np.flatnonzero(member & ~joined), np.flatnonzero(member & ~np.roll(joined, -1))
    return zip(first.tolist(), (last + 1).tolist(), strict=True)


def _softness(cuts: Cuts) -> Floats:
    """How much better than each step the best slope through it fits."""
    pairs, room = cuts.pairs, np.minimum(cuts.left, cuts.right)
    stepped, softness = misfit(cuts.errors, cuts.precision), np.full(len(room), -np.inf)
    weight = _weights(cuts.errors, cuts.precision)
    weight /= pairs.spread(pairs.sum(weight))
    values = cuts.values - pairs.spread(pairs.sum(weight * cuts.values))
    for share in (1, 0.4, 0.15, 0.05):
        reach = np.maximum(room * share, np.minimum(room, 3))
        shape = np.clip((cuts.offset + 0.5) / pairs.spread(reach), -1, 1)
        shape -= pairs.spread(pairs.sum(weight * shape))
        errors = values - shape * pairs.spread(pairs.sum(weight * shape * values) / pairs.sum(weight * shape**2))
        softness = np.maximum(softness, pairs.sum(np.minimum(stepped - misfit(errors, cuts.precision), ONE_POINT)))
    return softness


def _advantage(cuts: Cuts, drift: Drift) -> float:
    """How much better a drift fits than the steps it replaces."""
    values, precision = cuts.all_values[drift.start : drift.end], cuts.all_precision[drift.start : drift.end]
    gains = misfit(values - _staircase(cuts, drift.cuts), precision) - misfit(values - drift.levels(), precision)
    return float(np.clip(gains, -2 * ONE_POINT, 2 * ONE_POINT).sum())


def _fit(cuts: Cuts, low: int, high: int) -> Drift:
    """The best drift that begins before cut `low` and ends after the last cut below `high`."""
    start, end = int(cuts.start[low]), int(cuts.end[high - 1])
    values = cuts.all_values[start:end]
    weight = _weights(values - _staircase(cuts, slice(low, high)), cuts.all_precision[start:end])
    weight /= weight.sum()
    mean, places = weight @ values, np.arange(end - start)
    previous, at = places[: cuts.left[low], None], places[None, -cuts.right[high - 1] :]

    def moment(terms: Floats, power: int) -> Floats:
        """The sum of terms × ramp ** power, for the ramp from 0 to 1 between every `previous` and `at`."""
        sums = [np.cumsum(terms * places**k) for k in range(power + 1)]
        flat, linear, *square = (total[at] - total[previous] for total in sums)
        rising = square[0] - 2 * previous * linear + previous**2 * flat if square else linear - previous * flat
        return np.asarray(rising / (at - previous) ** power + sums[0][-1] - sums[0][at])

    height, covariance = moment(weight, 1), moment(weight * (values - mean), 1)
    rise = covariance / np.maximum(moment(weight, 2) - height**2, 1e-12)
    best = np.unravel_index(np.argmax(rise * covariance), rise.shape)
    last_old, first_new = int(previous[best[0], 0]), int(at[0, best[1]])
    before = mean - rise[best] * height[best]
    # A level that lasts is its own best estimate; the fit misses it where the slope is not straight.
    old, new = values[: last_old + 1], values[first_new:]
    before, after = np.median(old) if len(old) > 2 else before, np.median(new) if len(new) > 2 else before + rise[best]
    return Drift(slice(low, high), start, start + last_old, start + first_new, end, float(before), float(after))


def _staircase(cuts: Cuts, which: slice) -> Floats:
    lengths: Ints = np.append(cuts.left[which.start], cuts.right[which])
    return np.repeat(np.append(cuts.before[which.start], cuts.after[which]), lengths)


def _weights(errors: Floats, precision: Floats) -> Floats:
    return precision / (TAILS + errors**2 * precision)
