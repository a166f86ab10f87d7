"""What the samples of the two sides add to their values. Few series need them, since loading them is slow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paceline.evidence import Evidence
from paceline.stats import without_history
from paceline.stats.nanstats import Flags, Floats
from paceline.stats.ticks import are_multiples, infer_ticks
from paceline.units import SECONDS
from paceline.verdicts.cost_matrices import CostMatrices
from paceline.wire import Result

MIN_SAMPLES = 3  # On each side, for an effect to be more than one number against another.
SAMPLE_TOLERANCE = 0.002  # Of a tick.


class Spread(NamedTuple):
    """An entry for each series."""

    standard_error: Floats  # Of the difference of the sides, as a cost.
    sampled: Flags  # Both sides have several samples,
    restarted: Flags  # and they are of several processes.


def spread_of(evidence: Evidence, costs: CostMatrices, among: Flags) -> Spread:
    """How much the samples of these series vary."""
    columns = costs.columns[among].tolist()
    errors, (sampled, restarted) = np.zeros(len(columns)), np.ones((2, len(columns)), bool)
    sizes = zip(costs.scale.logarithmic[among].tolist(), costs.scale.reference[among].tolist(), strict=True)
    sides = (evidence.base_results(columns), evidence.head_results(columns)) if columns else ()
    for position, (column, (logarithmic, reference)) in enumerate(zip(columns, sizes, strict=True)):
        for side in sides:
            if results := [result for result in side.get(column, ()) if result.samples]:
                value = max(result.value or 0 for result in results) if logarithmic else 0
                errors[position] = math.hypot(errors[position], _standard_error(results) / (value or reference))
            sampled[position] &= sum(map(_sample_count, results)) >= MIN_SAMPLES
            restarted[position] &= sum(len(set(result.processes or [0])) for result in results) > 1
    return Spread(errors, sampled, sampled & restarted)


def tick_sizes(evidence: Evidence, costs: CostMatrices, base: Floats) -> Floats:
    """The cost of moving one tick from the base towards the head; zero for a series that shows no ticks."""
    trunk = (evidence.history if len(evidence.history) else evidence.base).values[:, costs.columns]
    head = np.vstack([evidence.head.values[:, costs.columns], evidence.base.values[:, costs.columns]])
    series = [evidence.series[column] for column in costs.columns.tolist()]
    is_time, is_rate = (np.array([test(one.unit) for one in series]) for test in (SECONDS.__eq__, _is_rate))
    ticks = np.where(costs.exact, 0, infer_ticks(trunk, head, is_time))
    # A rate is often one over a rounded time.
    inverted = is_rate & costs.scale.logarithmic & ~costs.exact & (ticks == 0) & (head > 0).any(axis=0)
    with np.errstate(divide="ignore", over="ignore"):
        ticks[inverted] = infer_ticks(1 / trunk[:, inverted], 1 / head[:, inverted], np.ones(inverted.sum(), bool))
        both = np.vstack([base, head])
        least = np.fmin.reduce(np.where(inverted, 1 / both, both), axis=0)
    moved = np.flatnonzero((ticks > 0) & (head != base).any(axis=0))
    results = evidence.head_results(costs.columns[moved].tolist()) if len(moved) else {}
    for position in moved.tolist():  # A median may be round by chance. Its samples then are not.
        shown = np.array([each for one in results.get(costs.columns[position], ()) for each in _shown(one) if each])
        shown = 1 / shown if inverted[position] else shown
        near = shown[shown < 4 * abs(least[position]), None]
        ticks[position] *= are_multiples(near, ticks[position, None], SAMPLE_TOLERANCE).item()
    steps = ticks / np.maximum(ticks, np.where(costs.scale.logarithmic & (least > 0), least, costs.scale.reference))
    return np.where(costs.scale.logarithmic, np.log1p(steps), steps)


def _is_rate(unit: str) -> bool:
    return unit.endswith("/s")


def _shown(result: Result) -> list[float | None]:
    """The numbers that the tool read, as far as they are kept."""
    return [*(result.samples or ()), *((result.summary.min, result.summary.max) if result.summary else ())]


def _spread(result: Result) -> float | None:
    """About a standard deviation, where only a summary is left of the samples: by the tool, or by retention."""
    summary, value = result.summary, result.value
    if not summary or value is None or len(result.samples or ()) > len(set(result.processes or [0])):
        return None
    if summary.spread is not None or summary.min is None or summary.max is None:
        return summary.spread
    # Outliers lie to one side, so the nearer end of the range says more about the rest.
    return min(abs(value - summary.min), abs(summary.max - value)) / 2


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
