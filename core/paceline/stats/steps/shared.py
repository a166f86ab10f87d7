"""The noise that series share, such as the kind of host a run landed on.

Each series' deviation from its level is predicted from the deviations of the others, its witnesses, by ridge
regression. Steps already found are not deviations, so they are neither taken out nor passed on.
"""

from dataclasses import dataclass

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import Floats, Ints

RIDGES = (0.03, 0.2, 1.5)  # For each row, on series of unit variance. Each series takes the one that predicts it best.
ROWS_PER_WAVE = 15  # Slow waves are fitted alongside, so that a step not yet found does not teach the regression.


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
    scale, root_weight = np.sqrt(variance)[:, None], np.sqrt(run_weight)
    whole = points.table(deviations) / scale * root_weight
    count, rows = whole.shape
    waves = np.cos(np.pi / rows * np.outer(np.arange(rows) + 0.5, np.arange(1 + rows // ROWS_PER_WAVE)))
    slow = np.linalg.qr(waves * root_weight[:, None]).Q
    fast = whole - whole @ slow @ slow.T
    free = np.maximum(1 - (slow**2).sum(axis=1), 1e-3)  # What the waves leave of each run's own say in its fit.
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
        # Ridge and gaps both shrink the guess; witnesses that know nothing get a gain of zero.
        gain = np.clip((guess * target).sum(axis=1) / ((guess**2).sum(axis=1) + 1e-9), 0, 1.5)[:, None]
        error = np.abs((target - gain * guess) / root_weight).sum(axis=1)
        better = error < least_error
        best[better] = (gain * (whole - whole_miss - whole_leverage * left_out))[better]
        least_error[better] = error[better]
    return SharedNoise((best * scale / root_weight)[points.measured], inverses[1], variance)
