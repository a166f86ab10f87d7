"""What trunk's history says about each series: its level now, and how far one run strays from that.

Matrices are runs by series, oldest first, in costs (see `paceline.stats.costs`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import gaps, hosts
from paceline.stats.gaps import Flags, Floats, Indices
from paceline.stats.hosts import HostModel

FEWEST_RUNS = 5
REACH = 3  # A level is the median of a run and this many on either side, so a longer stretch is a step.
HALF_LIFE = 20.0  # In runs: noise changes as hosts and code do.
LEAST_NOISE = 0.004
BORROWED_RUNS = 2.0  # A quiet series may just have been lucky: it gets this many runs of a typical series' noise,
MOST_BORROWED = 4.0  # but of no more than this many times its own.
SPIKE = 12.0  # A spike counts for at most this many times the series' upper quartile.
FEW_RUNS = 2.0  # Levels fitted to n runs hug them: variance is understated by about n / (n + FEW_RUNS).
NEW_LEVEL = 6.0  # Noises by which the newest runs must all differ to be a step.
HOST_MARGIN = 2.0  # A host may do this many times what any host did on trunk, and no more.
ROUGHNESS = 0.6  # Noise grows with this power of how badly the run's other series are predicted.
FEWEST_FOR_ROUGHNESS = 8
PRECEDENT = 0.75  # A run on trunk that went this much of the way is a precedent.


@dataclass(frozen=True)
class Trunk:
    level: Floats
    rival: Floats  # The newest run less `level`, where it broke with it and may be a spike or a step; else zero.
    newest: Floats  # The newest run less `level`, with its host taken out.
    noise: Floats  # The standard deviation of a run about the level, with its host taken out.
    deviations: Floats  # Each run less the level at its time.
    residuals: Floats  # `deviations` with the hosts taken out.
    scores: Floats  # `residuals` in noises, each as if it had been a pull request.
    host_models: Sequence[tuple[Indices, HostModel]]
    host_range: tuple[Floats, Floats]
    roughness_range: tuple[float, float]  # Usual and greatest.

    @classmethod
    def fit(cls, history: Floats, groups: Sequence[Indices], may_have_stepped: Flags) -> Self:
        """`groups` are series that share a host. Where `may_have_stepped`, the newest run alone can set a level."""
        history, rival = _at_newest_level(history, may_have_stepped)
        effects, models = _fit_hosts(history, [group for group in groups if len(group) >= hosts.FEWEST_SERIES])
        host_range = HOST_MARGIN * effects.min(axis=0, initial=0), HOST_MARGIN * effects.max(axis=0, initial=0)
        # In place from here on: with many series, these matrices are most of the service's memory.
        calm = np.subtract(history, effects, out=effects)
        levels = gaps.running_median(calm, REACH)
        latest = gaps.packed(calm)[-2 * REACH - 1 :].copy()
        level = gaps.median(latest)
        residuals = np.subtract(calm, levels, out=calm)
        deviations = np.subtract(history, levels, out=levels)
        del history
        noise, noise_of_others = _noise(residuals)
        scores = np.divide(residuals, noise_of_others, out=noise_of_others)
        roughness = _roughness(scores)
        roughness_range = (max(float(np.median(roughness)), 0.3), float(roughness.max()))
        return cls(
            level=level,
            rival=gaps.as_zeros(rival - level),
            newest=latest[-1] - level,
            noise=noise,
            deviations=deviations,
            residuals=residuals,
            scores=np.divide(scores, _widening(roughness, roughness_range)[:, None], out=scores),
            host_models=models,
            host_range=host_range,
            roughness_range=roughness_range,
        )

    @property
    def sharing_a_host(self) -> Flags:
        sharing = np.zeros(len(self.level), bool)
        for group, _ in self.host_models:
            sharing[group] = True
        return sharing

    def plausible_levels(self) -> tuple[Floats, Floats]:
        """The least and most that the base's true level may be, less `level`. A head between them has not moved."""
        low = np.minimum(np.minimum(self.rival, self.newest + 2 * self.noise), 0)
        high = np.maximum(np.maximum(self.rival, self.newest - 2 * self.noise), 0)
        return low, high

    def rises(self, runs: Floats) -> Floats:
        """New runs less the level, with as much of their hosts taken out as trunk gives precedent for."""
        rises = runs - self.level
        for group, model in self.host_models if len(runs) else ():
            cells = np.ix_(np.flatnonzero(gaps.count(rises[:, group], axis=1) >= hosts.FEWEST_SERIES), group)
            rises[cells] -= np.clip(
                model.effects(rises[cells].astype(model.runs.dtype)),
                self.host_range[0][group],
                self.host_range[1][group],
            )
        return rises

    def noise_given(self, rise: Floats) -> Floats:
        """The noise in a run with these rises: more than usual when most of its series are off."""
        noise: Floats = self.noise * _widening(_roughness((rise / self.noise)[None]), self.roughness_range)
        return noise


def difference_noise(history: Floats) -> Floats:
    """The standard deviation of the difference of two runs, robust to steps; zero from fewer than three."""
    differences = np.abs(np.diff(gaps.packed(history), axis=0))
    return np.where(gaps.count(differences) >= 2, 1.48 * gaps.median(differences), 0)


def has_precedents(rise: Floats, residuals: Floats) -> Flags:
    """Whether each series has risen about this far on trunk, and come back, more than once."""
    precedented: Flags = np.count_nonzero(residuals > PRECEDENT * rise, axis=0) > 1
    return precedented


def _fit_hosts(history: Floats, groups: Sequence[Indices]) -> tuple[Floats, list[tuple[Indices, HostModel]]]:
    """What its host did to each value, and the model of each group."""
    places = [group if len(group) < history.shape[1] else slice(None) for group in groups]  # A slice is no copy.
    deviations = _less_levels(history, history)
    effects = np.zeros_like(history)
    for place in places:
        effects[:, place] = hosts.common_shift(deviations[:, place])
    models: list[HostModel] = []
    for _ in range(2):  # Levels are clearer without the hosts, and hosts without the levels.
        models.clear()
        deviations = _less_levels(history, np.subtract(history, effects, out=deviations))
        for place in places:
            own = np.ascontiguousarray(deviations[:, place])
            models.append(HostModel.fit(own, np.ascontiguousarray(effects[:, place])))
            effects[:, place] = models[-1].effects(own, fitted=True)
    return effects, list(zip(groups, models, strict=True))


def _less_levels(history: Floats, calm: Floats) -> Floats:
    levels = gaps.running_median(calm, REACH)
    return np.subtract(history, levels, out=levels)


def _at_newest_level(history: Floats, may_have_stepped: Flags) -> tuple[Floats, Floats]:
    """History without the steps that are too recent for a running median, and the newest runs that may be one."""
    values = gaps.packed(history)
    earlier = values[:-REACH]
    level = gaps.median(earlier[-2 * REACH - 1 :])
    # Successive differences see an earlier step only once, and a series that flips between modes at its widest.
    noise = np.hypot(np.sqrt(gaps.mean(_trimmed(np.abs(np.diff(earlier, axis=0))) ** 2) / 2), LEAST_NOISE)
    offsets = (values[: -REACH - 1 : -1] - level) / noise  # Newest first.
    needed = np.where(may_have_stepped, NEW_LEVEL / 2, NEW_LEVEL)
    stretch = np.cumprod(offsets * np.sign(offsets[0]) > needed, axis=0).sum(axis=0)

    in_stretch = np.arange(len(values), 0, -1)[:, None] <= stretch
    new_level = gaps.median(np.where(in_stretch[-REACH:], values[-REACH:], np.nan))
    agreeing = np.abs(values[-1] - new_level) < NEW_LEVEL * noise / 2
    # When the whole run moved, a few runs on an odd host are as likely as a step.
    shift = float(gaps.as_zeros(gaps.median(values[-1] - level))) if len(level) >= hosts.FEWEST_SERIES else 0
    on_its_own = np.abs(new_level - level) > 4 * abs(shift)
    stepped = ((stretch > 1) & agreeing & on_its_own) | ((stretch > 0) & may_have_stepped)
    doubtful = (stretch > 0) & ~stepped
    new_level = np.where(agreeing, new_level, values[-1])
    rival = np.where(doubtful, values[-1], np.nan)
    values = values + np.where(stepped & ~in_stretch, new_level - level, 0)
    values[in_stretch & (doubtful | ~agreeing)] = np.nan
    return gaps.unpacked(values, history), rival


def _trimmed(sizes: Floats) -> Floats:
    """Each column's largest value cut to its second largest: one accident must not blind a series."""
    if len(sizes) < 2:
        return sizes
    rest = gaps.as_zeros(sizes).copy()
    rest[rest.argmax(axis=0), np.arange(rest.shape[1])] = 0
    trimmed: Floats = np.minimum(sizes, rest.max(axis=0))
    return trimmed


def _noise(residuals: Floats) -> tuple[Floats, Floats]:
    """Each series' noise, and for each run the same without that run."""
    sizes = np.abs(residuals)
    sizes = np.minimum(_trimmed(sizes), SPIKE * (gaps.quantile(sizes, 0.75) + LEAST_NOISE / 2))
    weights = 0.5 ** (np.arange(len(sizes), 0, -1, dtype=sizes.dtype)[:, None] / HALF_LIFE) * ~np.isnan(sizes)
    squares = np.multiply(weights, gaps.as_zeros(sizes) ** 2, out=sizes)
    total, weight = squares.sum(axis=0), weights.sum(axis=0)
    variance = total / weight
    borrowed = np.clip(
        np.sort(variance)[(len(variance) - 1) // 2], variance, MOST_BORROWED**2 * (variance + LEAST_NOISE**2)
    )
    correction = 1 + FEW_RUNS / gaps.count(residuals).astype(residuals.dtype)

    def pooled(total: Floats, weight: Floats) -> Floats:
        """In place."""
        total += BORROWED_RUNS * borrowed
        total *= correction
        weight += BORROWED_RUNS
        total /= weight
        total += LEAST_NOISE**2
        return np.sqrt(total, out=total)

    others = np.maximum(np.subtract(total, squares, out=squares), 0, out=squares)
    of_others = pooled(others, np.subtract(weight, weights, out=weights))
    return pooled(total, weight), of_others


def _roughness(scores: Floats) -> Floats:
    return np.where(gaps.count(scores, axis=1) >= FEWEST_FOR_ROUGHNESS, gaps.median(np.abs(scores), axis=1), 0)


def _widening(roughness: Floats, known: tuple[float, float]) -> Floats:
    usual, greatest = known
    widening: Floats = np.maximum(1, np.minimum(roughness, HOST_MARGIN * greatest) / usual) ** ROUGHNESS
    return widening
