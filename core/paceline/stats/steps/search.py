"""The search for changes: fit levels, learn the noise that series share from what is left, and fit again."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from paceline.stats.steps.change import Change, report
from paceline.stats.steps.drift import find_drifts
from paceline.stats.steps.noise import learn_shared_noise, measure_noise, series_variance
from paceline.stats.steps.points import Cuts, Points, min_points
from paceline.stats.steps.significance import CutTests, evidence_threshold, mixture_changes
from paceline.stats.steps.spans import Bools, Floats, Ints, Ranking, Spans

MAX_GROUP = 200  # The most series searched together. It keeps the cost linear, and more add little.
ITERATIONS = 3
MIN_ROWS_FOR_SHARED_NOISE = 16
PROPOSAL_SHARE = 0.5  # The share of the needed evidence for which a cut is proposed.
OUTLIER_Z = 3.0  # A deviation this far beyond what the others predict is the series' own, and is not passed on.

WINDOWS = (4, 16, 1_000_000)  # Points compared on each side. The short ones see a step that was soon reverted.


def find_changes(values: Floats, *, exact: ArrayLike = False, floor: ArrayLike = 0.02) -> list[Change]:
    """The lasting steps and drifts in `values`, by column and then by row.

    `values` is commits by series, oldest first, in raw units, and NaN where a series has no result. Its series should
    come from one testbed. `exact` and `floor`, the smallest relative change to report, hold one entry for each
    series or one for all.
    """
    values = np.asarray(values, dtype=np.float64)
    exacts = np.broadcast_to(np.asarray(exact, dtype=bool), values.shape[1])
    floors = np.broadcast_to(np.asarray(floor, dtype=np.float64), values.shape[1])
    changes = []
    for columns in _groups(values, exacts, floors):
        changes += _search(Points(values[:, columns], floors[columns], bool(exacts[columns[0]])), columns)
    return sorted(changes, key=lambda change: (change.column, change.at))


def _groups(values: Floats, exact: Bools, floor: Floats) -> Iterator[Ints]:
    """The columns that can hold a change, grouped by their own traits, so that the order of columns does not count."""
    for kind in (False, True):
        candidates = np.flatnonzero(exact == kind)
        usable, traits = [], []
        for first in range(0, len(candidates) if len(values) else 0, MAX_GROUP):
            columns = candidates[first : first + MAX_GROUP]
            block = np.where(np.isfinite(values[:, columns]), values[:, columns], np.nan)
            long_enough = np.isfinite(block).sum(axis=0) >= 2 * min_points(kind)
            columns = columns[long_enough & (np.fmin.reduce(block) < np.fmax.reduce(block))]
            if len(columns):
                points = Points(values[:, columns], floor[columns], kind)
                usable.append(columns)
                traits.append([points.each.mean(np.abs(points.moves())), points.commits[points.row[points.start]]])
        if usable:
            ordered = np.concatenate(usable)[np.lexsort(np.concatenate(traits, axis=1))]
            yield from np.array_split(ordered, -(-len(ordered) // MAX_GROUP))


def _search(points: Points, columns: Ints) -> list[Change]:
    """The changes in one group of series."""
    tests, at, margin = _fit_alone(points)
    if not points.exact and len(columns) > 1 and len(points.commits) >= MIN_ROWS_FOR_SHARED_NOISE:
        for _ in range(ITERATIONS):
            tests, at, margin = _fit_together(tests, at)
    if not len(at):
        return []
    return report(
        Cuts(points, tests.values, tests.noise.precision, at), margin, tests.noise.variance_inflation, columns
    )


def _fit_alone(points: Points) -> tuple[CutTests, Ints, Floats]:
    """Finds the steps that stand out in the values as measured, as one that every series takes must."""
    precision = points.each.spread(2 / series_variance(points, points.moves()))
    at = propose_cuts(
        points, points.value, precision, np.zeros(0, np.intp), PROPOSAL_SHARE * evidence_threshold(points)
    )
    errors = points.value - points.levels(points.value, precision, at)
    noise = measure_noise(points, errors, by_run=False)
    tests = CutTests(points, points.value, Ranking(points.each, errors), noise, noise, shared=None)
    at, margin = tests.prune(at)
    if len(at) and (mixed := mixture_changes(Cuts(points, points.value, noise.precision, at))).any():
        at, margin = tests.prune(at[~mixed])
    return tests, at, margin


def _fit_together(last: CutTests, at: Ints) -> tuple[CutTests, Ints, Floats]:
    """Regresses out the noise that series share, given the `last` fit, and finds the steps in what is left."""
    points = last.points
    levels = points.levels(last.values, last.noise.precision, at)
    if len(at):  # Steps fitted to a slope leave a sawtooth, which would pass for noise that drifting series share.
        for drift in find_drifts(Cuts(points, last.values, last.noise.precision, at), last.noise.variance_inflation):
            levels[drift.start : drift.end] = drift.levels()
    deviations = points.value - levels
    measured_noise = measure_noise(points, deviations, by_run=False)
    if last.shared:
        limit, predicted = OUTLIER_Z / np.sqrt(last.noise.precision), last.shared.predicted
    else:
        limit, predicted = 5 * np.sqrt(points.each.spread(points.each.mean(deviations**2))), np.zeros(1)
    deviations = np.clip(deviations, np.minimum(predicted, 0) - limit, np.maximum(predicted, 0) + limit)
    shared = learn_shared_noise(points, deviations, 1 / np.maximum(last.noise.run_variance, 1))

    values = points.value - shared.predicted
    precision = measure_noise(points, values - points.levels(values, last.noise.precision, at), by_run=True).precision
    at = propose_cuts(points, values, precision, at, PROPOSAL_SHARE * evidence_threshold(points))
    errors = values - points.levels(values, precision, at)
    noise = measure_noise(points, errors, by_run=True)
    tests = CutTests(points, values, Ranking(points.each, errors), noise, measured_noise, shared)
    return tests, *tests.prune(at)


def propose_cuts(points: Points, values: Floats, precision: Floats, cuts: Ints, least_gain: Floats) -> Ints:
    """`cuts`, and every further cut of a binary segmentation that gains its series' `least_gain` in log-likelihood."""
    typical = points.each.mean(precision)
    weight = precision / points.each.spread(typical)
    weights = np.concatenate([[0], np.cumsum(weight)])
    sums = np.concatenate([[0], np.cumsum(weight * _winsorised(points, values, precision))])
    edges = points.edges(cuts)
    start, end = edges[:-1], edges[1:]
    while (roomy := end - start >= 2 * points.shortest).any():
        start, end = start[roomy], end[roomy]
        places = Spans(start + points.shortest, end - points.shortest + 1)
        at, first, last = places.index, places.spread(start), places.spread(end)
        weight_at, sum_at, gain = weights[at], sums[at], np.zeros(len(at))
        for reach in WINDOWS:
            low, high = np.maximum(first, at - reach), np.minimum(last, at + reach)
            left, right = weight_at - weights[low], weights[high] - weight_at
            step = (sums[high] - sum_at) / right - (sum_at - sums[low]) / left
            gain = np.maximum(gain, step**2 * left * right / (left + right) / 2)
        best = places.argmax(gain)
        series = points.series[start]
        worthy = gain[best] * typical[series] > least_gain[series]
        new = at[best[worthy]]
        cuts = np.concatenate([cuts, new])
        start, end = np.concatenate([start[worthy], new]), np.concatenate([new, end[worthy]])
    return np.sort(cuts)


def _winsorised(points: Points, values: Floats, precision: Floats) -> Floats:
    """Pulls each point towards a running median, which keeps the edges of every level that is long enough."""
    near = [values[index] for index in points.neighbours]
    low, high = np.minimum(near[0], near[1]), np.maximum(near[0], near[1])
    if len(near) == 4:  # The middle two of four.
        one, other = np.maximum(low, np.minimum(near[2], near[3])), np.minimum(high, np.maximum(near[2], near[3]))
        low, high = np.minimum(one, other), np.maximum(one, other)
    median: Floats = np.clip(values, low, high)
    limit = 2 / np.sqrt(precision)
    return median + np.clip(values - median, -limit, limit)
