"""The search for changes: fit levels, learn the noise that series share from what is left, and fit again."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from paceline.stats.steps.change import Change
from paceline.stats.steps.cuts import Cuts
from paceline.stats.steps.drift import find_drifts
from paceline.stats.steps.judge import Judge, needed_evidence
from paceline.stats.steps.mix import changes_of_mix
from paceline.stats.steps.noise import measure_noise, series_variance
from paceline.stats.steps.points import Points, fewest_points
from paceline.stats.steps.propose import propose_cuts
from paceline.stats.steps.report import report
from paceline.stats.steps.shared import learn_shared_noise
from paceline.stats.steps.spans import Bools, Floats, Ints, Ranking

GROUP = 200  # The most series searched together. It keeps the cost linear, and more witnesses add little.
ROUNDS = 3
ROWS_TO_SHARE = 16  # Fewer runs cannot show what series have in common.
PROPOSED = 0.5  # The share of the needed evidence for which a cut is proposed.
OWN_SPIKE = 3.0  # A witness's deviation this far beyond what the others predict is its own, and is not passed on.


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
        for first in range(0, len(candidates) if len(values) else 0, GROUP):
            columns = candidates[first : first + GROUP]
            block = np.where(np.isfinite(values[:, columns]), values[:, columns], np.nan)
            long_enough = np.isfinite(block).sum(axis=0) >= 2 * fewest_points(kind)
            columns = columns[long_enough & (np.fmin.reduce(block) < np.fmax.reduce(block))]
            if len(columns):
                points = Points(values[:, columns], floor[columns], kind)
                usable.append(columns)
                traits.append([points.each.mean(np.abs(points.moves())), points.commits[points.row[points.start]]])
        if usable:
            ordered = np.concatenate(usable)[np.lexsort(np.concatenate(traits, axis=1))]
            yield from np.array_split(ordered, -(-len(ordered) // GROUP))


def _search(points: Points, columns: Ints) -> list[Change]:
    judge, at, spare = _fit_alone(points)
    if not points.exact and len(columns) > 1 and len(points.commits) >= ROWS_TO_SHARE:
        for _ in range(ROUNDS):
            judge, at, spare = _fit_together(judge, at)
    if not len(at):
        return []
    return report(Cuts(points, judge.values, judge.noise.precision, at), spare, judge.noise.persistence, columns)


def _fit_alone(points: Points) -> tuple[Judge, Ints, Floats]:
    """Finds the steps that stand out in the values as measured, as one that every series takes must."""
    precision = points.each.spread(2 / series_variance(points, points.moves()))
    at = propose_cuts(points, points.value, precision, np.zeros(0, np.intp), PROPOSED * needed_evidence(points))
    errors = points.value - points.levels(points.value, precision, at)
    noise = measure_noise(points, errors, by_run=False)
    judge = Judge(points, points.value, Ranking(points.each, errors), noise, noise, shared=None)
    at, spare = judge.settle(at)
    if len(at) and (mixed := changes_of_mix(Cuts(points, points.value, noise.precision, at))).any():
        at, spare = judge.settle(at[~mixed])
    return judge, at, spare


def _fit_together(last: Judge, at: Ints) -> tuple[Judge, Ints, Floats]:
    points = last.points
    levels = points.levels(last.values, last.noise.precision, at)
    if len(at):  # Steps fitted to a slope leave a sawtooth, which would pass for noise that drifting series share.
        for drift in find_drifts(Cuts(points, last.values, last.noise.precision, at), last.noise.persistence):
            levels[drift.start : drift.end] = drift.levels()
    deviations = points.value - levels
    measured_noise = measure_noise(points, deviations, by_run=False)
    if last.shared:
        limit, predicted = OWN_SPIKE / np.sqrt(last.noise.precision), last.shared.predicted
    else:
        limit, predicted = 5 * np.sqrt(points.each.spread(points.each.mean(deviations**2))), np.zeros(1)
    deviations = np.clip(deviations, np.minimum(predicted, 0) - limit, np.maximum(predicted, 0) + limit)
    shared = learn_shared_noise(points, deviations, 1 / np.maximum(last.noise.run_variance, 1))

    values = points.value - shared.predicted
    precision = measure_noise(points, values - points.levels(values, last.noise.precision, at), by_run=True).precision
    at = propose_cuts(points, values, precision, at, PROPOSED * needed_evidence(points))
    errors = values - points.levels(values, precision, at)
    noise = measure_noise(points, errors, by_run=True)
    judge = Judge(points, values, Ranking(points.each, errors), noise, measured_noise, shared)
    return judge, *judge.settle(at)
