"""The tests that a cut must pass. Its evidence is a log-likelihood ratio: the least that any of them gives.

Its *margin* is that evidence less the threshold.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from paceline.stats.steps.noise import NoiseModel, SharedNoise, robust_squares
from paceline.stats.steps.points import Cuts, Points
from paceline.stats.steps.spans import INEFFICIENCY, Bools, Floats, Ints, Ranking
from paceline.stats.steps.streaks import BRIEF_RATIO, streaks

BASE_EVIDENCE, EVIDENCE_PER_LOG_POINT = 2.4, 2.0
EXCURSION_FACTOR = 2.0  # A brief level that returns to the old one pays for both of its cuts.
SAME_EVENT_ROWS = 4  # Steps this close may be one event.
AMPLE_MARGIN = 10.0  # A larger margin than this changes nothing.
SIDE_PRIOR = 3  # A side has its series' noise until more points than this say otherwise.
MIN_PARTIAL_CORRELATION = 0.1  # Above it, one series' cut depends on another's.
MAX_COUNTEREVIDENCE = 2.0  # The evidence against a step, in the values as measured, that refutes it.

LEVEL_WIDTH, LEVEL_GAP = 2.0, 5.0  # In standard deviations on like hosts.
MIN_MINORITY = 0.05  # The share of a segment's points that must lie at the other level.
MIN_MIXED_CUTS = 1 / 3  # When this share of a commit's cuts are mixture changes, the rest are taken for the same.


def evidence_threshold(points: Points) -> Floats:
    """The evidence that a cut needs in each series. A longer history gives chance more places to fake a step."""
    return np.asarray(BASE_EVIDENCE + EVIDENCE_PER_LOG_POINT * np.log(points.count))


@dataclass(frozen=True)
class CutTests:
    """The tests of cuts in one set of values, under one model of their noise."""

    points: Points
    values: Floats  # Less the shared noise, where that is known.
    errors: Ranking  # From the levels of the proposed cuts.
    noise: NoiseModel
    measured_noise: NoiseModel  # Of the values as measured.
    shared: SharedNoise | None

    def prune(self, at: Ints) -> tuple[Ints, Floats]:
        """Drop the weakest cuts until all that remain are significant. Returns those, with their margins."""
        margin, size, unsure = np.zeros(len(at)), np.zeros(len(at)), np.ones(len(at), bool)
        while len(at):
            if unsure.any():
                at[unsure] = self._moved(at[unsure])
                cuts = self._cuts(at[unsure])
                margin[unsure], size[unsure] = self._evidence_margin(cuts), cuts.step
            dropped = _weakest_among_neighbours(self.points.series[at], margin)
            if self.shared and not dropped.any():
                independent_margin = self._margin_without_peers(self.shared, at, size)
                dropped = self._weakest_of_correlated(self.shared, at, independent_margin)
                if not dropped.any():
                    return at, np.minimum(margin, independent_margin)
            if not dropped.any():
                break
            unsure = np.isin(self.points.series[at], self.points.series[at[dropped]])
            at, margin, size, unsure = at[~dropped], margin[~dropped], size[~dropped], unsure[~dropped]
        return at, margin

    def _cuts(self, at: Ints) -> Cuts:
        return Cuts(self.points, self.values, self.noise.precision, at)

    def _moved(self, at: Ints) -> Ints:
        """Moves each cut to its best place. Of two neighbours that would meet or cross, the later stays."""
        cuts = self._cuts(at)
        best = cuts.best_places(cuts.posterior())
        return np.asarray(np.where(cuts.follows & (best <= np.roll(best, 1)), at, best))

    def _evidence_margin(self, cuts: Cuts) -> Floats:
        """Each cut's margin, which is negative if it fails."""
        evidence = np.minimum.reduce([self._likelihood_ratio(cuts), self._welch_test(cuts), self._g_test(cuts)])
        threshold = evidence_threshold(self.points)[cuts.series] * np.where(_excursions(cuts), EXCURSION_FACTOR, 1)
        margin: Floats = evidence - threshold
        refuted = (np.minimum(cuts.left, cuts.right) < self.points.shortest) | streaks(cuts)
        if self.shared:
            refuted |= self._contradicted(cuts)
        # Below zero, but still in order of merit.
        return np.where(refuted & (margin >= 0), -1 / (1 + np.abs(margin)), margin)

    def _likelihood_ratio(self, cuts: Cuts) -> Floats:
        """How much better two levels fit than one, under Student's t and discounted for autocorrelation."""
        longer = np.where(cuts.left < cuts.right, cuts.after, cuts.before)
        single = cuts.pairs.spread(cuts.pairs.centre(cuts.values, cuts.precision, longer))
        return (cuts.loss(cuts.values - single) - cuts.loss(cuts.errors)) / self.noise.variance_inflation[cuts.series]

    def _welch_test(self, cuts: Cuts) -> Floats:
        """The evidence of Welch's t-test, for noise that is known from few points or is larger here than elsewhere."""
        squares, variance = cuts.errors**2 * cuts.precision, np.zeros(len(cuts.at))
        for side, count in ((cuts.offset < 0, cuts.left), (cuts.offset >= 0, cuts.right)):
            local = np.ones(len(cuts.at))
            for _ in range(4):
                total = cuts.pairs.sum(side * robust_squares(squares, cuts.pairs.spread(local)))
                local = np.maximum((total + SIDE_PRIOR) / (count - 1 + SIDE_PRIOR), 1)
            variance += INEFFICIENCY * local / cuts.pairs.sum(side * cuts.precision)
        return self._t_evidence(cuts.series, cuts.step**2 / (variance * self.noise.variance_inflation[cuts.series]))

    def _t_evidence(self, series: Ints, squared_t: Floats) -> Floats:
        freedom = np.maximum(self.points.count - 1 - np.bincount(series, minlength=len(self.points.count)), 1)
        if self.points.exact:  # One that does repeat needs no history to show it.
            freedom = np.where(self.noise.variance <= self.points.least_variance, 1000, freedom)
        return np.asarray(freedom[series] / 2 * np.log1p(squared_t / freedom[series]))

    def _g_test(self, cuts: Cuts) -> Floats:
        """The evidence that the shorter side is no chance run of the outliers that the series has anyway."""
        newer = cuts.right <= cuts.left
        length, height = np.minimum(cuts.left, cuts.right), np.where(newer, cuts.step, -cuts.step)
        inside = (cuts.offset >= 0) == cuts.pairs.spread(newer)
        towards = cuts.errors * cuts.pairs.spread(np.sign(height)) + cuts.pairs.spread(np.abs(height) / 2)
        hits = cuts.pairs.sum(inside & (towards > 0))
        elsewhere = self.errors.count_beyond(cuts.series, height / 2)
        own = cuts.pairs.sum(inside & (towards > cuts.pairs.spread(np.abs(height))))
        rest = self.points.count[cuts.series] - length
        outliers = np.clip(elsewhere - own, 0, rest)
        evidence = _binomial(hits, length) + _binomial(outliers, rest) - _binomial(hits + outliers, length + rest)
        return np.where(outliers > 1, evidence, np.inf)  # One outlier gives no rate.

    def _contradicted(self, cuts: Cuts) -> Bools:
        """Whether the values as measured stayed put, so that the step came from a change in the predictor series."""
        noise = self.measured_noise
        before, after = cuts.sides(self.points.value, noise.precision)
        measured_step = after - before
        variance = (noise.variance * noise.variance_inflation)[cuts.series] * (1 / cuts.left + 1 / cuts.right)
        against: Floats = ((measured_step - cuts.step) ** 2 - measured_step**2) / (2 * variance)
        return against > MAX_COUNTEREVIDENCE

    def _margin_without_peers(self, shared: SharedNoise, at: Ints, size: Floats) -> Floats:
        """The t-test's margin without the predictor series that step, begin or end at the same commit.

        Otherwise series that met the same streak of slow hosts would confirm each other's steps.
        """
        points = self.points
        start, end = points.around(at)
        series, rows = points.series[at], points.row[at]
        own = INEFFICIENCY * (self.noise.variance * self.noise.variance_inflation)[series]

        def margin(unexplained: Floats) -> Floats:
            variance = own + unexplained * self.measured_noise.variance_inflation[series]
            squared_t = size**2 / (variance * (1 / (at - start) + 1 / (end - at)))
            return self._t_evidence(series, squared_t) - evidence_threshold(points)[series]

        breaks = np.concatenate([at, points.start, points.end - 1])
        breaks = breaks[(points.row[breaks] > 0) & (points.row[breaks] < points.measured.shape[1] - 1)]
        unexplained = shared.variance[series]  # With no predictor at all; most cuts can afford that.
        for row in np.unique(rows[margin(unexplained) < AMPLE_MARGIN]):
            here = rows == row
            nearby = breaks[np.abs(points.row[breaks] - row) <= SAME_EVENT_ROWS]
            absent = np.union1d(points.series[nearby], series[here])
            unexplained[here] = shared.unexplained_without(absent)[np.searchsorted(absent, series[here])]
        return margin(unexplained)

    def _weakest_of_correlated(self, shared: SharedNoise, at: Ints, margin: Floats) -> Bools:
        """The failing cuts to drop. Of correlated ones only the weakest goes, and its series is a predictor again."""
        failing = margin < 0
        series, rows, margin = self.points.series[at[failing]], self.points.row[at[failing]], margin[failing]
        weaker = (np.abs(rows - rows[:, None]) <= SAME_EVENT_ROWS) & (margin < margin[:, None])
        correlated = shared.partial_correlations(series) > MIN_PARTIAL_CORRELATION
        failing[failing.copy()] = ~(weaker & correlated).any(axis=1)
        return failing


def _excursions(cuts: Cuts) -> Bools:
    """The cuts on both sides of a segment that is brief, between two that lie at about one level."""
    returns = cuts.follows & (np.abs(cuts.step + np.roll(cuts.step, 1)) < np.abs(cuts.step) / 2)
    returns &= cuts.left < np.maximum(cuts.right, np.roll(cuts.left, 1)) / BRIEF_RATIO
    return np.asarray(returns | np.roll(returns, -1))


def _weakest_among_neighbours(series: Ints, margin: Floats) -> Bools:
    """The failing cuts with no weaker neighbour. The others may hold once those are gone."""
    dropped, adjacent = margin < 0, series[1:] == series[:-1]
    dropped[:-1] &= ~adjacent | (margin[:-1] <= margin[1:])
    dropped[1:] &= ~adjacent | (margin[1:] < margin[:-1])
    return dropped


def _binomial(hits: Floats, trials: Ints) -> Floats:
    """The log-likelihood of `hits` at their own rate."""
    return np.asarray(xlogy(hits, hits / trials) + xlogy(trials - hits, 1 - hits / trials))


def mixture_changes(cuts: Cuts) -> Bools:
    """The cuts between two distinct levels that both occur on both sides: one kind of host only became commoner."""
    points, pairs = cuts.points, cuts.pairs
    # A quarter of the moves of Gaussian noise are under 0.45 of its deviation, and changes of host lie above them.
    deviation = np.maximum(points.each.quantile(np.abs(points.moves()), 0.25) / 0.45, np.sqrt(points.least_variance))
    deviation = deviation[cuts.series]
    across = np.abs(cuts.values - cuts.beside(cuts.after, cuts.before)) < pairs.spread(LEVEL_WIDTH * deviation)
    early, late = pairs.sum(across & (cuts.offset < 0)), pairs.sum(across & (cuts.offset >= 0))
    mixed = (early > np.maximum(1, MIN_MINORITY * cuts.left)) & (late > np.maximum(1, MIN_MINORITY * cuts.right))
    mixed &= np.abs(cuts.step) > LEVEL_GAP * deviation

    rows, window = points.row[cuts.at], np.ones(2 * SAME_EVENT_ROWS + 1)
    mixed_near, all_near = (np.convolve(np.bincount(rows, w), window)[rows + SAME_EVENT_ROWS] for w in (mixed, None))
    return np.asarray(mixed | (mixed_near >= MIN_MIXED_CUTS * all_near))
