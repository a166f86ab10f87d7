"""What trunk's history says about each series: its level now, and the standard deviation of a run about that.

Matrices are runs by series, oldest first, in costs (see `paceline.stats.effects`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import host_model, nanstats
from paceline.stats.host_model import HostModel
from paceline.stats.nanstats import MAD_TO_DEVIATION, Flags, Floats, Indices

MIN_RUNS = 5
MEDIAN_RADIUS = 3  # A level is the median of a run and this many on either side, so a longer stretch is a step.
VARIED_HOSTS = 0.02  # Where hosts move whole runs by more than this, a streak of one kind can pass for a level.
LONG_RADIUS = 12  # Of a running median that outlasts such streaks.
LONG_MEDIAN_SERIES = 50  # That median is slow, and this many series show a streak as well as all would.
HOST_STREAK = 2.0  # In the hosts' standard deviations. A stretch further from the long median is a step.
HALF_LIFE = 20.0  # In runs: noise changes as hosts and code do.
MIN_NOISE = 0.004
SHRINKAGE_RUNS = 2.0  # A quiet series' variance is shrunk to the median series', with this many runs' weight,
MAX_SHRINKAGE = 4.0  # but towards no more than this many times its own noise.
WINSOR_LIMIT = 12.0  # A residual counts for at most this many times the series' upper quartile.
SPELL_SHARE, GROSS_OUTLIER = 0.75, 12.0
FITTED_RUNS = 2.0  # Levels fitted to n runs understate the variance by about n / (n + FITTED_RUNS).
NEW_LEVEL_Z = 6.0  # Standard deviations by which the newest runs must all differ to be a step.
HOST_MARGIN = 2.0  # A host may do this many times what any host did on trunk, and no more.
DISPERSION_EXPONENT = 0.6  # A run's noise grows with this power of its dispersion: its median absolute z-score.
MIN_SERIES_FOR_DISPERSION = 8


@dataclass(frozen=True)
class HistoryModel:
    """Each series' level and noise, and the model of its hosts."""

    history: Floats  # As it was given.
    level: Floats
    base_outlier: Floats  # The newest run less `level`, where it alone departs from that; else zero.
    base_run: Floats  # The newest run less `level`.
    newest: Floats  # The same with its host taken out, for the newest run that is no outlier.
    noise: Floats  # The standard deviation of a run about the level, with its host taken out.
    deviations: Floats  # Each run less the level at its time.
    residuals: Floats  # `deviations` with the hosts taken out.
    z_scores: Floats  # `residuals` over the noise, each as if it had been a pull request.
    host_models: Sequence[tuple[Indices, HostModel]]
    host_range: tuple[Floats, Floats]  # The least and greatest effect that a host is allowed on each series.
    dispersion_range: tuple[float, float]  # Usual and greatest.

    @classmethod
    def fit(cls, given: Floats, groups: Sequence[Indices], may_have_stepped: Flags) -> Self:
        """The model of the `given` history, in which each of `groups` is the series that share a host.

        Where `may_have_stepped`, the newest run alone can set a level.
        """
        history, base_outlier = _at_newest_level(given, may_have_stepped)
        host_effects, models = _fit_hosts(history, [group for group in groups if len(group) >= host_model.MIN_SERIES])
        host_range = (
            HOST_MARGIN * host_effects.min(axis=0, initial=0),
            HOST_MARGIN * host_effects.max(axis=0, initial=0),
        )
        # In place from here on: with many series, these matrices are most of the service's memory.
        adjusted = np.subtract(history, host_effects, out=host_effects)
        levels = nanstats.running_median(adjusted, MEDIAN_RADIUS, level_end=True)
        latest = nanstats.packed(adjusted)[-2 * MEDIAN_RADIUS - 1 :].copy()
        level = nanstats.median(latest)
        residuals = np.subtract(adjusted, levels, out=adjusted)
        deviations = np.subtract(history, levels, out=levels)
        del history
        noise, leave_one_out = _noise(residuals)
        z_scores = np.divide(residuals, leave_one_out, out=leave_one_out)
        dispersion = _dispersion(z_scores)
        dispersion_range = (max(float(np.median(dispersion)), 0.3), float(dispersion.max()))
        return cls(
            history=given,
            level=level,
            base_outlier=nanstats.as_zeros(base_outlier - level),
            base_run=nanstats.packed(given)[-1] - level,
            newest=latest[-1] - level,
            noise=noise,
            deviations=deviations,
            residuals=residuals,
            z_scores=np.divide(z_scores, _inflation(dispersion, dispersion_range)[:, None], out=z_scores),
            host_models=models,
            host_range=host_range,
            dispersion_range=dispersion_range,
        )

    @property
    def sharing_a_host(self) -> Flags:
        """The series that have a model of their host."""
        sharing = np.zeros(len(self.level), bool)
        for group, _ in self.host_models:
            sharing[group] = True
        return sharing

    def adjusted(self, columns: Indices) -> Floats:
        """These series' history, with its hosts taken out."""
        return self.history[:, columns] - nanstats.as_zeros(self.deviations[:, columns] - self.residuals[:, columns])

    def plausible_levels(self) -> tuple[Floats, Floats]:
        """The least and most that the base's true level may be, less `level`. A head between them has not moved."""
        low = np.minimum(np.minimum(self.base_outlier, self.newest + 2 * self.noise), 0)
        high = np.maximum(np.maximum(self.base_outlier, self.newest - 2 * self.noise), 0)
        return low, high

    def effects(self, runs: Floats) -> Floats:
        """New runs less the level, with their hosts' effects taken out as far as `host_range` allows."""
        effects = runs - self.level
        for group, model in self.host_models if len(runs) else ():
            cells = np.ix_(np.flatnonzero(nanstats.count(effects[:, group], axis=1) >= host_model.MIN_SERIES), group)
            effects[cells] -= np.clip(
                model.predict(effects[cells].astype(model.runs.dtype)),
                self.host_range[0][group],
                self.host_range[1][group],
            )
        return effects

    def noise_given(self, effect: Floats) -> Floats:
        """The noise in a run with these effects: more than usual when most of its series are off."""
        noise: Floats = self.noise * _inflation(_dispersion((effect / self.noise)[None]), self.dispersion_range)
        return noise


def difference_noise(history: Floats) -> Floats:
    """The standard deviation of the difference of two runs, robust to steps; zero from fewer than three."""
    differences = np.abs(np.diff(nanstats.packed(history), axis=0))
    return np.where(nanstats.count(differences) >= 2, MAD_TO_DEVIATION * nanstats.median(differences), 0)


def _fit_hosts(history: Floats, groups: Sequence[Indices]) -> tuple[Floats, list[tuple[Indices, HostModel]]]:
    """What its host did to each value, and the model of each group."""
    places = [group if len(group) < history.shape[1] else slice(None) for group in groups]  # A slice is no copy.
    deviations = _less_levels(history, history)
    host_effects = np.zeros_like(history)
    for place in places:
        host_effects[:, place] = _common_host_effect(history[:, place], deviations[:, place])
    models: list[HostModel] = []
    for _ in range(2):  # Levels are clearer without the hosts, and hosts without the levels.
        models.clear()
        deviations = _less_levels(history, np.subtract(history, host_effects, out=deviations))
        for place in places:
            own = np.ascontiguousarray(deviations[:, place])
            models.append(HostModel.fit(own, np.ascontiguousarray(host_effects[:, place])))
            host_effects[:, place] = models[-1].predict(own, fitted=True)
    return host_effects, list(zip(groups, models, strict=True))


def _common_host_effect(history: Floats, deviations: Floats) -> Floats:
    """A first guess at what each run's host did to all of its series, as a column.

    Where hosts vary widely, a few fast ones in a row move a short running median. A long one takes that back, unless
    the two differ by more than hosts would make them, as they do after a step.
    """
    shifts = host_model.common_shift(deviations)
    spread = float(np.sqrt(np.mean(shifts**2)))
    if spread < VARIED_HOSTS:
        return shifts
    some = slice(None, None, -(-history.shape[1] // LONG_MEDIAN_SERIES))
    long = nanstats.running_median(history[:, some], LONG_RADIUS, level_end=True)
    offsets = host_model.common_shift(history[:, some] - deviations[:, some] - long)
    return shifts + np.where(np.abs(offsets) < HOST_STREAK * spread, offsets, 0)


def _less_levels(history: Floats, adjusted: Floats) -> Floats:
    """`history` less the running median of `adjusted`."""
    levels = nanstats.running_median(adjusted, MEDIAN_RADIUS, level_end=True)
    return np.subtract(history, levels, out=levels)


def _at_newest_level(history: Floats, may_have_stepped: Flags) -> tuple[Floats, Floats]:
    """History without the steps that are too recent for a running median, and the newest runs that may be outliers."""
    values = nanstats.packed(history)
    earlier = values[:-MEDIAN_RADIUS]
    level = nanstats.median(earlier[-2 * MEDIAN_RADIUS - 1 :])
    # Successive differences see an earlier step only once, and a series that flips between modes at its widest.
    noise = np.hypot(np.sqrt(nanstats.mean(_winsorised(np.abs(np.diff(earlier, axis=0))) ** 2) / 2), MIN_NOISE)
    # The newest runs may have left a level that is itself too recent for the earlier ones to show, as a revert does.
    latest = nanstats.median(values[-2 * MEDIAN_RADIUS - 1 :])
    level = np.where(np.abs(latest - level) > NEW_LEVEL_Z / 2 * noise, latest, level)
    offsets = (values[: -MEDIAN_RADIUS - 1 : -1] - level) / noise  # Newest first.
    needed = np.where(may_have_stepped, NEW_LEVEL_Z / 2, NEW_LEVEL_Z)
    # How many of the newest runs in a row lie that far from the level, on one side of it.
    stretch = np.cumprod(offsets * np.sign(offsets[0]) > needed, axis=0).sum(axis=0)

    in_stretch = np.arange(len(values), 0, -1)[:, None] <= stretch
    new_level = nanstats.median(np.where(in_stretch[-MEDIAN_RADIUS:], values[-MEDIAN_RADIUS:], np.nan))
    agreeing = np.abs(values[-1] - new_level) < NEW_LEVEL_Z * noise / 2
    # When the whole run moved, a few runs on an odd host are as likely as a step.
    shift = float(nanstats.as_zeros(nanstats.median(values[-1] - level))) if len(level) >= host_model.MIN_SERIES else 0
    on_its_own = np.abs(new_level - level) > 4 * abs(shift)
    stepped = ((stretch > 1) & agreeing & on_its_own) | ((stretch > 0) & may_have_stepped)
    outlying = (stretch > 0) & ~stepped
    new_level = np.where(agreeing, new_level, values[-1])
    base_outlier = np.where(outlying, values[-1], np.nan)
    values = values + np.where(stepped & ~in_stretch, new_level - level, 0)
    values[in_stretch & (outlying | ~agreeing)] = np.nan
    return nanstats.unpacked(values, history), base_outlier


def _winsorised(sizes: Floats) -> Floats:
    """Each column's largest value cut to its next, so that one outlier, or one short spell, does not blind a series."""
    if len(sizes) < 2:
        return sizes
    rest = nanstats.as_zeros(sizes).copy()
    peak, columns = rest.argmax(axis=0), np.arange(rest.shape[1])
    alike = np.maximum(SPELL_SHARE * rest[peak, columns], GROSS_OUTLIER * nanstats.median(sizes) + MIN_NOISE)
    rest[peak, columns] = 0
    for offset in range(-MEDIAN_RADIUS, MEDIAN_RADIUS + 1):
        near = np.clip(peak + offset, 0, len(rest) - 1), columns
        rest[near] *= rest[near] < alike
    winsorised: Floats = np.minimum(sizes, rest.max(axis=0))
    return winsorised


def _noise(residuals: Floats) -> tuple[Floats, Floats]:
    """Each series' exponentially weighted standard deviation, and for each run the same without that run."""
    sizes = np.abs(residuals)
    sizes = np.minimum(_winsorised(sizes), WINSOR_LIMIT * (nanstats.quantile(sizes, 0.75) + MIN_NOISE / 2))
    weights = 0.5 ** (np.arange(len(sizes), 0, -1, dtype=sizes.dtype)[:, None] / HALF_LIFE) * ~np.isnan(sizes)
    squares = np.multiply(weights, nanstats.as_zeros(sizes) ** 2, out=sizes)
    total, weight = squares.sum(axis=0), weights.sum(axis=0)
    variance = total / weight
    prior = np.clip(np.sort(variance)[(len(variance) - 1) // 2], variance, MAX_SHRINKAGE**2 * (variance + MIN_NOISE**2))
    correction = 1 + FITTED_RUNS / nanstats.count(residuals).astype(residuals.dtype)

    def pooled(total: Floats, weight: Floats) -> Floats:
        """The standard deviation from a weighted sum of squares, after shrinkage. It works in place."""
        total += SHRINKAGE_RUNS * prior
        total *= correction
        weight += SHRINKAGE_RUNS
        total /= weight
        total += MIN_NOISE**2
        return np.sqrt(total, out=total)

    others = np.maximum(np.subtract(total, squares, out=squares), 0, out=squares)
    leave_one_out = pooled(others, np.subtract(weight, weights, out=weights))
    return pooled(total, weight), leave_one_out


def _dispersion(z_scores: Floats) -> Floats:
    """Each run's median absolute z-score; zero where it has too few series to tell."""
    return np.where(
        nanstats.count(z_scores, axis=1) >= MIN_SERIES_FOR_DISPERSION, nanstats.median(np.abs(z_scores), axis=1), 0
    )


def _inflation(dispersion: Floats, known: tuple[float, float]) -> Floats:
    """The factor by which the noise of a run with this dispersion exceeds the usual."""
    usual, greatest = known
    inflation: Floats = np.maximum(1, np.minimum(dispersion, HOST_MARGIN * greatest) / usual) ** DISPERSION_EXPONENT
    return inflation
