"""What a run's host did to each series, predicted from the other series of that run.

Everything here is a matrix of runs by series, holding costs less each series' level.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import gaps
from paceline.stats.gaps import Floats

FEWEST_SERIES = 4  # Among fewer, a changed series cannot be told from a changed host.
OWN_NOISE = 1.5  # The ridge: variance that a series shares with no other, in units of its scale.
SPIKE = 4.0  # Scales beyond which a value on trunk teaches nothing more about hosts.
OUTLIER = 2.0  # Scales beyond which a series has less and less say about its run's host.
ROUNDS = 3
LEAST_SCALE = 0.003


@dataclass(frozen=True)
class HostModel:
    """A Gaussian over series, with the covariance that trunk's runs show plus a ridge.

    It is held in terms of runs, not series (the Woodbury identity), so its cost is linear in the number of series.
    """

    scale: Floats
    runs: Floats  # Trunk's, in scales.
    weights: Floats  # The precision matrix is proportional to `I - runs.T @ weights`.

    @classmethod
    def fit(cls, deviations: Floats, first_guess: Floats) -> Self:
        rest = deviations - first_guess
        scale = np.hypot(1.25 * gaps.mean(np.abs(rest)), LEAST_SCALE)
        runs = np.nan_to_num(first_guess + np.clip(rest, -SPIKE * scale, SPIKE * scale)) / scale
        length, width = runs.shape
        if width < length:  # The same matrix either way; invert the smaller.
            weights = runs @ np.linalg.inv(runs.T @ runs + OWN_NOISE * length * np.eye(width))
        else:
            weights = np.linalg.inv(runs @ runs.T + OWN_NOISE * length * np.eye(length)) @ runs
        return cls(scale, runs, weights)

    def effects(self, deviations: Floats, *, fitted: bool = False) -> Floats:
        """Each value as the others of its run predict it.

        `fitted` says that these are the model's own runs. Each is then left out of the covariance that predicts it
        (the Sherman-Morrison formula), so that the errors are those that a new run would have.
        """
        diagonal = 1 - (self.runs * self.weights).sum(axis=0)
        if fitted:
            left_out = self.weights / (1 - (self.weights * self.runs).sum(axis=1, keepdims=True))
            left_out *= OWN_NOISE * len(self.runs)
            diagonal = diagonal + self.weights * left_out
        observed = deviations / self.scale
        predicted = common_shift(deviations) / self.scale
        for _ in range(ROUNDS):
            trusted = predicted + _without_outliers(observed - predicted)
            error = trusted - (trusted @ self.runs.T) @ self.weights
            if fitted:
                error += left_out * (self.weights * trusted).sum(axis=1, keepdims=True)
            predicted = trusted - error / diagonal
        return predicted * self.scale


def common_shift(deviations: Floats) -> Floats:
    """Each run's median, as a column."""
    return np.nan_to_num(gaps.median(deviations, axis=1))[:, None]


def _without_outliers(errors: Floats) -> Floats:
    limit = OUTLIER * np.maximum(1, 1.48 * common_shift(np.abs(errors)))
    errors = np.where(np.isnan(errors), 0, errors)
    kept: Floats = errors / np.maximum(1, (errors / limit) ** 2)
    return kept
