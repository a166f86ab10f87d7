"""Tells a level from a streak of outliers. Odd runs come in a row, so a few points that agree prove little."""

import numpy as np

from paceline.stats.steps.points import Cuts
from paceline.stats.steps.spans import Bools, Ints, Spans

BRIEF_RATIO = 3  # A brief level is this many times shorter than what it is measured against.
MIN_ENDED = 4  # The points that a level needs once the series has left it again.
MIN_VISITED = 7  # And those that it needs where the series has outliers elsewhere
LIKE_SHARE = 0.5  # that go this share of the way to it.


def streaks(cuts: Cuts) -> Bools:
    """The cuts that only bound a streak: a few points at either end of a series, or beyond both neighbours."""
    found = np.zeros(len(cuts.at), bool)
    points = cuts.points
    cut, start, end = _brief_levels(cuts)
    if points.exact or not len(cut):
        return found
    height = np.where(start == cuts.at[cut], cuts.step[cut], -cuts.step[cut])
    series = cuts.series[cut]

    # Brief levels count as outliers here, or those of a series that keeps returning to one would hide each other.
    errors, brief = np.zeros(len(points.value)), Spans(start, end)
    errors[cuts.pairs.index] = cuts.errors
    errors[brief.index] += brief.spread(height)

    whole = Spans(points.start[series], points.end[series])
    elsewhere = (whole.index < whole.spread(start)) | (whole.index >= whole.spread(end))
    has_ended = end < points.end[series]
    goes_there = errors[whole.index] * whole.spread(np.sign(height)) > whole.spread(LIKE_SHARE * np.abs(height))
    is_visited = whole.sum(elsewhere & goes_there) > 0
    found[cut[is_visited | (has_ended & (end - start < MIN_ENDED))]] = True
    return found


def _brief_levels(cuts: Cuts) -> tuple[Ints, Ints, Ints]:
    """For each level that may be a streak: the cut to its nearer neighbour, its first point, and its end."""
    is_last, onward = ~np.roll(cuts.follows, -1), np.roll(cuts.step, -1)
    first = np.flatnonzero(~cuts.follows)
    later = np.flatnonzero(is_last | (cuts.step * onward < 0))
    nearer = later + (~is_last & (np.abs(onward) < np.abs(cuts.step)))[later]
    cut = np.concatenate([first, nearer])
    start, end = np.concatenate([cuts.start[first], cuts.at[later]]), np.concatenate([cuts.at[first], cuts.end[later]])
    length = end - start
    is_brief = (length < MIN_VISITED) & (length * BRIEF_RATIO < cuts.points.count[cuts.series[cut]] - length)
    return cut[is_brief], start[is_brief], end[is_brief]
