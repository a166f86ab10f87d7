"""Verdicts for series that the base and the head measured in separate runs, each by the test that fits it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from paceline.comparison import Row
from paceline.evidence import Evidence
from paceline.stats import host_model, nanstats, with_history, without_history
from paceline.stats.effects import Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MIN_RUNS, HistoryModel, difference_noise
from paceline.stats.multiplicity import Multiplicity
from paceline.stats.nanstats import Flags, Floats
from paceline.units import format_percent
from paceline.verdicts.cost_matrices import CostMatrices
from paceline.verdicts.reasons import Estimate, row_of
from paceline.verdicts.rows import may_be_worse, new_row
from paceline.wire import Result

MIN_SAMPLES = 3  # On each side, for an effect to be more than one number against another.
MIN_TRUNK_RUNS = 3  # Or this many runs on trunk.
NOTABLE_SHIFT = 0.02  # A whole run's shift of this size gets a note.


def judge_unpaired(
    evidence: Evidence,
    floors: Mapping[int, float],
    resolution: float,
    base: Floats,
    base_is_earlier: Flags,
    multiplicity: Multiplicity,
) -> tuple[dict[int, Row], list[str]]:
    """Rows for the columns of `floors`, which all have a value on both sides, and notes about the whole run."""
    columns = np.array(list(floors))
    costs = CostMatrices.of(evidence, columns, base[columns])
    scale, fractions = costs.scale, np.array(list(floors.values()))
    sizes = Floors(scale.size(fractions, 1), scale.size(fractions, -1))
    effects, trunk_followed = _estimate(evidence, costs, sizes, multiplicity)

    measured = nanstats.mean(costs.head) - costs.base
    ends = scale.change(effects.size - effects.margin), scale.change(effects.size + effects.margin)
    uncalibrated = [not costs.kinds.is_calibrated(host) for host in evidence.head.hosts]
    fields = {
        "base": base[columns],
        "head": nanstats.mean(evidence.head.values)[columns],
        "effect": scale.change(effects.size),
        "low": np.minimum(*ends),
        "high": np.maximum(*ends),
        "detectable": np.maximum(np.abs(scale.change(effects.detectable)), fractions),
        "noise": effects.noise,
        "verdict": effects.verdict,
        "rule": effects.rule,
        "trunk_followed": trunk_followed,
        "shows_worse": measured > sizes.worse,
        "shows_better": -measured > sizes.better,
        "base_is_exact": evidence.base_is_exact & ~base_is_earlier[columns],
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
            row = rows[column] = row_of(evidence.series[column], one)
            is_settled = row.verdict in ("regression", "trunk")
            row.unresolved = not is_settled and may_be_worse(row, max(resolution, floors[column]))
    return rows, _shift_notes(evidence, costs, effects, measured)


def _estimate(
    evidence: Evidence, costs: CostMatrices, floors: Floors, multiplicity: Multiplicity
) -> tuple[Effects, Flags]:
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
        effects.put(known, with_history.estimate(model, costs.head[:, known], floors.at(known), multiplicity.streams))
        as_measured = costs.later[:, known] - model.level
        by_shift = effects.rule[known] == Rule.RUN_SHIFT
        later[:, known] = np.where(by_shift, as_measured, model.effects(costs.later[:, known])) - model.base_outlier

    if thin.any():
        error, sampled = _sample_errors(evidence, costs, thin)
        error = np.maximum(error, difference_noise(costs.history[:, thin]))
        repeated = sampled | (runs[thin] >= MIN_TRUNK_RUNS)
        estimated = without_history.estimate_by_prior(size[thin], error, repeated, floors.at(thin), multiplicity.rows)
        effects.put(thin, estimated)

    if exact.any():
        error = np.zeros(len(size))
        moved = exact & (np.abs(size) > np.minimum(*floors))
        error[moved], _ = _sample_errors(evidence, costs, moved)
        estimated = without_history.estimate_exact(size[exact], error[exact], costs.history[:, exact], floors.at(exact))
        effects.put(exact, estimated)
    return effects, _trunk_followed(effects, later, floors)


def _sample_errors(evidence: Evidence, costs: CostMatrices, among: Flags) -> tuple[Floats, Flags]:
    """The standard error that samples show for each difference, and whether both sides have enough of them."""
    columns = costs.columns[among].tolist()
    errors, sampled = np.zeros(len(columns)), np.ones(len(columns), bool)
    if not columns:
        return errors, sampled
    sizes = zip(costs.scale.logarithmic[among].tolist(), costs.scale.reference[among].tolist(), strict=True)
    bases, heads = evidence.base_results(columns), evidence.head_results(columns)
    for position, (column, (logarithmic, reference)) in enumerate(zip(columns, sizes, strict=True)):
        for side in (bases, heads):
            if results := [result for result in side.get(column, ()) if result.samples]:
                value = max(result.value or 0 for result in results) if logarithmic else 0
                errors[position] = math.hypot(errors[position], _standard_error(results) / (value or reference))
            sampled[position] &= sum(map(_sample_count, results)) >= MIN_SAMPLES
    return errors, sampled


def _spread(result: Result) -> float | None:
    """The spread that a tool reports, where it kept no samples."""
    return result.summary.spread if result.summary and len(result.samples or ()) == 1 else None


def _sample_count(result: Result) -> int:
    """How many samples the tool took, as far as they tell anything about the spread."""
    kept = len(result.samples or ())
    if result.summary and _spread(result) is not None:
        return result.summary.count or kept
    return kept


def _standard_error(results: Sequence[Result]) -> float:
    """The largest of the runs' own standard errors. How they differ is left out, so a re-run hides nothing."""
    return max(
        without_history.standard_error_of(list(result.by_process().values())) or abs(_spread(result) or 0) / 2
        for result in results
    )


def _trunk_followed(effects: Effects, later: Floats, floors: Floors) -> Flags:
    """Where trunk's newest run, or three in a row, show the head's effect."""
    size = np.abs(effects.size)
    tolerance = np.minimum(size / 2, np.maximum(np.maximum(floors.worse, size / 5), 2 * effects.margin))
    alike = np.abs(nanstats.packed(later) - effects.size) < tolerance
    return np.asarray(np.vstack([alike[-1:], alike[2:] & alike[1:-1] & alike[:-2]]).any(axis=0))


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
    size = f"{format_percent(math.expm1(min(shift, 100)))} {'worse' if shift > 0 else 'better'}"
    return [f"The whole run of {evidence.suite} on {evidence.testbed} is about {size} than the base's, {meaning}."]
