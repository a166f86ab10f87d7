"""Tells a slope from a staircase. A fit of levels cuts a slope into steps that all go one way, none of them sharp."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.points import Cuts
from paceline.stats.steps.spans import DEGREES_OF_FREEDOM, Bools, Floats, Ints, loss

SHARP_STEP = 12.0  # A step that fits this much better than any slope through it is not tried as part of a drift.
MIN_SLOPE_GAIN = 6.0  # How much better than one step a slope must fit.
STEP_PENALTY = 3.0  # For each further step: its free place and size make a staircase fit better by chance.
MAX_POINT_GAIN = 2.0  # The most that one point can add for a slope, so that an outlier makes none.
MIN_SMALL_STEPS = 3  # Steps under the floor that make a drift when they go the same way.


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


def find_drifts(cuts: Cuts, variance_inflation: Floats) -> list[Drift]:
    """The runs of cuts in one direction that a slope explains as well as steps do."""
    variance_inflation = variance_inflation[cuts.series]
    slope_gain = _slope_gain(cuts) / variance_inflation
    onward = cuts.follows & (cuts.step * np.roll(cuts.step, 1) > 0)
    sloped = slope_gain > MIN_SLOPE_GAIN

    untried = list(_runs(onward, slope_gain > -SHARP_STEP))
    while untried:
        low, high = untried.pop()
        if high - low < 2:
            continue
        advantage = _advantage(cuts, _fit(cuts, low, high)) / variance_inflation[low] + STEP_PENALTY * (high - low - 1)
        curved = slope_gain[low:high].min() > 0 and slope_gain[low:high].sum() > MIN_SLOPE_GAIN
        if advantage > MIN_SLOPE_GAIN or curved:
            sloped[low:high] = True
        else:  # A true step may lie within or beside a slope.
            sharpest = low + int(slope_gain[low:high].argmin())
            untried += [(low, sharpest), (sharpest + 1, high)]

    points = cuts.points
    small = points.logarithmic[cuts.series] & (np.abs(cuts.step) < np.log1p(points.floor[cuts.series]))
    runs = _runs(onward, sloped | small)
    return [_fit(cuts, low, high) for low, high in runs if sloped[low:high].any() or high - low >= MIN_SMALL_STEPS]


def _runs(onward: Bools, member: Bools) -> Iterator[tuple[int, int]]:
    """The ranges of successive `member` cuts that go one way."""
    joined = onward & member & np.roll(member, 1)
    first, last = np.flatnonzero(member & ~joined), np.flatnonzero(member & ~np.roll(joined, -1))
    return zip(first.tolist(), (last + 1).tolist(), strict=True)


def _slope_gain(cuts: Cuts) -> Floats:
    """How much better than each step the best slope through it fits."""
    pairs, room = cuts.pairs, np.minimum(cuts.left, cuts.right)
    stepped, slope_gain = loss(cuts.errors, cuts.precision), np.full(len(room), -np.inf)
    weight = _weights(cuts.errors, cuts.precision)
    weight /= pairs.spread(pairs.sum(weight))
    values = cuts.values - pairs.spread(pairs.sum(weight * cuts.values))
    for share in (1, 0.4, 0.15, 0.05):
        reach = np.maximum(room * share, np.minimum(room, 3))
        shape = np.clip((cuts.offset + 0.5) / pairs.spread(reach), -1, 1)
        shape -= pairs.spread(pairs.sum(weight * shape))
        errors = values - shape * pairs.spread(pairs.sum(weight * shape * values) / pairs.sum(weight * shape**2))
        slope_gain = np.maximum(
            slope_gain, pairs.sum(np.minimum(stepped - loss(errors, cuts.precision), MAX_POINT_GAIN))
        )
    return slope_gain


def _advantage(cuts: Cuts, drift: Drift) -> float:
    """How much better a drift fits than the steps it replaces."""
    values, precision = cuts.all_values[drift.start : drift.end], cuts.all_precision[drift.start : drift.end]
    gains = loss(values - _staircase(cuts, drift.cuts), precision) - loss(values - drift.levels(), precision)
    return float(np.clip(gains, -2 * MAX_POINT_GAIN, 2 * MAX_POINT_GAIN).sum())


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
    climb = covariance / np.maximum(moment(weight, 2) - height**2, 1e-12)
    best = np.unravel_index(np.argmax(climb * covariance), climb.shape)
    last_old, first_new = int(previous[best[0], 0]), int(at[0, best[1]])
    before = mean - climb[best] * height[best]
    # A level that lasts is its own best estimate; the fit misses it where the slope is not straight.
    old, new = values[: last_old + 1], values[first_new:]
    before, after = np.median(old) if len(old) > 2 else before, np.median(new) if len(new) > 2 else before + climb[best]
    return Drift(slice(low, high), start, start + last_old, start + first_new, end, float(before), float(after))


def _staircase(cuts: Cuts, which: slice) -> Floats:
    lengths: Ints = np.append(cuts.left[which.start], cuts.right[which])
    return np.repeat(np.append(cuts.before[which.start], cuts.after[which]), lengths)


def _weights(errors: Floats, precision: Floats) -> Floats:
    return precision / (DEGREES_OF_FREEDOM + errors**2 * precision)
