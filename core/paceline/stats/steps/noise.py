"""The noise about the levels: in each series, in each run, from one run to the next, and what series share.

Shared noise, such as the kind of host that a run landed on, is found by ridge regression of each series' deviations on
those of the others, its predictor series. Steps already found are not deviations, so they are neither taken out nor
passed on.
"""

from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import DEGREES_OF_FREEDOM, Floats, Ints

RUN_PRIOR = 3.0  # A run counts as ordinary until more series than this say otherwise.
AUTOCORRELATION_PRIOR = 120  # With this many points, a series' own autocorrelation weighs as much as its group's.

RIDGES = (0.03, 0.2, 1.5)  # For each row, on series of unit variance. Each series takes the one that predicts it best.
ROWS_PER_WAVE = 15  # Slow waves are fitted alongside, so that a step not yet found does not teach the regression.


@dataclass(frozen=True)
class NoiseModel:
    precision: Floats  # For each point: 1 / (its series' variance × its run's).
    variance: Floats  # For each series, in an ordinary run.
    run_variance: Floats  # For each row; 1 is ordinary.
    variance_inflation: Floats  # For each series: how many successive points are worth one independent one.


def measure_noise(points: Points, errors: Floats, *, by_run: bool) -> NoiseModel:
    """The noise model of these errors. With `by_run`, a run in which many series are off counts for less."""
    variance = series_variance(points, errors)
    run_variance = np.ones(points.measured.shape[1])
    if by_run:
        squares = errors**2 / points.each.spread(variance)
        series_in_run = points.measured.sum(axis=0)
        for _ in range(3):
            total = np.bincount(points.row, robust_squares(squares, run_variance[points.row]), len(run_variance))
            run_variance = (total + RUN_PRIOR) / (series_in_run + RUN_PRIOR)
        variance = series_variance(points, errors / np.sqrt(run_variance[points.row]))
    precision = 1 / (points.each.spread(variance) * run_variance[points.row])
    return NoiseModel(precision, variance, run_variance, _variance_inflation(points, errors * np.sqrt(precision)))


def series_variance(points: Points, errors: Floats) -> Floats:
    """The squared scale of each series' errors."""
    variance: Floats = np.maximum(points.each.rough_quantile(np.abs(errors), 0.75) ** 2, points.least_variance)
    squares = errors**2
    for _ in range(3):
        variance = np.maximum(
            points.each.mean(robust_squares(squares, points.each.spread(variance))), points.least_variance
        )
    return variance


def robust_squares(squares: Floats, variance: Floats | float) -> Floats:
    """Squared errors as Student's t counts them towards a variance: no outlier counts for much."""
    return squares * (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + squares / variance)


def _variance_inflation(points: Points, scores: Floats) -> Floats:
    """(1 + r) / (1 − r) for each series' lag-1 autocorrelation r, which is shrunk towards the group's median."""
    scores = np.clip(scores, -2.5, 2.5)
    scores -= points.each.spread(points.each.mean(scores))
    products = scores * np.roll(scores, 1)
    products[points.start] = 0
    own = points.each.mean(products) / (points.each.mean(scores**2) + 0.01)
    trust = points.count / (points.count + AUTOCORRELATION_PRIOR)
    correlation: Floats = np.clip(trust * own + (1 - trust) * np.median(own), 0, 0.6)
    return (1 + correlation) / (1 - correlation)


@dataclass(frozen=True)
class SharedNoise:
    """The regression of each series on the others."""

    predicted: Floats  # For each point.
    inverse: Floats  # Of the series' regularised correlation matrix.
    variance: Floats  # Of each series' deviations.

    def unexplained_without(self, absent: Ints) -> Floats:
        """The variance that each of the `absent` series gains when none of them may be a predictor."""
        among = self.inverse[np.ix_(absent, absent)]
        gained: Floats = (np.diag(np.linalg.inv(among)) - 1 / np.diag(among)) * self.variance[absent]
        return gained

    def partial_correlations(self, series: Ints) -> Floats:
        """The size of the partial correlation of each pair."""
        among = self.inverse[np.ix_(series, series)]
        scale = np.sqrt(np.diag(among))
        return np.abs(among / scale / scale[:, None])


def learn_shared_noise(points: Points, deviations: Floats, run_weight: Floats) -> SharedNoise:
    """The part of each of `deviations` that the other series predict, with the run itself left out of the fit."""
    variance = np.maximum(points.each.mean(deviations**2), points.least_variance)
    scale, root_weight = np.sqrt(variance)[:, None], np.sqrt(run_weight)
    whole = points.table(deviations) / scale * root_weight
    count, rows = whole.shape
    waves = np.cos(np.pi / rows * np.outer(np.arange(rows) + 0.5, np.arange(1 + rows // ROWS_PER_WAVE)))
    slow = np.linalg.qr(waves * root_weight[:, None]).Q
    fast = whole - whole @ slow @ slow.T
    free = np.maximum(1 - (slow**2).sum(axis=1), 1e-3)  # What the waves leave of each run's leverage.
    target = fast / free * points.measured

    correlation = fast @ fast.T / rows
    inverses = [np.linalg.inv(correlation + ridge * np.eye(count)) for ridge in RIDGES]
    best, least_error = np.zeros_like(whole), np.full(count, np.inf)
    for inverse in inverses:
        # One inverse gives every series' regression on the rest. Leverage then takes the predicted run out of that
        # regression, which could otherwise explain anything where series outnumber runs.
        diagonal = np.diag(inverse)[:, None]
        fast_miss, whole_miss = inverse @ fast / diagonal, inverse @ whole / diagonal
        fast_leverage, whole_leverage = (
            ((fast_miss * diagonal * table).sum(axis=0) - fast_miss * diagonal * miss) / rows
            for table, miss in ((fast, fast_miss), (whole, whole_miss))
        )
        left_out = fast_miss / np.maximum(free - fast_leverage, 1e-6)
        guess = (target - left_out) * points.measured
        # Ridge and gaps both shrink the guess; predictors that know nothing get a gain of zero.
        gain = np.clip((guess * target).sum(axis=1) / ((guess**2).sum(axis=1) + 1e-9), 0, 1.5)[:, None]
        error = np.abs((target - gain * guess) / root_weight).sum(axis=1)
        better = error < least_error
        best[better] = (gain * (whole - whole_miss - whole_leverage * left_out))[better]
        least_error[better] = error[better]
    return SharedNoise((best * scale / root_weight)[points.measured], inverses[1], variance)
