"""A verdict for each series of a comparison."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paceline.comparison import Row, Verdict
from paceline.evidence import Evidence
from paceline.policy import Policy
from paceline.units import format_percent

ENOUGH_RUNS = 5
DEVIATIONS = 6
NOISE_WITHOUT_HISTORY = 0.05


@dataclass(frozen=True)
class Judgement:
    rows: list[Row]
    notes: list[str]


def judge(evidence: Sequence[Evidence], policy: Policy) -> Judgement:
    """Judge every testbed and suite of one comparison, under one false-alarm budget."""
    rows = []
    for one in evidence:
        for column, series in enumerate(one.series):
            where = (one.testbed, one.suite, series.identity)
            if not policy.ignores(*where) and (row := _row(one, column, policy.floor_for(*where))):
                if policy.mutes(*where):
                    row.excused = "muted"
                rows.append(row)
    return Judgement(rows, [])


def _measured(values: NDArray[np.float64]) -> list[float]:
    return [value for value in values.tolist() if not math.isnan(value)]


def _row(evidence: Evidence, column: int, floor: float) -> Row | None:
    series = evidence.series[column]
    bases, heads = _measured(evidence.base.values[:, column]), _measured(evidence.head.values[:, column])
    if pairs := evidence.paired.get(column):
        heads = [result.value for result in pairs if result.value is not None]
        bases = [result.baseline.value for result in pairs if result.baseline and result.baseline.value is not None]
    row = Row(
        testbed=evidence.testbed,
        suite=evidence.suite,
        name=series.identity.name,
        params=dict(series.identity.params),
        metric=series.identity.metric,
        unit=series.unit,
        better=series.better,
        base=statistics.median(bases) if bases else None,
        head=statistics.median(heads) if heads else None,
        verdict="added",
        reason="New in this change",
        paired=bool(pairs),
    )
    if evidence.head.failed[:, column].any():
        row.error = next((result.error for result in evidence.head_results([column]).get(column, ())), None)
        shared = evidence.base.failed[:, column].any()
        row.verdict, row.reason = ("trunk", "Fails at the base too") if shared else ("failure", "Fails here")
    elif row.head is None:
        if row.base is None or not evidence.head_is_complete:
            return None
        row.verdict, row.reason = "missing", "Measured at the base but not here"
    elif row.base is not None:
        row.change = row.head / row.base - 1 if row.base else None
        row.verdict, row.reason = _by_history(row, _measured(evidence.history.values[-30:, column]), floor)
    return row


def _by_history(row: Row, history: list[float], floor: float) -> tuple[Verdict, str]:
    if row.change is None:
        return "unchanged", "The base is zero"
    known = len(history) >= ENOUGH_RUNS and statistics.median(history) != 0
    noise = NOISE_WITHOUT_HISTORY
    if known:
        noise = row.noise = 1.05 * float(np.median(np.abs(np.diff(history)))) / abs(statistics.median(history))
    row.detectable = max(floor, DEVIATIONS * noise)
    row.interval = (row.change - 2 * noise, row.change + 2 * noise)
    worse = (row.change > 0) == (row.better == "lower")
    if abs(row.change) <= row.detectable:
        return "unchanged", f"Within {format_percent(row.detectable)} of the base"
    verdict: Verdict = "improvement" if not worse else "regression" if known else "suspect"
    return verdict, f"{format_percent(row.change)} {'worse' if worse else 'better'}"
