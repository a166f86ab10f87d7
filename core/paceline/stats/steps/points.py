"""The measured points of a group of series on a logarithmic scale, and the cuts that part them into levels."""

from functools import cached_property

import numpy as np

from paceline.stats.steps.spans import Floats, Ints, Spans, loss

NOISE_OF_FLOOR = 0.02  # A series that repeats exactly is given this share of its floor as noise.

SMOOTHING_KERNEL = (3, 4, 5, 4, 3)  # A cut goes where most probability lies around it, not on a lone peak.


def min_points(exact: bool) -> int:
    """How many points make a level. Fewer are an outlier."""
    return 2 if exact else 3


class Points:
    """Series after series in flat arrays, with gaps closed. A cut is the index of the first point of a new level."""

    def __init__(self, values: Floats, floor: Floats, exact: bool) -> None:
        self.exact = exact
        self.shortest = min_points(exact)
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
        """The first point of every segment, and the end of the last."""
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
        series, difference = self.series[near], level - self.value[near]
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = self.raw[near] * np.exp(difference)
            raw = np.where(self.logarithmic[series], scaled, np.sinh(level) * np.exp(self.typical[series]))
        return np.where(np.abs(difference) < 1e-10, self.raw[near], raw)


class Cuts:
    """Cut `i` parts the segments `start[i]:at[i]` and `at[i]:end[i]`. A series comes with all its cuts or none."""

    def __init__(self, points: Points, values: Floats, precision: Floats, at: Ints) -> None:
        self.points, self.at, self.series = points, at, points.series[at]
        self.all_values, self.all_precision = values, precision
        self.start, self.end = points.around(at)
        self.left, self.right = at - self.start, self.end - at
        self.follows = self.start == np.roll(at, 1)  # Whether the cut before is in the same series.
        self.before, self.after = self.sides(values, precision)
        self.step = self.after - self.before

        self.pairs = Spans(self.start, self.end)
        self.offset = self.pairs.index - self.pairs.spread(at)  # Negative before the cut.
        self.values, self.precision = values[self.pairs.index], precision[self.pairs.index]
        self.errors = self.values - self.beside(self.before, self.after)

    def sides(self, values: Floats, precision: Floats) -> tuple[Floats, Floats]:
        """The levels of `values` before and after each cut."""
        opening = ~self.follows
        segments = Spans(np.concatenate([self.at, self.start[opening]]), np.concatenate([self.end, self.at[opening]]))
        levels = segments.centre(values[segments.index], precision[segments.index])
        after = levels[: len(self.at)]
        before = np.roll(after, 1)
        before[opening] = levels[len(self.at) :]
        return before, after

    def beside(self, before: Floats, after: Floats) -> Floats:
        """For each point of `pairs`, the value that goes with its side."""
        return np.where(self.offset < 0, self.pairs.spread(before), self.pairs.spread(after))

    def loss(self, errors: Floats) -> Floats:
        return self.pairs.sum(loss(errors, self.precision))

    def posterior(self) -> Floats:
        """For each point of `pairs`, the probability that it is the first at the new level."""
        pairs = self.pairs
        as_old = loss(self.values - pairs.spread(self.before), self.precision)
        as_new = loss(self.values - pairs.spread(self.after), self.precision)
        fit = np.cumsum(as_new - as_old) - (as_new - as_old)
        fit[pairs.first] = -np.inf
        posterior: Floats = np.exp(fit - pairs.spread(fit[pairs.argmax(fit)]))
        return posterior / pairs.spread(pairs.sum(posterior))

    def best_places(self, posterior: Floats) -> Ints:
        """For each cut, the point at which the smoothed posterior is highest."""
        around = np.convolve(posterior, SMOOTHING_KERNEL)[2:-2]
        return np.asarray(self.pairs.index[self.pairs.argmax(np.where(posterior > 1e-3, around, 0))])

    def pooled_posterior(self) -> Floats:
        """The posterior under a prior that favours commits where other series step, since one often moves several."""
        posterior, rows = self.posterior(), self.points.row[self.pairs.index]
        by_row = np.bincount(rows, posterior)
        posterior *= by_row[rows] - posterior + by_row.mean() + 0.2
        return posterior / self.pairs.spread(self.pairs.sum(posterior))
