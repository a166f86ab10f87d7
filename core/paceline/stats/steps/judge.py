"""Keeps the cuts that the data support. Evidence is a log-likelihood ratio: the least that any of the tests gives."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from paceline.stats.steps.cuts import Cuts
from paceline.stats.steps.noise import Noise, tempered
from paceline.stats.steps.points import Points
from paceline.stats.steps.shared import SharedNoise
from paceline.stats.steps.spans import INEFFICIENCY, Bools, Floats, Ints, Ranking

BASE_EVIDENCE, EVIDENCE_PER_LOG_POINT = 2.4, 2.0
EXCURSION = 2.0  # A level that is soon left for the old one pays for both of its cuts.
SAME_COMMIT = 4  # Rows. Steps this close may be one event.
BRIEF = 3  # Soon: this many times sooner than the old level lasted.
CERTAIN = 10.0  # More evidence to spare than this changes nothing.
SIDE_PRIOR = 3  # A side has its series' noise until more points than this say otherwise.
RELIED_ON = 0.1  # A partial correlation.
CONTRADICTION = 2.0  # The evidence against a step, in the values as measured, that refutes it.


def needed_evidence(points: Points) -> Floats:
    """For each series. A longer history offers chance more places to fake a step."""
    return np.asarray(BASE_EVIDENCE + EVIDENCE_PER_LOG_POINT * np.log(points.count))


@dataclass(frozen=True)
class Judge:
    points: Points
    values: Floats  # Less the shared noise, where that is known.
    errors: Ranking  # From the levels of the proposed cuts.
    noise: Noise
    measured_noise: Noise  # Of the values as measured.
    shared: SharedNoise | None

    def settle(self, at: Ints) -> tuple[Ints, Floats]:
        """Drops the weakest cuts until all that remain hold. Returns those, with the evidence each has to spare."""
        spare, size, unsure = np.zeros(len(at)), np.zeros(len(at)), np.ones(len(at), bool)
        while len(at):
            if unsure.any():
                at[unsure] = self._moved(at[unsure])
                cuts = self._cuts(at[unsure])
                spare[unsure], size[unsure] = self._spare_evidence(cuts), cuts.step
            dropped = _weakest_among_neighbours(self.points.series[at], spare)
            if self.shared and not dropped.any():
                unwitnessed = self._spare_without_company(self.shared, at, size)
                dropped = self._weakest_in_company(self.shared, at, unwitnessed)
                if not dropped.any():
                    return at, np.minimum(spare, unwitnessed)
            if not dropped.any():
                break
            unsure = np.isin(self.points.series[at], self.points.series[at[dropped]])
            at, spare, size, unsure = at[~dropped], spare[~dropped], size[~dropped], unsure[~dropped]
        return at, spare

    def _cuts(self, at: Ints) -> Cuts:
        return Cuts(self.points, self.values, self.noise.precision, at)

    def _moved(self, at: Ints) -> Ints:
        """Moves each cut to its best place. Of two neighbours that would meet or cross, the later stays."""
        cuts = self._cuts(at)
        best = cuts.best_places(cuts.belief())
        return np.asarray(np.where(cuts.follows & (best <= np.roll(best, 1)), at, best))

    def _spare_evidence(self, cuts: Cuts) -> Floats:
        evidence = np.minimum.reduce([self._better_fit(cuts), self._beyond_scatter(cuts), self._no_streak(cuts)])
        spare: Floats = evidence - needed_evidence(self.points)[cuts.series] * np.where(_excursions(cuts), EXCURSION, 1)
        refuted = np.minimum(cuts.left, cuts.right) < self.points.shortest
        if self.shared:
            refuted |= self._contradicted(cuts)
        # Below zero, but still in order of merit.
        return np.where(refuted & (spare >= 0), -1 / (1 + np.abs(spare)), spare)

    def _better_fit(self, cuts: Cuts) -> Floats:
        """Two levels must fit better than one, with spikes counting for little."""
        longer = np.where(cuts.left < cuts.right, cuts.after, cuts.before)
        single = cuts.pairs.spread(cuts.pairs.centre(cuts.values, cuts.precision, longer))
        return (cuts.misfit(cuts.values - single) - cuts.misfit(cuts.errors)) / self.noise.persistence[cuts.series]

    def _beyond_scatter(self, cuts: Cuts) -> Floats:
        """A t-test, for noise that is known from few points, or that is larger here than elsewhere in the series."""
        squares, variance = cuts.errors**2 * cuts.precision, np.zeros(len(cuts.at))
        for side, count in ((cuts.offset < 0, cuts.left), (cuts.offset >= 0, cuts.right)):
            local = np.ones(len(cuts.at))
            for _ in range(4):
                total = cuts.pairs.sum(side * tempered(squares, cuts.pairs.spread(local)))
                local = np.maximum((total + SIDE_PRIOR) / (count - 1 + SIDE_PRIOR), 1)
            variance += INEFFICIENCY * local / cuts.pairs.sum(side * cuts.precision)
        return self._t_evidence(cuts.series, cuts.step**2 / (variance * self.noise.persistence[cuts.series]))

    def _t_evidence(self, series: Ints, squared_t: Floats) -> Floats:
        freedom = np.maximum(self.points.count - 1 - np.bincount(series, minlength=len(self.points.count)), 1)
        if self.points.exact:  # One that does repeat needs no history to prove it.
            freedom = np.where(self.noise.variance <= self.points.least_variance, 1000, freedom)
        return np.asarray(freedom[series] / 2 * np.log1p(squared_t / freedom[series]))

    def _no_streak(self, cuts: Cuts) -> Floats:
        """A G-test: the shorter side must not be a chance run of the outliers that the series has anyway."""
        newer = cuts.right <= cuts.left
        length, height = np.minimum(cuts.left, cuts.right), np.where(newer, cuts.step, -cuts.step)
        inside = (cuts.offset >= 0) == cuts.pairs.spread(newer)
        towards = cuts.errors * cuts.pairs.spread(np.sign(height)) + cuts.pairs.spread(np.abs(height) / 2)
        hits = cuts.pairs.sum(inside & (towards > 0))
        elsewhere = self.errors.count_beyond(cuts.series, height / 2)
        own = cuts.pairs.sum(inside & (towards > cuts.pairs.spread(np.abs(height))))
        rest = self.points.count[cuts.series] - length
        strays = np.clip(elsewhere - own, 0, rest)
        evidence = _binomial(hits, length) + _binomial(strays, rest) - _binomial(hits + strays, length + rest)
        return np.where(strays > 1, evidence, np.inf)  # One spike is no habit.

    def _contradicted(self, cuts: Cuts) -> Bools:
        """Whether the values as measured stayed put, so that it was the witnesses that moved."""
        noise = self.measured_noise
        before, after = cuts.sides(self.points.value, noise.precision)
        measured_step = after - before
        variance = (noise.variance * noise.persistence)[cuts.series] * (1 / cuts.left + 1 / cuts.right)
        against: Floats = ((measured_step - cuts.step) ** 2 - measured_step**2) / (2 * variance)
        return against > CONTRADICTION

    def _spare_without_company(self, shared: SharedNoise, at: Ints, size: Floats) -> Floats:
        """The t-test again, with no series as a witness that steps, begins or ends at the same commit.

        Otherwise series that met the same streak of slow hosts would vouch for each other's steps.
        """
        points = self.points
        start, end = points.around(at)
        series, rows = points.series[at], points.row[at]
        own = INEFFICIENCY * (self.noise.variance * self.noise.persistence)[series]

        def spare(unexplained: Floats) -> Floats:
            variance = own + unexplained * self.measured_noise.persistence[series]
            squared_t = size**2 / (variance * (1 / (at - start) + 1 / (end - at)))
            return self._t_evidence(series, squared_t) - needed_evidence(points)[series]

        breaks = np.concatenate([at, points.start, points.end - 1])
        breaks = breaks[(points.row[breaks] > 0) & (points.row[breaks] < points.measured.shape[1] - 1)]
        unexplained = shared.variance[series]  # With no witness at all; most cuts can afford that.
        for row in np.unique(rows[spare(unexplained) < CERTAIN]):
            here = rows == row
            absent = np.union1d(points.series[breaks[np.abs(points.row[breaks] - row) <= SAME_COMMIT]], series[here])
            unexplained[here] = shared.unexplained_without(absent)[np.searchsorted(absent, series[here])]
        return spare(unexplained)

    def _weakest_in_company(self, shared: SharedNoise, at: Ints, spare: Floats) -> Bools:
        """Of failing cuts that rely on each other only the weakest goes, and its series is a witness again."""
        failing = spare < 0
        series, rows, spare = self.points.series[at[failing]], self.points.row[at[failing]], spare[failing]
        weaker = (np.abs(rows - rows[:, None]) <= SAME_COMMIT) & (spare < spare[:, None])
        failing[failing.copy()] = ~(weaker & (shared.reliance(series) > RELIED_ON)).any(axis=1)
        return failing


def _excursions(cuts: Cuts) -> Bools:
    """The cuts on both sides of a segment that is brief, between two that lie at about one level."""
    returns = cuts.follows & (np.abs(cuts.step + np.roll(cuts.step, 1)) < np.abs(cuts.step) / 2)
    returns &= cuts.left < np.maximum(cuts.right, np.roll(cuts.left, 1)) / BRIEF
    return np.asarray(returns | np.roll(returns, -1))


def _weakest_among_neighbours(series: Ints, spare: Floats) -> Bools:
    """The failing cuts with no weaker neighbour. The others may hold once those are gone."""
    dropped, adjacent = spare < 0, series[1:] == series[:-1]
    dropped[:-1] &= ~adjacent | (spare[:-1] <= spare[1:])
    dropped[1:] &= ~adjacent | (spare[1:] < spare[:-1])
    return dropped


def _binomial(hits: Floats, trials: Ints) -> Floats:
    """The log-likelihood of `hits` at their own rate."""
    return np.asarray(xlogy(hits, hits / trials) + xlogy(trials - hits, 1 - hits / trials))
