"""Turns the cuts that held into changes: in raw units and rows, above the floor, with a confidence."""

import numpy as np
from scipy.special import expit

from paceline.stats.steps.change import Change
from paceline.stats.steps.cuts import Cuts
from paceline.stats.steps.drift import find_drifts
from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import Bools, Floats, Ints, Spans

CLOSE = 2  # A step's confidence includes that it lies within this many points of where it is reported.


def report(cuts: Cuts, spare: Floats, persistence: Floats, columns: Ints) -> list[Change]:
    """`columns` gives each series' column in the caller's table."""
    points = cuts.points
    rows = points.commits[points.row]
    before, after = _level(cuts, cuts.start, cuts.at), _level(cuts, cuts.at, cuts.end)
    is_step = _reaches_floor(points, cuts.series, before, after)
    real = expit(spare / 2)

    changes = []
    for drift in find_drifts(cuts, persistence):
        is_step[drift.cuts] = False
        ends, series = np.array([drift.previous, drift.at]), points.series[drift.at]
        old, new = points.in_units(np.array([drift.before, drift.after]), ends)
        if _reaches_floor(points, series, old, new):
            previous, at = rows[ends].tolist()
            confidence = float(1 - np.prod(1 - real[drift.cuts]))
            changes.append(Change(int(columns[series]), at, previous, float(old), float(new), confidence, "drift"))

    belief = cuts.pooled_belief()
    places = _apart(cuts, cuts.best_places(belief))
    placed = np.minimum(cuts.pairs.sum(belief * (np.abs(cuts.pairs.index - cuts.pairs.spread(places)) <= CLOSE)), 1)
    fields = columns[cuts.series], rows[places], rows[places - 1], before, after, real * placed
    for column, at, previous, old, new, confidence in zip(*(field[is_step].tolist() for field in fields), strict=True):
        changes.append(Change(column, at, previous, old, new, confidence, "step"))
    return changes


def _level(cuts: Cuts, start: Ints, end: Ints) -> Floats:
    """The median of each segment, in raw units."""
    segments = Spans(start, end)
    values = cuts.all_values[segments.index]
    median = segments.quantile(values, 0.5)
    nearest = segments.index[segments.argmax(-np.abs(values - segments.spread(median)))]
    return cuts.points.in_units(median, nearest)


def _reaches_floor(points: Points, series: Ints, before: Floats, after: Floats) -> Bools:
    """Measured against the smaller level, so that a time and its rate agree."""
    least = points.floor[series] * np.minimum(np.abs(before), np.abs(after))
    reaches: Bools = np.abs(after - before) > least * (1 - 1e-9)
    return reaches


def _apart(cuts: Cuts, places: Ints) -> Ints:
    """`places`, but for those that would leave a level too short or pass half the way to a neighbour."""
    shortest, shift = cuts.points.shortest, places - cuts.at
    return np.where((-2 * shift <= cuts.left - shortest) & (2 * shift <= cuts.right - shortest), places, cuts.at)
