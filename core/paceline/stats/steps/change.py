"""What the search reports: the significant cuts as changes, in raw units, above the floor and with a confidence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from paceline.stats.steps.drift import find_drifts
from paceline.stats.steps.points import Cuts
from paceline.stats.steps.spans import Bools, Floats, Ints, Spans

PLACE_TOLERANCE = 2  # A step's confidence includes that it lies within this many points of where it is reported.


@dataclass(frozen=True)
class Change:
    """A lasting move of one series. A drift crept from row `previous` to row `at`."""

    column: int
    at: int  # The row of the first point at the new level.
    previous: int  # The last measured row at the old level.
    before: float  # Levels, in the series' own units.
    after: float
    confidence: float  # From 0 to 1.
    kind: Literal["step", "drift"]

    @property
    def change(self) -> float | None:
        """after / before − 1; None from zero."""
        return self.after / self.before - 1 if self.before else None


def report(cuts: Cuts, margin: Floats, variance_inflation: Floats, columns: Ints) -> list[Change]:
    """The steps and drifts at these cuts. `columns` gives each series' column in the caller's table."""
    points = cuts.points
    rows = points.commits[points.row]
    before, after = _level(cuts, cuts.start, cuts.at), _level(cuts, cuts.at, cuts.end)
    is_step = reaches_floor(points.floor[cuts.series], before, after)
    real = expit(margin / 2)

    changes = []
    for drift in find_drifts(cuts, variance_inflation):
        is_step[drift.cuts] = False
        ends, series = np.array([drift.previous, drift.at]), points.series[drift.at]
        old, new = points.in_units(np.array([drift.before, drift.after]), ends)
        if reaches_floor(points.floor[series], old, new):
            previous, at = rows[ends].tolist()
            confidence = float(1 - np.prod(1 - real[drift.cuts]))
            changes.append(Change(int(columns[series]), at, previous, float(old), float(new), confidence, "drift"))

    posterior = cuts.pooled_posterior()
    places = _apart(cuts, cuts.best_places(posterior))
    placed = np.minimum(
        cuts.pairs.sum(posterior * (np.abs(cuts.pairs.index - cuts.pairs.spread(places)) <= PLACE_TOLERANCE)), 1
    )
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


def reaches_floor(floor: Floats | float, before: Floats | float, after: Floats | float) -> Bools:
    """Whether each change exceeds the floor, measured against the smaller level so that a time and its rate agree."""
    least = floor * np.minimum(np.abs(before), np.abs(after))
    reaches: Bools = np.abs(after - before) > least * (1 - 1e-9)
    return reaches


def _apart(cuts: Cuts, places: Ints) -> Ints:
    """`places`, but for those that would leave a level too short or pass half the way to a neighbour."""
    shortest, shift = cuts.points.shortest, places - cuts.at
    return np.where((-2 * shift <= cuts.left - shortest) & (2 * shift <= cuts.right - shortest), places, cuts.at)
