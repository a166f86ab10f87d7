"""Many stretches of one array, handled at once, so that no Python loop runs over series or segments."""

from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)

# Of the Student's t that benchmark noise is taken for, under which an outlier has little influence.
DEGREES_OF_FREEDOM = 4.0
# A level fitted to n such points has this × their squared scale / n as its variance.
INEFFICIENCY = (DEGREES_OF_FREEDOM + 3) / (DEGREES_OF_FREEDOM + 1)
SAMPLES = 33  # For a rough quantile.


def loss(errors: Floats, precision: Floats) -> Floats:
    """The negative log-likelihood of each error, up to a constant."""
    return (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(errors * errors * precision / DEGREES_OF_FREEDOM)


class Spans:
    """The non-empty ranges `start[i]:end[i]`, which may overlap, laid end to end.

    Methods take one value for each entry of `index`, and answer with one for each range.
    """

    def __init__(self, start: Ints, end: Ints) -> None:
        self.size: Ints = end - start
        self.first = np.cumsum(self.size) - self.size
        self.start = start

    @cached_property
    def index(self) -> Ints:
        return np.asarray(np.arange(self.size.sum()) + self.spread(self.start - self.first))

    def spread(self, each: NDArray[Scalar]) -> NDArray[Scalar]:
        """One value for each range, repeated for each of its entries."""
        return each.repeat(self.size)

    def sum(self, values: Floats | Bools) -> Floats:
        return np.add.reduceat(values, self.first, dtype=np.float64)

    def mean(self, values: Floats | Bools) -> Floats:
        return self.sum(values) / self.size

    def argmax(self, values: Floats) -> Ints:
        """Where in `values` each range first has its largest."""
        largest = np.flatnonzero(values == self.spread(np.maximum.reduceat(values, self.first)))
        return np.asarray(largest[np.searchsorted(largest, self.first)])

    def rough_quantile(self, values: Floats, share: float) -> Floats:
        """A quantile of evenly spaced samples: a start for an iteration, at a fraction of the cost of sorting."""
        places = self.first[:, None] + (self.size[:, None] * ((np.arange(SAMPLES) + 0.5) / SAMPLES)).astype(int)
        return np.asarray(np.sort(values[places], axis=1)[:, round(share * (SAMPLES - 1))])

    def quantile(self, values: Floats, share: float) -> Floats:
        ranking = Ranking(self, values)
        place = self.first + share * (self.size - 1)
        below, above = ranking.keys[np.floor(place).astype(int)], ranking.keys[np.ceil(place).astype(int)]
        return np.asarray((np.tan(below - ranking.slots) + np.tan(above - ranking.slots)) / 2)

    def centre(self, values: Floats, precision: Floats, start: Floats | None = None) -> Floats:
        """The level with the least loss, by iteratively reweighted least squares from `start` or the median."""
        level = self.rough_quantile(values, 0.5) if start is None else start
        offset = DEGREES_OF_FREEDOM / precision
        for _ in range(3):
            weight = 1 / (offset + (values - self.spread(level)) ** 2)
            level = self.sum(weight * values) / self.sum(weight)
        return level


class Ranking:
    """The values of each range in order. The arctangent fits each range into its own slot, so one sort serves all."""

    def __init__(self, spans: Spans, values: Floats) -> None:
        self.spans = spans
        self.slots = 4.0 * np.arange(len(spans.size))
        self.keys = np.sort(spans.spread(self.slots) + np.arctan(values))

    def count_beyond(self, ranges: Ints, limit: Floats) -> Ints:
        """How many values of each of `ranges` lie further from zero than its `limit`, on the same side."""
        below = np.searchsorted(self.keys, self.slots[ranges] + np.arctan(limit)) - self.spans.first[ranges]
        return np.asarray(np.where(limit < 0, below, self.spans.size[ranges] - below))
