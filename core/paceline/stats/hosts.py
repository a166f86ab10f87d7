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
_CACHED_CELLS = 200_000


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
        runs: Floats = deviations - first_guess
        scale = np.hypot(1.25 * gaps.mean(np.abs(runs)), LEAST_SCALE)
        np.minimum(np.maximum(runs, -SPIKE * scale, out=runs), SPIKE * scale, out=runs)
        runs += first_guess
        runs = gaps.as_zeros(np.divide(runs, scale, out=runs))
        length, width = runs.shape
        ridge = OWN_NOISE * length
        inverse: Floats
        if width < length:  # The same matrix either way; invert the smaller.
            inverse = np.linalg.inv(_precise(runs).T @ _precise(runs) + ridge * np.eye(width))
        else:
            products = (part @ part.T for part in (_precise(runs[:, at]) for at in _stretches(width, length)))
            inverse = np.linalg.inv(sum(products) + ridge * np.eye(length))
        weights, diagonal, leverage = np.empty_like(runs), np.empty_like(scale), np.zeros(length)
        for at in _stretches(width, length):
            part = _precise(runs[:, at])
            weights[:, at] = own = _precise(runs) @ inverse[:, at] if width < length else inverse @ part
            diagonal[at] = 1 - np.einsum("rs,rs->s", part, own)
            leverage += np.einsum("rs,rs->r", part, own)
        return cls(scale, runs, weights, diagonal, (ridge / (1 - leverage[:, None])).astype(runs.dtype))

    def effects(self, deviations: Floats, *, fitted: bool = False) -> Floats:
        """Each value as the others of its run predict it.

        `fitted` says that these are the model's own runs. Each is then left out of the covariance that predicts it
        (the Sherman-Morrison formula), so that the errors are those that a new run would have.
        """
        effects = np.empty_like(deviations)
        for rows in _stretches(*deviations.shape):
            effects[rows] = self._effects(deviations[rows], rows if fitted else None)
        return effects

    def _effects(self, deviations: Floats, own: slice | None) -> Floats:
        diagonal = self.diagonal + self.gains[own] * self.weights[own] ** 2 if own else self.diagonal
        observed = deviations / self.scale
        predicted = common_shift(deviations) / self.scale
        for _ in range(ROUNDS):
            trusted = _without_outliers(observed - predicted)
            trusted += predicted
            likeness = trusted @ self.weights.T
            error = trusted - likeness @ self.runs
            if own:
                error += self.gains[own] * likeness.diagonal(own.start)[:, None] * self.weights[own]
            error /= diagonal
            predicted = np.subtract(trusted, error, out=trusted)
        return predicted * self.scale


def common_shift(deviations: Floats) -> Floats:
    """Each run's median, as a column."""
    return gaps.as_zeros(gaps.median(deviations, axis=1))[:, None]


def _stretches(count: int, cells_each: int) -> list[slice]:
    """Rows or columns in parts that fit the processor's cache. That is faster, and needs far less memory."""
    step = max(1, _CACHED_CELLS // cells_each)
    return [slice(start, start + step) for start in range(0, count, step)]


def _precise(values: Floats) -> Floats:
    """An inverse, and differences from 1, lose too many digits otherwise."""
    return values.astype(np.float64)


def _without_outliers(errors: Floats) -> Floats:
    limit = OUTLIER * np.maximum(1, 1.48 * common_shift(np.abs(errors)))
    errors = gaps.as_zeros(errors)
    excess = np.square(errors / limit)
    kept: Floats = np.divide(errors, np.maximum(excess, 1, out=excess), out=excess)
    return kept
