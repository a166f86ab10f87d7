"""Tests the series whose noise trunk has shown: each by its z-score, and then the run as a whole for a common shift."""

import numpy as np

from paceline.stats import host_model, nanstats
from paceline.stats.effects import LARGE_EFFECT, Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MEDIAN_RADIUS, MIN_NOISE, HistoryModel, difference_noise
from paceline.stats.multiplicity import (
    FOR_REGRESSION,
    FOR_SUSPECT,
    STREAM_EXPONENT,
    Multiplicity,
    Strictness,
    Thresholds,
)
from paceline.stats.nanstats import MAD_TO_DEVIATION, Flags, Floats
from paceline.stats.recurrence import FLAKY_SPELLS, TwoLevels, outlier_spells, round_trips
from paceline.stats.run_shift import RunShift

INTERVAL_Z = 2.2  # The standard errors that hold 95% of real runs.
LEVEL_VARIANCE = 0.25  # The share of a run's variance that lies in the level, and that repeats do not average out.
SHORT_HISTORY = 20  # Runs under which a history says little about its tail.
SHORT_HISTORY_EXPONENT = 0.7  # Thresholds grow with this power of how far a history falls short of that.
LARGE_EFFECT_IF_SHORT = 0.6  # 1.8 times: what stands for LARGE_EFFECT in a short history.
LARGE_EFFECT_Z = 3.5  # What a large effect must also exceed, in standard deviations of the difference of two runs.
LARGE_SUSPECT, LARGE_SUSPECT_Z = 0.45, 1.75  # For a suspect: its share of a large effect, and its deviations.
OUTLIER_Z = 5.0  # In robust standard deviations, for a run of a flaky series to be an outlier.
MIN_SHIFTED_SHARE = 0.3  # Of the series quiet enough to show a shift, the share that must, for it to be the run's.
NOTABLE_SIZE = 0.1  # Smaller moves hardly bear on a large slowdown, so trunk is not searched for their like.
AGREEING = 1.5  # In margins: the head and the base are both noisy, so their difference is about √2 times as much.
STEADY_REACH = 2.0  # A host moves a series by at most this many times its largest deviation on trunk.
WIDE_NOISE = 0.08  # Beyond this, a series is examined for two levels.
SIGNATURE_PENALTY = 1.2  # The test by signature is a second look at the same shift, so its limits are higher.


def estimate(model: HistoryModel, head: Floats, floors: Floors, multiplicity: Multiplicity) -> Effects:
    """Each series' effect and verdict. `head` is runs by series."""
    by_run = model.effects(head)
    pooled = nanstats.mean(by_run)  # Unlike a median, a mean lets no re-run outvote an earlier one.
    run_noise = model.noise_given(pooled)
    standard_error = run_noise * np.sqrt(LEVEL_VARIANCE + (1 - LEVEL_VARIANCE) / nanstats.count(head))
    low, high = model.plausible_levels()
    size = pooled - np.clip(pooled, low, high)
    as_measured = nanstats.mean(head) - model.level
    unadjusted = as_measured - np.clip(as_measured, low, high)  # With the host's effect left in.
    penalty = _short_history_penalty(model)
    thresholds = Thresholds(model.z_scores, multiplicity)

    def significant_size(direction: int, floor: Floats, strictness: Strictness) -> Floats:
        z_scores = np.where(direction * size > floor, direction * size / standard_error / penalty, 0)
        return np.maximum(floor, thresholds.step_up(z_scores, direction, strictness) * penalty * standard_error)

    # Where trunk's tail is heavy or barely known, thresholds are high. A very large effect need not reach them.
    is_short = nanstats.count(model.residuals) < SHORT_HISTORY
    least_large = np.where(is_short, LARGE_EFFECT_IF_SHORT, LARGE_EFFECT)
    between_runs = difference_noise(model.deviations)
    large = np.hypot(least_large, LARGE_EFFECT_Z * between_runs)
    half_large = np.hypot(LARGE_SUSPECT * least_large, LARGE_SUSPECT_Z * between_runs)

    regression_size = significant_size(1, floors.worse, FOR_REGRESSION)
    effects = Effects.blank(len(size))
    effects.size[:] = size
    effects.margin[:] = INTERVAL_Z * standard_error
    # A head that agrees with a poor base shows that trunk has stepped. Otherwise the base may be an outlier.
    from_base = np.minimum(*np.abs([pooled - model.newest, as_measured - model.base_run]))
    stepped = np.where(from_base < AGREEING * effects.margin, high, 0)
    dip = _unless_usual(np.maximum(-model.base_run, 0), -model.deviations, is_short)
    as_if_no_host = _unless_usual(as_measured - stepped, model.deviations, is_short) + dip
    effects.worst[:] = np.maximum(pooled - stepped - low + effects.margin, as_if_no_host)
    effects.above_level[:] = np.where(from_base < effects.margin, np.nan, pooled - stepped)
    effects.detectable[:] = np.clip(large, floors.worse, regression_size)
    effects.noise[:] = np.sqrt(np.maximum(model.noise**2 - MIN_NOISE**2, 0))
    effects.verdict[-size > significant_size(-1, floors.better, FOR_REGRESSION)] = VerdictCode.IMPROVEMENT
    effects.verdict[-unadjusted > np.maximum(floors.better, large)] = VerdictCode.IMPROVEMENT
    effects.verdict[size > significant_size(1, floors.worse, FOR_SUSPECT)] = VerdictCode.SUSPECT
    effects.verdict[size > regression_size] = VerdictCode.REGRESSION
    for verdict, limit in ((VerdictCode.SUSPECT, half_large), (VerdictCode.REGRESSION, large)):
        escalated = effects.escalate(verdict, unadjusted > np.maximum(floors.worse, limit), Rule.Z_SCORE)
        effects.size[escalated] = unadjusted[escalated]

    alone = [thresholds.step_up(np.zeros(len(size)), 1, each) * penalty for each in (FOR_SUSPECT, FOR_REGRESSION)]
    single_size = np.maximum(floors.worse, alone[1] * run_noise)  # For one run of one series.
    worst_run = np.nanmax(by_run, axis=0) - high
    effects.escalate(VerdictCode.SUSPECT, worst_run > single_size, Rule.SINGLE_RUN)
    above_base = np.minimum(as_measured, pooled) - model.base_outlier
    undoes_a_gain = (model.base_outlier < 0) & (
        above_base > np.minimum(single_size, np.maximum(floors.worse, half_large))
    )
    escalated = effects.escalate(VerdictCode.SUSPECT, undoes_a_gain, Rule.BASE_OUTLIER)
    effects.size[escalated] = above_base[escalated]
    _mark_outliers(effects, model, floors, worst_run)
    _test_two_levels(effects, model, as_measured, floors, *alone)
    _test_run_shift(effects, model, unadjusted, floors, multiplicity.streams)
    _mark_round_trips(effects, model, pooled, floors)
    return effects


def _short_history_penalty(model: HistoryModel) -> Floats:
    """The factor by which each series' thresholds grow for want of history."""
    penalty: Floats = np.maximum(1, SHORT_HISTORY / nanstats.count(model.residuals)) ** SHORT_HISTORY_EXPONENT
    return penalty


def _unless_usual(sizes: Floats, deviations: Floats, is_short: Flags) -> Floats:
    """`sizes`, less those that trunk's own runs have shown again and again, and which therefore mean nothing."""
    sizes = sizes.copy()
    large = np.flatnonzero((sizes > NOTABLE_SIZE) & ~is_short)
    sizes[large[outlier_spells(sizes[large], deviations[:-1, large]) >= FLAKY_SPELLS]] = 0
    return sizes


def _mark_outliers(effects: Effects, model: HistoryModel, floors: Floors, worst_run: Floats) -> None:
    """Mark as flaky the quiet series that have recurring outliers on trunk, unless this effect is clearly more."""
    sizes = np.where(effects.rule == Rule.SINGLE_RUN, worst_run, effects.size)
    worse = np.flatnonzero(sizes > floors.worse)
    size, residuals = sizes[worse], model.residuals[:, worse]
    outlier = OUTLIER_Z * np.hypot(MAD_TO_DEVIATION * nanstats.median(np.abs(residuals)), MIN_NOISE)
    to_explain = np.where(effects.verdict[worse] == VerdictCode.UNCHANGED, outlier, size)
    residuals *= np.where(effects.rule[worse] == Rule.BASE_OUTLIER, -1, 1)
    recurs = outlier_spells(to_explain, residuals) >= FLAKY_SPELLS
    effects.verdict[worse[(size > outlier) & recurs]] = VerdictCode.FLAKY


def _mark_round_trips(effects: Effects, model: HistoryModel, pooled: Floats, floors: Floors) -> None:
    """Mark as flaky the series whose head is at a level that trunk has gone to and come back from, more than once."""
    is_flagged = (effects.verdict > VerdictCode.FLAKY) | (effects.verdict == VerdictCode.IMPROVEMENT)
    base = model.base_run
    leaves_base = (pooled - base > np.maximum(floors.worse, effects.margin)) & (np.abs(pooled) < np.abs(base) / 2)
    moved = np.flatnonzero(is_flagged | leaves_base)
    home = (model.level + np.where(leaves_base, base, 0))[moved]
    size = np.where(leaves_base, pooled - base, effects.size)[moved]
    levels = nanstats.running_median(model.adjusted(moved), MEDIAN_RADIUS)
    flaky = moved[round_trips(home, home + size, np.vstack([levels, home])) >= FLAKY_SPELLS]
    effects.verdict[flaky], effects.rule[flaky] = VerdictCode.FLAKY, Rule.KNOWN_LEVEL


def _test_two_levels(
    effects: Effects, model: HistoryModel, as_measured: Floats, floors: Floors, suspect_z: Floats, regression_z: Floats
) -> None:
    """Judge the series that jump between far-apart levels by the worse one, and by the noise about it."""
    wide = np.flatnonzero(model.noise > WIDE_NOISE)
    if not len(wide):
        return
    history, head = model.history[:, wide] - model.level[wide], as_measured[wide]
    levels = TwoLevels.of(history)
    noise = np.hypot(levels.noise, MIN_NOISE)
    beyond, floor = head - levels.upper, floors.worse[wide]
    detectable = np.maximum(floor, np.minimum(regression_z[wide] * noise, np.hypot(LARGE_EFFECT_IF_SHORT, 5 * noise)))
    base = model.base_run[wide]
    verdict = np.select(
        [
            beyond > detectable,
            beyond > np.maximum(floor, suspect_z[wide] * noise),
            head - base > np.maximum(floor, 3 * noise),
        ],
        [VerdictCode.REGRESSION, VerdictCode.SUSPECT, VerdictCode.FLAKY],
        VerdictCode.UNCHANGED,
    )
    found = levels.found & (head > levels.lower - 3 * noise)
    jumping = wide[found]
    effects.verdict[jumping], effects.rule[jumping] = verdict[found], Rule.KNOWN_LEVEL
    effects.size[jumping] = np.where(verdict > VerdictCode.FLAKY, beyond, head - base)[found]
    effects.worst[jumping] = (head - levels.lower + INTERVAL_Z * noise)[found]
    effects.above_level[jumping] = np.where(beyond < -3 * noise, head - levels.lower, np.nan)[found]
    effects.margin[jumping] = INTERVAL_Z * noise[found]
    effects.detectable[jumping] = (np.maximum(levels.upper - base, 0) + detectable)[found]


def _test_run_shift(effects: Effects, model: HistoryModel, unadjusted: Floats, floors: Floors, streams: int) -> None:
    """Give a verdict to the series that moved with the whole run, if that moved by more than hosts move it."""
    shared = model.sharing_a_host
    if shared.sum() < host_model.MIN_SERIES:
        return
    penalty = float(np.median(_short_history_penalty(model)))
    deviations = nanstats.columns(model.deviations, shared)
    visible = 3 * model.noise
    for direction, floor in ((-1, floors.better), (1, floors.worse)):
        quiet = RunShift.of_quiet_series(direction * unadjusted[shared], direction * deviations)
        shifts = [(quiet, penalty)]
        if direction > 0:
            signed = RunShift.beyond_signature(unadjusted[shared], deviations)
            best = signed if signed and signed.hidden < quiet.hidden else quiet
            # However the others move, no host hides much of a series that is steady on all of them.
            own_reach = (
                unadjusted[shared] + STEADY_REACH * nanstats.as_zeros(np.fmax.reduce(np.abs(deviations))) * penalty
            )
            reach = np.minimum(best.size + best.hidden * penalty, own_reach)
            effects.worst[shared] = np.maximum(effects.worst[shared], reach)
            shifts += [(signed, penalty * SIGNATURE_PENALTY)] if signed else []
        for shift, factor in shifts:
            if shift.size > shift.regression_above * factor * streams**STREAM_EXPONENT:
                verdict = VerdictCode.REGRESSION if direction > 0 else VerdictCode.IMPROVEMENT
            elif shift.size > shift.suspect_above * factor and direction > 0:
                verdict = VerdictCode.SUSPECT
            else:
                continue
            shifted = shared & (direction * unadjusted > np.maximum(np.maximum(floor, shift.size / 2), visible))
            if shifted.sum() < MIN_SHIFTED_SHARE * np.count_nonzero(shared & (shift.size > visible)):
                continue
            shifted &= effects.verdict <= (verdict if direction > 0 else VerdictCode.UNCHANGED)
            effects.verdict[shifted] = verdict
            effects.rule[shifted] = Rule.RUN_SHIFT
            effects.size[shifted] = unadjusted[shifted]
            if verdict == VerdictCode.REGRESSION:
                effects.detectable[shifted] = np.minimum(effects.detectable, np.maximum(floor, visible))[shifted]
