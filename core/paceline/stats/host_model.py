"""The effect of a run's host on each series, predicted from the run's other series by ridge regression.

Everything here is a matrix of runs by series, holding costs less each series' level.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import nanstats
from paceline.stats.nanstats import MAD_TO_DEVIATION, Floats

MIN_SERIES = 4  # Among fewer, a changed series cannot be told from a changed host.
RIDGE = 1.5  # The variance that a series shares with no other, in units of its scale.
WINSOR_LIMIT = 4.0  # In scales. Trunk's values are winsorised here before the model is fitted.
OUTLIER_LIMIT = 2.0  # In scales. Beyond it, a series has less and less weight as a predictor.
ITERATIONS = 3
MIN_SCALE = 0.003
SCALE_LIMIT = 6.0  # A value counts towards its series' scale for at most this many times the median one.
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
        """The model of trunk's `deviations`. Outliers are measured from `first_guess` at the hosts' effects."""
        runs: Floats = deviations - first_guess
        sizes = np.abs(runs)
        np.minimum(sizes, SCALE_LIMIT * (nanstats.median(sizes) + MIN_SCALE), out=sizes)
        scale = np.hypot(1.25 * nanstats.mean(sizes), MIN_SCALE)
        del sizes
        np.minimum(np.maximum(runs, -WINSOR_LIMIT * scale, out=runs), WINSOR_LIMIT * scale, out=runs)
        runs += first_guess
        runs = nanstats.as_zeros(np.divide(runs, scale, out=runs))
        length, width = runs.shape
        ridge = RIDGE * length
        inverse: Floats
        if width < length:  # The same matrix either way; invert the smaller.
            inverse = np.linalg.inv(_precise(runs).T @ _precise(runs) + ridge * np.eye(width))
        else:
            products = (part @ part.T for part in (_precise(runs[:, at]) for at in _cache_sized(width, length)))
            inverse = np.linalg.inv(sum(products) + ridge * np.eye(length))
        weights, diagonal, leverage = np.empty_like(runs), np.empty_like(scale), np.zeros(length)
        for at in _cache_sized(width, length):
            part = _precise(runs[:, at])
            weights[:, at] = own = _precise(runs) @ inverse[:, at] if width < length else inverse @ part
            diagonal[at] = 1 - np.einsum("rs,rs->s", part, own)
            leverage += np.einsum("rs,rs->r", part, own)
        return cls(scale, runs, weights, diagonal, (ridge / (1 - leverage[:, None])).astype(runs.dtype))

    def predict(self, deviations: Floats, *, fitted: bool = False) -> Floats:
        """The host's effect on each value, as the other series of its run predict it.

        `fitted` says that these are the model's own runs. Each is then left out of the covariance that predicts it
        (the Sherman-Morrison formula), so that the errors are those that a new run would have.
        """
        effects = np.empty_like(deviations)
        for rows in _cache_sized(*deviations.shape):
            effects[rows] = self._predict(deviations[rows], rows if fitted else None)
        return effects

    def _predict(self, deviations: Floats, own: slice | None) -> Floats:
        diagonal = self.diagonal + self.gains[own] * self.weights[own] ** 2 if own else self.diagonal
        observed = deviations / self.scale
        predicted = common_shift(deviations) / self.scale
        for _ in range(ITERATIONS):
            cleaned = _downweighted(observed - predicted)
            cleaned += predicted
            similarity = cleaned @ self.weights.T
            error = cleaned - similarity @ self.runs
            if own:
                error += self.gains[own] * similarity.diagonal(own.start)[:, None] * self.weights[own]
            error /= diagonal
            predicted = np.subtract(cleaned, error, out=cleaned)
        return predicted * self.scale


def common_shift(deviations: Floats) -> Floats:
    """Each run's median, as a column."""
    return nanstats.as_zeros(nanstats.median(deviations, axis=1))[:, None]


def _cache_sized(count: int, cells_each: int) -> list[slice]:
    """Rows or columns in parts that fit the processor's cache. That is faster, and needs far less memory."""
    step = max(1, _CACHED_CELLS // cells_each)
    return [slice(start, start + step) for start in range(0, count, step)]


def _precise(values: Floats) -> Floats:
    """`values` in double precision. An inverse, and differences from 1, lose too many digits otherwise."""
    return values.astype(np.float64)


def _downweighted(errors: Floats) -> Floats:
    """`errors` with outliers pulled towards zero, the more the further out they lie: a redescending M-estimator."""
    limit = OUTLIER_LIMIT * np.maximum(1, MAD_TO_DEVIATION * common_shift(np.abs(errors)))
    errors = nanstats.as_zeros(errors)
    excess = np.square(errors / limit)
    kept: Floats = np.divide(errors, np.maximum(excess, 1, out=excess), out=excess)
    return kept
