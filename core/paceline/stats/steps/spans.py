"""Many stretches of one array, handled at once, so that no Python loop runs over series or segments."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

# Benchmark noise is taken for Student's t with these degrees of freedom: a spike costs little more than a stray point.
TAILS = 4.0
INEFFICIENCY = (TAILS + 3) / (TAILS + 1)  # A level of n such points has this × their squared scale / n as variance.


def misfit(errors: Floats, precision: Floats) -> Floats:
    """The negative log-likelihood of each error, up to a constant."""
    return (TAILS + 1) / 2 * np.log1p(errors * errors * precision / TAILS)


class Spans:
    """The non-empty ranges `start[i]:end[i]`, which may overlap, laid end to end.

    Methods take one value for each entry of `index`, and answer with one for each range.
    """

    def __init__(self, start: Ints, end: Ints) -> None:
        self.size: Ints = end - start
        self.first = np.cumsum(self.size) - self.size
        self.index = np.arange(self.size.sum()) + self.spread(start - self.first)

    def spread(self, each: NDArray[Scalar]) -> NDArray[Scalar]:
        """One value for each range, repeated for each of its entries."""
        return np.repeat(each, self.size)

    def sum(self, values: Floats | Bools) -> Floats:
        return np.add.reduceat(values, self.first, dtype=np.float64)

    def mean(self, values: Floats | Bools) -> Floats:
        return self.sum(values) / self.size

    def argmax(self, values: Floats) -> Ints:
        """Where in `values` each range first has its largest."""
        largest = np.flatnonzero(values == self.spread(np.maximum.reduceat(values, self.first)))
        return np.asarray(largest[np.searchsorted(largest, self.first)])

    def quantile(self, values: Floats, share: float) -> Floats:
        ranked, offset = self._ranked(values)
        place = self.first + share * (self.size - 1)
        below, above = ranked[np.floor(place).astype(int)], ranked[np.ceil(place).astype(int)]
        return np.asarray((np.tan(below - offset) + np.tan(above - offset)) / 2)

    def count_beyond(self, values: Floats, ranges: Ints, limit: Floats) -> Ints:
        """How many values of each of `ranges` lie further from zero than its `limit`, on the same side."""
        ranked, offset = self._ranked(values)
        below = np.searchsorted(ranked, offset[ranges] + np.arctan(limit)) - self.first[ranges]
        return np.asarray(np.where(limit < 0, below, self.size[ranges] - below))

    def centre(self, values: Floats, precision: Floats, start: Floats | None = None) -> Floats:
        """The level with the least misfit, sought from `start` or else from the median."""
        level = self.quantile(values, 0.5) if start is None else start
        for _ in range(3):
            weight = precision / (TAILS + (values - self.spread(level)) ** 2 * precision)
            level = self.sum(weight * values) / self.sum(weight)
        return level

    def _ranked(self, values: Floats) -> tuple[Floats, Floats]:
        # The arctangent keeps order and fits each range into a slot of its own, so one sort serves them all.
        offset = 4 * np.arange(len(self.size), dtype=np.float64)
        return np.sort(self.spread(offset) + np.arctan(values)), offset
