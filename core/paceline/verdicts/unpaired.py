"""Verdicts for series that the base and the head measured in separate runs, each by the test that fits it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from paceline.change_text import format_size
from paceline.comparison import Row
from paceline.evidence import Evidence
from paceline.stats import host_model, nanstats, with_history, without_history
from paceline.stats.effects import Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MIN_RUNS, HistoryModel, difference_noise
from paceline.stats.multiplicity import Multiplicity
from paceline.stats.nanstats import Flags, Floats
from paceline.verdicts.cost_matrices import CostMatrices, is_overdue
from paceline.verdicts.later_trunk import Followed, trunk_followed
from paceline.verdicts.reasons import Estimate, row_of
from paceline.verdicts.rows import new_row
from paceline.verdicts.samples import spread_of, tick_sizes

MIN_TRUNK_RUNS = 3  # For an effect to be more than one number against another, where there are no samples.
NOTABLE_SHIFT = 0.02  # A whole run's shift of this size gets a note.
ONE_TICK = 1.1  # With room for a level that lies between two ticks.
DOUBLING = 0.65  # With room for the error of a level.


class StreamRows(NamedTuple):
    rows: dict[int, Row]  # By column.
    notes: list[str]  # About the whole run.
    above_level: set[int]  # The columns worse than trunk's level by more than the resolution, which a poor base hides.


def judge_unpaired(
    evidence: Evidence,
    floors: Mapping[int, float],
    resolution: float,
    base: Floats,
    base_is_earlier: Flags,
    multiplicity: Multiplicity,
) -> StreamRows:
    """Rows for the columns of `floors`, which all have a value on both sides."""
    if not floors:
        return StreamRows({}, [], set())
    columns = np.array(list(floors))
    costs = CostMatrices.of(evidence, columns, base[columns])
    scale, fractions = costs.scale, np.array(list(floors.values()))
    sizes = Floors(scale.size(fractions, 1), scale.size(fractions, -1))
    ticks = tick_sizes(evidence, costs, base[columns])
    effects, followed = _estimate(evidence, costs, Floors(*np.maximum(sizes, ONE_TICK * ticks)), multiplicity)
    measured = nanstats.mean(costs.head) - costs.base
    _allow_for_ticks(effects, ticks, sizes)

    unseen = np.maximum(resolution, fractions)
    unseen = np.where(scale.logarithmic, np.log1p(unseen), unseen)
    worst = np.where(followed.now, np.minimum(effects.worst, followed.beyond + effects.margin), effects.worst)
    unresolved = worst >= unseen
    reach = np.maximum(effects.size + effects.margin, np.where(unresolved, unseen, -np.inf))
    ends = scale.change(effects.size - effects.margin), scale.change(reach)
    uncalibrated = [not costs.kinds.is_calibrated(host) for host in evidence.head.hosts]
    fields = {
        "base": base[columns],
        "head": nanstats.mean(evidence.head.values)[columns],
        "effect": scale.change(effects.size),
        "margin": np.abs(scale.change(effects.size + effects.margin) - scale.change(effects.size - effects.margin)) / 2,
        "low": np.minimum(*ends),
        "high": np.maximum(*ends),
        "detectable": np.maximum(np.abs(scale.change(effects.detectable)), fractions),
        "noise": effects.noise,
        "verdict": effects.verdict,
        "rule": effects.rule,
        "unresolved": unresolved,
        "trunk_followed": followed.now,
        "trunk_once_followed": followed.long_ago,
        "shows_worse": measured > sizes.worse,
        "shows_better": -measured > sizes.better,
        "base_is_exact": evidence.base_is_exact & ~base_is_earlier[columns],
        "base_is_overdue": is_overdue(evidence, columns),
        "host_is_calibrated": costs.exact | np.isnan(costs.head[uncalibrated]).all(axis=0),
    }
    rows = {}
    by_series = zip(*(fields[name].tolist() for name in Estimate._fields), strict=True)
    for column, one in zip(floors, map(Estimate._make, by_series), strict=True):
        if math.isnan(one.effect):
            host = evidence.head.hosts[int(np.isnan(evidence.head.values[:, column]).argmin())]
            reason = f"Not compared: {costs.kinds.difference(host)}, and trunk has no runs of it on such a host"
            row = rows[column] = new_row(evidence.series[column], "environment", reason, one.base, one.head)
            row.unresolved = True
        else:
            rows[column] = row_of(evidence.series[column], one)
    above_level = set(columns[effects.above_level > unseen].tolist())
    return StreamRows(rows, _shift_notes(evidence, costs, effects, measured), above_level)


def _estimate(
    evidence: Evidence, costs: CostMatrices, floors: Floors, multiplicity: Multiplicity
) -> tuple[Effects, Followed]:
    """Each series' effect and verdict, and whether trunk has since moved the same way."""
    effects = Effects.blank(len(costs.columns))
    size = nanstats.mean(costs.head) - costs.base
    runs = nanstats.count(costs.history)
    later = costs.later - costs.base
    noisy = ~np.isnan(size) & ~costs.exact
    known, thin, exact = noisy & (runs >= MIN_RUNS), noisy & (runs < MIN_RUNS), costs.exact

    if known.any():
        # Costs are near zero, where single precision keeps far more digits than a measurement has, in half the time.
        model = HistoryModel.fit(
            nanstats.columns(costs.history.astype(np.float32), known),
            costs.shards(known),
            costs.may_have_stepped[known],
        )
        effects.put(known, with_history.estimate(model, costs.head[:, known], floors.at(known), multiplicity))
        as_measured = costs.later[:, known] - model.level
        by_shift = effects.rule[known] == Rule.RUN_SHIFT
        later[:, known] = np.where(by_shift, as_measured, model.effects(costs.later[:, known])) - model.base_outlier

    if thin.any():
        spread = spread_of(evidence, costs, thin)
        error = np.maximum(spread.standard_error, difference_noise(costs.history[:, thin]))
        limits = without_history.regression_limits(
            size[thin], spread.sampled, spread.restarted, runs[thin] >= MIN_TRUNK_RUNS, multiplicity.rows
        )
        estimated = without_history.estimate_by_prior(size[thin], error, limits, floors.at(thin), multiplicity.rows)
        effects.put(thin, estimated)

    if exact.any():
        error = np.zeros(len(size))
        moved = exact & (np.abs(size) > np.minimum(*floors))
        error[moved] = spread_of(evidence, costs, moved).standard_error
        estimated = without_history.estimate_exact(size[exact], error[exact], costs.history[:, exact], floors.at(exact))
        effects.put(exact, estimated)
    without_history.hold_to_range(effects, costs.history, costs.base, size, floors, noisy & (runs >= MIN_TRUNK_RUNS))
    return effects, trunk_followed(effects, later, floors, evidence.later_is_current)


def _allow_for_ticks(effects: Effects, ticks: Floats, floors: Floors) -> None:
    """Add each series' tick to its noise. A move of one tick may be rounding, but a doubling is worth a look."""
    effects.worst[:] += np.maximum(ticks - effects.margin, 0)
    effects.above_level[:] -= ticks
    np.maximum(effects.margin, ticks, out=effects.margin)
    np.maximum(effects.noise, ticks, out=effects.noise)
    size = np.abs(effects.size)
    rounding = (size > floors.worse) & (size <= ONE_TICK * ticks) & (effects.verdict == VerdictCode.UNCHANGED)
    effects.rule[rounding] = Rule.ONE_TICK
    effects.escalate(VerdictCode.SUSPECT, rounding & (effects.size > DOUBLING), Rule.ONE_TICK)


def _shift_notes(evidence: Evidence, costs: CostMatrices, effects: Effects, measured: Floats) -> list[str]:
    """A note if the whole run moved, which says whether the hosts explain that."""
    timed = ~costs.exact & costs.scale.logarithmic & ~np.isnan(measured)
    if timed.sum() < host_model.MIN_SERIES:
        return []
    shift = float(np.median(measured[timed]))
    by_shift = effects.verdict[effects.rule == Rule.RUN_SHIFT]
    together = np.mean(measured[timed] * np.sign(shift) > NOTABLE_SHIFT / 2) >= 0.75
    if abs(shift) < NOTABLE_SHIFT or not (together or len(by_shift)):
        return []
    if len(by_shift) and by_shift.max() == VerdictCode.SUSPECT:
        meaning = "which is unusual for these hosts"
    elif len(by_shift):
        meaning = "far more than hosts do"
    elif np.isnan(effects.noise[timed]).all():
        meaning = "and without more history nothing tells the host from the change"
    elif abs(np.median(effects.size[timed])) < abs(shift) / 2:
        meaning = "which hosts also do to trunk's runs, so each row is judged with that taken out"
    else:
        meaning = "which the hosts do not explain"
    size = f"{format_size(math.expm1(min(shift, 100)))} {'worse' if shift > 0 else 'better'}"
    return [f"The whole run of {evidence.suite} on {evidence.testbed} is about {size} than the base's, {meaning}."]
