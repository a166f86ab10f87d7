"""How far points stray from their level: in each series, in each run, and from one run to the next."""

from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import TAILS, Floats

RUN_PRIOR = 3.0  # A run counts as ordinary until more series than this say otherwise.
PERSISTENCE_PRIOR = 120  # With this many points, a series' own autocorrelation weighs as much as its group's.


@dataclass(frozen=True)
class Noise:
    precision: Floats  # For each point: 1 / (its series' variance × its run's).
    variance: Floats  # For each series, in an ordinary run.
    run_variance: Floats  # For each row; 1 is ordinary.
    persistence: Floats  # For each series: how many successive points are worth one independent point.


def measure_noise(points: Points, errors: Floats, *, by_run: bool) -> Noise:
    """With `by_run`, a run in which many series stray counts for less."""
    variance = series_variance(points, errors)
    run_variance = np.ones(points.measured.shape[1])
    if by_run:
        squares = errors**2 / points.each.spread(variance)
        series_in_run = points.measured.sum(axis=0)
        for _ in range(3):
            total = np.bincount(points.row, tempered(squares, run_variance[points.row]), len(run_variance))
            run_variance = (total + RUN_PRIOR) / (series_in_run + RUN_PRIOR)
        variance = series_variance(points, errors / np.sqrt(run_variance[points.row]))
    precision = 1 / (points.each.spread(variance) * run_variance[points.row])
    return Noise(precision, variance, run_variance, _persistence(points, errors * np.sqrt(precision)))


def series_variance(points: Points, errors: Floats) -> Floats:
    """The squared scale of each series' errors."""
    variance: Floats = np.maximum(points.each.rough_quantile(np.abs(errors), 0.75) ** 2, points.least_variance)
    squares = errors**2
    for _ in range(3):
        variance = np.maximum(points.each.mean(tempered(squares, points.each.spread(variance))), points.least_variance)
    return variance


def tempered(squares: Floats, variance: Floats | float) -> Floats:
    """Squared errors as Student's t counts them towards a variance: no spike counts for much."""
    return squares * (TAILS + 1) / (TAILS + squares / variance)


def _persistence(points: Points, scores: Floats) -> Floats:
    scores = np.clip(scores, -2.5, 2.5)
    scores -= points.each.spread(points.each.mean(scores))
    products = scores * np.roll(scores, 1)
    products[points.start] = 0
    own = points.each.mean(products) / (points.each.mean(scores**2) + 0.01)
    trust = points.count / (points.count + PERSISTENCE_PRIOR)
    correlation: Floats = np.clip(trust * own + (1 - trust) * np.median(own), 0, 0.6)
    return (1 + correlation) / (1 - correlation)
