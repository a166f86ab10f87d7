"""Cuts with the levels on their two sides, and where between its neighbours each cut fits best."""

import numpy as np

from paceline.stats.steps.points import Points
from paceline.stats.steps.spans import Floats, Ints, Spans, misfit

NEARBY = (1, 2, 3, 2, 1)  # A cut goes where most belief lies around it, not on a lone peak.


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

    def misfit(self, errors: Floats) -> Floats:
        return self.pairs.sum(misfit(errors, self.precision))

    def belief(self) -> Floats:
        """For each point of `pairs`, the probability that it is the first at the new level."""
        pairs = self.pairs
        as_old = misfit(self.values - pairs.spread(self.before), self.precision)
        as_new = misfit(self.values - pairs.spread(self.after), self.precision)
        fit = np.cumsum(as_new - as_old) - (as_new - as_old)
        fit[pairs.first] = -np.inf
        belief: Floats = np.exp(fit - pairs.spread(fit[pairs.argmax(fit)]))
        return belief / pairs.spread(pairs.sum(belief))

    def best_places(self, belief: Floats) -> Ints:
        around = np.convolve(belief, NEARBY)[2:-2]
        return np.asarray(self.pairs.index[self.pairs.argmax(np.where(belief > 1e-3, around, 0))])

    def pooled_belief(self) -> Floats:
        """Belief that leans to the commits at which other series step, since one commit often moves several."""
        belief, rows = self.belief(), self.points.row[self.pairs.index]
        by_row = np.bincount(rows, belief)
        belief *= by_row[rows] - belief + by_row.mean() + 0.2
        return belief / self.pairs.spread(self.pairs.sum(belief))
