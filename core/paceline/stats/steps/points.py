"""The measured points of a group of series, on a scale where a relative change has the same size at any level."""

from functools import cached_property

import numpy as np

from paceline.stats.steps.spans import Floats, Ints, Spans

NOISE_OF_FLOOR = 0.02  # A series that repeats exactly is given this share of its floor as noise.


def fewest_points(exact: bool) -> int:
    """How many points make a level. Fewer are a spike."""
    return 2 if exact else 3


class Points:
    """Series after series in flat arrays, with gaps closed. A cut is the index of the first point of a new level."""

    def __init__(self, values: Floats, floor: Floats, exact: bool) -> None:
        self.exact = exact
        self.shortest = fewest_points(exact)
        self.floor = floor
        self.least_variance = np.maximum(floor * NOISE_OF_FLOOR, 1e-9) ** 2
        self.commits = np.flatnonzero(np.isfinite(values).any(axis=1))  # The caller's row for each row here.
        values = values[self.commits]
        self.measured = np.isfinite(values.T)
        self.series, self.row = np.nonzero(self.measured)
        self.count = self.measured.sum(axis=1)
        self.end = np.cumsum(self.count)
        self.start = self.end - self.count
        self.each = Spans(self.start, self.end)
        self.raw = values.T[self.measured]

        # Zero and negative values have no logarithm: asinh is linear near zero and logarithmic far from it.
        self.logarithmic = np.minimum.reduceat(self.raw, self.start) > 0
        logs = np.log(np.abs(self.raw), out=np.zeros_like(self.raw), where=self.raw != 0)
        self.typical = self.each.sum(logs) / self.each.sum(self.raw != 0)
        self.value = logs - self.each.spread(self.typical)
        signed = ~self.each.spread(self.logarithmic)
        self.value[signed] = np.sign(self.raw[signed]) * np.arcsinh(np.exp(np.minimum(self.value[signed], 700)))

    @cached_property
    def neighbours(self) -> list[Ints]:
        """The `shortest - 1` points on either side of each point, mirrored at the ends of its series."""
        first, last = self.each.spread(self.start), self.each.spread(self.end - 1)
        shifts = [side * reach for reach in range(1, self.shortest) for side in (-1, 1)]
        return [last - np.abs(last - first - np.abs(self.each.index + shift - first)) for shift in shifts]

    def table(self, flat: Floats) -> Floats:
        """Series by rows, with zero in the gaps."""
        table = np.zeros(self.measured.shape)
        table[self.measured] = flat
        return table

    def moves(self) -> Floats:
        """Each point less the one before; the first of a series repeats its second's."""
        moves = np.diff(self.value, prepend=0)
        moves[self.start] = moves[self.start + 1]
        return moves

    def edges(self, cuts: Ints) -> Ints:
        return np.sort(np.concatenate([self.start, cuts, self.end[-1:]]))

    def around(self, cuts: Ints) -> tuple[Ints, Ints]:
        """Where the segment before each cut starts, and where the one after it ends."""
        edges = self.edges(cuts)
        place = np.searchsorted(edges, cuts)
        return edges[place - 1], edges[place + 1]

    def levels(self, values: Floats, precision: Floats, cuts: Ints) -> Floats:
        """The level of each point's segment."""
        edges = self.edges(cuts)
        segments = Spans(edges[:-1], edges[1:])
        return segments.spread(segments.centre(values, precision))

    def in_units(self, level: Floats, near: Ints) -> Floats:
        """Levels in raw units. Going by way of a point `near` each keeps a value that repeats exactly as it was."""
        series, rise = self.series[near], level - self.value[near]
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self.raw[near] * np.exp(rise)
            raw = np.where(self.logarithmic[series], scaled, np.sinh(level) * np.exp(self.typical[series]))
        return np.where(np.abs(rise) < 1e-10, self.raw[near], raw)
