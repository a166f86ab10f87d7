"""Tests the series whose noise trunk has shown: each by its z-score, and then the run as a whole for a common shift."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paceline.stats import host_model, nanstats
from paceline.stats.effects import Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MIN_NOISE, HistoryModel, difference_noise, has_recurred
from paceline.stats.multiplicity import FOR_REGRESSION, FOR_SUSPECT, STREAM_EXPONENT, Strictness, Thresholds
from paceline.stats.nanstats import MAD_TO_DEVIATION, Floats, Indices

INTERVAL_Z = 2.2  # The standard errors that hold 95% of real runs.
LEVEL_VARIANCE = 0.25  # The share of a run's variance that lies in the level, and that repeats do not average out.
SHORT_HISTORY = 20  # Runs under which a history says little about its tail.
SHORT_HISTORY_EXPONENT = 0.7  # Thresholds grow with this power of how far a history falls short of that.
LARGE_EFFECT = 1.4  # 4 times: significant whatever trunk's tail, if it also exceeds LARGE_EFFECT_Z.
LARGE_EFFECT_IF_SHORT = 0.6  # 1.8 times, in a short history.
LARGE_EFFECT_Z = 3.5  # In standard deviations of the difference between two runs.
OUTLIER_Z = 5.0  # In robust standard deviations, for a run of a flaky series to be an outlier.

QUIET_SHARE, MIN_QUIET_SERIES = 1 / 3, 6  # The series that a run's shift is read from.
SHIFT_SHARE = 0.35  # The shift is the effect that at least this share of them reach.
MIN_SHIFT_DEVIATION = 0.012
SHIFT_SUSPECT_Z = 2.8
SHIFT_REGRESSION_Z = 5.0
BEYOND_LARGEST_SHIFT = 1.25  # A regression must also be this many times the largest shift on trunk.
MIN_SHIFTED_SHARE = 0.3  # Of the series quiet enough to show a shift, the share that must, for it to be the run's.


def estimate(model: HistoryModel, head: Floats, floors: Floors, streams: int) -> Effects:
    """Each series' effect and verdict. `head` is runs by series, and `streams` share the false-positive rate."""
    by_run = model.effects(head)
    pooled = nanstats.mean(by_run)  # Unlike a median, a mean lets no re-run outvote an earlier one.
    run_noise = model.noise_given(pooled)
    standard_error = run_noise * np.sqrt(LEVEL_VARIANCE + (1 - LEVEL_VARIANCE) / nanstats.count(head))
    low, high = model.plausible_levels()
    size = pooled - np.clip(pooled, low, high)
    as_measured = nanstats.mean(head) - model.level
    unadjusted = as_measured - np.clip(as_measured, low, high)  # With the host's effect left in.
    penalty = _short_history_penalty(model)
    thresholds = Thresholds(model.z_scores, streams)

    def significant_size(direction: int, floor: Floats, strictness: Strictness) -> Floats:
        z_scores = np.where(direction * size > floor, direction * size / standard_error / penalty, 0)
        return np.maximum(floor, thresholds.step_up(z_scores, direction, strictness) * penalty * standard_error)

    # Where trunk's tail is heavy or barely known, thresholds are high. A very large effect need not reach them.
    is_short = nanstats.count(model.residuals) < SHORT_HISTORY
    large = np.hypot(
        np.where(is_short, LARGE_EFFECT_IF_SHORT, LARGE_EFFECT), LARGE_EFFECT_Z * difference_noise(model.deviations)
    )

    regression_size = significant_size(1, floors.worse, FOR_REGRESSION)
    effects = Effects.blank(len(size))
    effects.size[:] = size
    effects.margin[:] = INTERVAL_Z * standard_error
    effects.detectable[:] = np.clip(large, floors.worse, regression_size)
    effects.noise[:] = np.sqrt(np.maximum(model.noise**2 - MIN_NOISE**2, 0))
    effects.verdict[-size > significant_size(-1, floors.better, FOR_REGRESSION)] = VerdictCode.IMPROVEMENT
    effects.verdict[-unadjusted > np.maximum(floors.better, large)] = VerdictCode.IMPROVEMENT
    effects.verdict[size > significant_size(1, floors.worse, FOR_SUSPECT)] = VerdictCode.SUSPECT
    effects.verdict[size > regression_size] = VerdictCode.REGRESSION
    for verdict, limit in ((VerdictCode.SUSPECT, large / 2), (VerdictCode.REGRESSION, large)):
        escalated = effects.escalate(verdict, unadjusted > np.maximum(floors.worse, limit), Rule.Z_SCORE)
        effects.size[escalated] = unadjusted[escalated]
    _mark_flaky(effects, model, floors)

    single_z = thresholds.step_up(np.zeros(len(size)), 1, FOR_REGRESSION)
    single_size = np.maximum(floors.worse, single_z * penalty * run_noise)  # For one run of one series.
    effects.escalate(VerdictCode.SUSPECT, np.nanmax(by_run, axis=0) - high > single_size, Rule.SINGLE_RUN)
    above_base = np.minimum(as_measured, pooled) - model.base_outlier
    undoes_a_gain = (model.base_outlier < 0) & (above_base > single_size)
    escalated = effects.escalate(VerdictCode.SUSPECT, undoes_a_gain, Rule.BASE_OUTLIER)
    effects.size[escalated] = above_base[escalated]
    _test_run_shift(effects, model, unadjusted, floors, streams)
    return effects


def _short_history_penalty(model: HistoryModel) -> Floats:
    """The factor by which each series' thresholds grow for want of history."""
    penalty: Floats = np.maximum(1, SHORT_HISTORY / nanstats.count(model.residuals)) ** SHORT_HISTORY_EXPONENT
    return penalty


def _mark_flaky(effects: Effects, model: HistoryModel, floors: Floors) -> None:
    """Mark the quiet series that have recurring outliers on trunk, unless this effect is clearly more."""
    worse = np.flatnonzero(effects.size > floors.worse)
    size, residuals = effects.size[worse], model.residuals[:, worse]
    outlier = OUTLIER_Z * np.hypot(MAD_TO_DEVIATION * nanstats.median(np.abs(residuals)), MIN_NOISE)
    to_explain = np.where(effects.verdict[worse] == VerdictCode.UNCHANGED, outlier, size)
    effects.verdict[worse[(size > outlier) & has_recurred(to_explain, residuals)]] = VerdictCode.FLAKY


@dataclass(frozen=True)
class _RunShift:
    """A move of a whole run, which the adjustment for hosts would hide, beside what hosts do to trunk's runs."""

    size: float
    suspect_above: float
    regression_above: float

    @classmethod
    def of(cls, effects: Floats, deviations: Floats) -> Self:
        """The shift in the head's `effects`, given trunk's `deviations`. Negate both to look for an improvement."""
        shifts = nanstats.quantile(deviations, 1 - SHIFT_SHARE, axis=1)
        shifts = shifts[~np.isnan(shifts)]
        usual = float(np.median(shifts))
        above = np.maximum(shifts - usual, 0)  # Rare fast hosts say nothing about how slow a host can be.
        semideviation = np.sqrt(2 * np.sum(above**2) / max(1, len(shifts) - 3))
        deviation = float(np.hypot(semideviation, MIN_SHIFT_DEVIATION))
        far = max(SHIFT_REGRESSION_Z * deviation, BEYOND_LARGEST_SHIFT * float(above.max()))
        size = float(nanstats.quantile(effects, 1 - SHIFT_SHARE))
        return cls(size, usual + SHIFT_SUSPECT_Z * deviation, usual + far)


def _test_run_shift(effects: Effects, model: HistoryModel, unadjusted: Floats, floors: Floors, streams: int) -> None:
    """Give a verdict to the series that moved with the whole run, if that moved by more than hosts move it."""
    shared = model.sharing_a_host
    if shared.sum() < host_model.MIN_SERIES:
        return
    penalty = float(np.median(_short_history_penalty(model)))
    quiet = np.flatnonzero(shared)[_quietest(nanstats.columns(model.deviations, shared))]
    visible = 3 * model.noise
    for direction, floor in ((-1, floors.better), (1, floors.worse)):
        shift = _RunShift.of(direction * unadjusted[quiet], direction * nanstats.columns(model.deviations, quiet))
        shifted = shared & (direction * unadjusted > np.maximum(np.maximum(floor, shift.size / 2), visible))
        if shifted.sum() < MIN_SHIFTED_SHARE * np.count_nonzero(shared & (shift.size > visible)):
            continue
        if shift.size > shift.regression_above * penalty * streams**STREAM_EXPONENT:
            verdict = VerdictCode.REGRESSION if direction > 0 else VerdictCode.IMPROVEMENT
        elif shift.size > shift.suspect_above * penalty and direction > 0:
            verdict = VerdictCode.SUSPECT
        else:
            continue
        shifted &= effects.verdict <= (verdict if direction > 0 else VerdictCode.UNCHANGED)
        effects.verdict[shifted] = verdict
        effects.rule[shifted] = Rule.RUN_SHIFT
        effects.size[shifted] = unadjusted[shifted]
        if verdict == VerdictCode.REGRESSION:
            effects.detectable[shifted] = np.minimum(effects.detectable, np.maximum(floor, visible))[shifted]


def _quietest(deviations: Floats) -> Indices:
    """The series to read a shift from. A change slows all alike and a host does not, so those it spares tell most."""
    filled = nanstats.as_zeros(deviations)
    variances = np.einsum("rs,rs->s", filled, filled) / nanstats.count(deviations)
    return np.argsort(variances)[: max(MIN_QUIET_SERIES, round(QUIET_SHARE * deviations.shape[1]))]
