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
    weights: Floats  # The precision matrix is proportional to `I - runs.T @ weights`,
    diagonal: Floats  # and this is its diagonal.
    gains: Floats  # For each run, as a column: leaving it out adds this times the outer square of its weights.

    @classmethod
    def fit(cls, deviations: Floats, first_guess: Floats) -> Self:
        runs = deviations - first_guess
        scale = np.hypot(1.25 * gaps.mean(np.abs(runs)), LEAST_SCALE)
        runs = gaps.as_zeros(first_guess + np.minimum(np.maximum(runs, -SPIKE * scale), SPIKE * scale)) / scale
        length, width = runs.shape
        ridge = OWN_NOISE * length
        precise = runs.astype(np.float64)  # An inverse, and differences from 1, lose too many digits otherwise.
        if width < length:  # The same matrix either way; invert the smaller.
            weights = precise @ np.linalg.inv(precise.T @ precise + ridge * np.eye(width))
        else:
            weights = np.linalg.inv(precise @ precise.T + ridge * np.eye(length)) @ precise
        diagonal = 1 - np.einsum("rs,rs->s", precise, weights)
        gains = ridge / (1 - np.einsum("rs,rs->r", precise, weights)[:, None])
        return cls(scale, runs, *(array.astype(runs.dtype) for array in (weights, diagonal, gains)))

    def effects(self, deviations: Floats, *, fitted: bool = False) -> Floats:
        """Each value as the others of its run predict it.

        `fitted` says that these are the model's own runs. Each is then left out of the covariance that predicts it
        (the Sherman-Morrison formula), so that the errors are those that a new run would have.
        """
        diagonal = self.diagonal + self.gains * self.weights**2 if fitted else self.diagonal
        observed = deviations / self.scale
        predicted = common_shift(deviations) / self.scale
        for _ in range(ROUNDS):
            trusted = _without_outliers(observed - predicted)
            trusted += predicted
            likeness = trusted @ self.weights.T
            error = trusted - likeness @ self.runs
            if fitted:
                error += self.gains * likeness.diagonal()[:, None] * self.weights
            error /= diagonal
            predicted = np.subtract(trusted, error, out=trusted)
        return predicted * self.scale


def common_shift(deviations: Floats) -> Floats:
    """Each run's median, as a column."""
    return gaps.as_zeros(gaps.median(deviations, axis=1))[:, None]


def _without_outliers(errors: Floats) -> Floats:
    limit = OUTLIER * np.maximum(1, 1.48 * common_shift(np.abs(errors)))
    errors = gaps.as_zeros(errors)
    excess = np.square(errors / limit)
    kept: Floats = np.divide(errors, np.maximum(excess, 1, out=excess), out=excess)
    return kept
