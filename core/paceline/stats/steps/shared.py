"""The noise that series share, such as the kind of host a run landed on.

Each series' deviation from its level is predicted from the deviations of the others, its witnesses, by ridge
regression. Steps already found are not deviations, so they are neither taken out nor passed on.
"""

from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import Floats, Ints

RIDGES = (0.03, 0.2, 1.5)  # For each row, on series of unit variance. Each series takes the one that predicts it best.
NEIGHBOURHOOD = 21  # Rows. Regression learns from moves faster than this, which steps not yet found hardly affect.


@dataclass(frozen=True)
class SharedNoise:
    predicted: Floats  # For each point.
    inverse: Floats  # Of the series' regularised correlation matrix.
    variance: Floats  # Of each series' deviations.

    def unexplained_without(self, absent: Ints) -> Floats:
        """The variance that each of the `absent` series gains when none of them may be a witness."""
        among = self.inverse[np.ix_(absent, absent)]
        gained: Floats = (np.diag(np.linalg.inv(among)) - 1 / np.diag(among)) * self.variance[absent]
        return gained

    def reliance(self, series: Ints) -> Floats:
        """The size of the partial correlation of each pair."""
        among = self.inverse[np.ix_(series, series)]
        scale = np.sqrt(np.diag(among))
        return np.abs(among / scale / scale[:, None])


def learn_shared_noise(points: Points, deviations: Floats, run_weight: Floats) -> SharedNoise:
    variance = np.maximum(points.each.mean(deviations**2), points.least_variance)
    scale = np.sqrt(variance)[:, None]
    whole = points.table(deviations) / scale
    weight = points.measured * run_weight
    slow = points.measured * _moving_sum(whole * weight) / (_moving_sum(weight) + 1e-9)
    fast = whole - slow
    count, rows = whole.shape
    correlation = (fast * run_weight) @ fast.T / rows

    inverses = [np.linalg.inv(correlation + ridge * np.eye(count)) for ridge in RIDGES]
    best, least_error = np.zeros_like(whole), np.full(count, np.inf)
    for inverse in inverses:
        # One inverse gives every series' regression on the rest, and leverage leaves the predicted run out of it.
        diagonal = np.diag(inverse)[:, None]
        product = inverse @ fast
        leverage = ((product * fast).sum(axis=0) - product**2 / diagonal) * run_weight / rows
        guess = fast - product / diagonal / (1 - leverage)
        # Ridge and gaps both shrink the guess; witnesses that know nothing get a gain of zero.
        gain = np.clip((guess * fast * weight).sum(axis=1) / ((guess**2 * weight).sum(axis=1) + 1e-9), 0, 1.5)[:, None]
        error = (np.abs(fast - gain * guess) * points.measured).sum(axis=1)
        better = error < least_error
        best[better] = (gain * (guess + slow - inverse @ slow / diagonal))[better]
        least_error[better] = error[better]
    return SharedNoise((best * scale)[points.measured], inverses[1], variance)


def _moving_sum(table: Floats) -> Floats:
    sums = np.cumsum(np.pad(table, ((0, 0), (NEIGHBOURHOOD // 2 + 1, NEIGHBOURHOOD // 2))), axis=1)
    return sums[:, NEIGHBOURHOOD:] - sums[:, :-NEIGHBOURHOOD]
