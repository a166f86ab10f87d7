"""Whose failure is it? The change's own, trunk's, or one that comes and goes."""

from collections import defaultdict

import numpy as np

from paceline.comparison import Row, Verdict
from paceline.evidence import Evidence, RunMatrix
from paceline.stats import nanstats
from paceline.stats.nanstats import Flags
from paceline.stats.recurrence import FLAKY_SPELLS
from paceline.verdicts.cost_matrices import GAP_RUNS
from paceline.verdicts.rows import new_row

RECENT_RUNS = 50
PERSISTENT_RUNS = 3  # What fails in this many runs of the head, and never succeeds, does not just come and go.


def judge_failures(evidence: Evidence) -> tuple[dict[int, Row], set[int]]:
    """A row for each series that failed at the head, and the columns whose errors those rows took over."""
    failing = np.flatnonzero(evidence.head.failed.any(axis=0)).tolist()
    if not failing:
        return {}, set()
    base, head = nanstats.mean(evidence.base.values), nanstats.mean(evidence.head.values)
    stand_ins = _stand_ins(evidence)
    sources = {column: column for column in failing}
    for column, candidates in stand_ins.items():
        if column not in sources and np.isnan(head[column]) and not np.isnan(base[column]):
            for source in candidates:
                if evidence.head.failed[:, source].any():
                    sources[column] = source
    absorbed = {source for column, source in sources.items() if column != source and np.isnan(base[source])}

    results = evidence.head_results(sorted(set(sources.values())))
    rows = {}
    for column, source in sources.items():
        if column not in absorbed:
            verdict, reason = _classify(evidence, column, [column, *stand_ins.get(column, ())])
            values = [None if np.isnan(side[column]) else float(side[column]) for side in (base, head)]
            row = rows[column] = new_row(evidence.series[column], verdict, reason, *values)
            row.unresolved = verdict != "failure" and row.head is None
            row.error = min((result.error for result in results.get(source, ()) if result.error), default=None)
    return rows, absorbed


def _stand_ins(evidence: Evidence) -> dict[int, list[int]]:
    """For a column, the columns whose error may stand for it: a benchmark that dies cannot name all its series."""
    sides = (evidence.history, evidence.base, evidence.head, evidence.later)
    by_benchmark = defaultdict(list)
    for column in np.flatnonzero(np.any([side.failed.any(axis=0) for side in sides], axis=0)).tolist():
        name, params, metric = evidence.series[column].identity
        if metric == "time":
            by_benchmark[name, params].append(column)
    stand_ins = {}
    for column, series in enumerate(evidence.series):
        name, params, _ = series.identity
        if sources := sorted({*by_benchmark.get((name, ()), ()), *by_benchmark.get((name, params), ())} - {column}):
            stand_ins[column] = sources
    return stand_ins


def _outcomes(runs: RunMatrix, column: int, sources: list[int], last: int | None = None) -> Flags:
    """Whether it failed, for each run that tried the series, among the `last` runs."""
    rows = slice(-last if last else None, None)
    measured = ~np.isnan(runs.values[rows, column])
    failed = runs.failed[rows, sources].any(axis=1) & ~measured
    outcomes: Flags = failed[failed | measured]
    return outcomes


def _classify(evidence: Evidence, column: int, sources: list[int]) -> tuple[Verdict, str]:
    """The verdict and reason for a series that failed at the head."""
    history, base, head, later = (
        _outcomes(runs, column, sources) for runs in (evidence.history, evidence.base, evidence.head, evidence.later)
    )
    is_mended = len(later) > 0 and not later[-1]
    if base.any() and base.all() and (evidence.base_is_exact or not is_mended):
        return "trunk", "Fails at the base too" + ", and trunk has since mended it" * is_mended
    # Trunk's newest word on the series. A base that did not try it leaves that to the runs before it.
    newest_runs = evidence.later if len(later) else evidence.history
    failed_last = later[-1] if len(later) else not len(base) and history[-1:].any()
    if flakiness := _flakiness(base, np.concatenate([history, later])[-RECENT_RUNS:]):
        if head.all() and len(head) >= PERSISTENT_RUNS:
            return "suspect", f"{flakiness}, but here it failed in all {len(head)} runs"
        return "flaky", flakiness
    if failed_last and not (evidence.later_is_current and len(_outcomes(newest_runs, column, sources, GAP_RUNS))):
        return "suspect", "Failed when trunk last ran it too, but that was some time ago"
    if failed_last:
        return "trunk", "Ran at the base, but trunk has since begun to fail too" if len(base) else "Fails on trunk too"
    if base.any() or (not len(base) and history[-1:].any()):
        return "suspect", "Failed on trunk before the base too, but trunk has since mended it"
    if not head.all():
        verdict: Verdict = "failure" if head[-1] and head.sum() >= max(2, len(head) / 2) else "suspect"
        return verdict, f"Failed in {head.sum()} of {len(head)} runs here, and not at the base"
    if not len(evidence.base):
        return "failure", "Fails here, and no run of the base tells whether it did there"
    return "failure", "Fails here and ran at the base" if len(base) else "Fails here, and the base lacks it"


def _flakiness(base: Flags, trunk: Flags) -> str | None:
    """What shows that the error comes and goes, if anything does."""
    if base.any() and not base.all():
        return f"Also failed in {base.sum()} of the base's {len(base)} runs"
    if np.count_nonzero(trunk[:-1] & ~trunk[1:]) >= FLAKY_SPELLS:
        return f"Comes and goes on trunk: failed in {trunk.sum()} of its last {len(trunk)} runs"
    return None
