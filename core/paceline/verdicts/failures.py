"""Whose failure is it? The change's own, trunk's, or one that comes and goes."""

from collections import defaultdict

import numpy as np

from paceline.comparison import Verdict
from paceline.evidence import Evidence, RunMatrix
from paceline.stats import gaps
from paceline.stats.gaps import Flags
from paceline.verdicts.finding import Finding

RECENT_RUNS = 50
FLAKY_SPELLS = 2  # One spell of failures is a breakage that was mended.


def judge_failures(evidence: Evidence) -> tuple[dict[int, Finding], set[int]]:
    """A finding for each series that failed at the head, and the columns whose errors those findings took over."""
    failing = np.flatnonzero(evidence.head.failed.any(axis=0)).tolist()
    if not failing:
        return {}, set()
    base, head = gaps.mean(evidence.base.values), gaps.mean(evidence.head.values)
    stand_ins = _stand_ins(evidence)
    sources = {column: column for column in failing}
    for column, candidates in stand_ins.items():
        if column not in sources and np.isnan(head[column]) and not np.isnan(base[column]):
            for source in candidates:
                if evidence.head.failed[:, source].any():
                    sources[column] = source
    spoken_for = {source for column, source in sources.items() if column != source and np.isnan(base[source])}

    results = evidence.head_results(sorted(set(sources.values())))
    findings = {}
    for column, source in sources.items():
        if column not in spoken_for:
            finding = findings[column] = _classify(evidence, column, [column, *stand_ins.get(column, ())])
            finding.error = min((result.error for result in results.get(source, ()) if result.error), default=None)
            values = (float(base[column]), float(head[column]))
            finding.base, finding.head = (None if np.isnan(value) else value for value in values)
    return findings, spoken_for


def _stand_ins(evidence: Evidence) -> dict[int, list[int]]:
    """For a column, the failing columns that may speak for it: a benchmark that dies cannot name all its series."""
    sides = (evidence.history, evidence.base, evidence.head, evidence.later)
    vague = defaultdict(list)
    for column in np.flatnonzero(np.any([side.failed.any(axis=0) for side in sides], axis=0)).tolist():
        name, params, metric = evidence.series[column].identity
        if metric == "time":
            vague[name, params].append(column)
    stand_ins = {}
    for column, series in enumerate(evidence.series):
        name, params, _ = series.identity
        if sources := sorted({*vague.get((name, ()), ()), *vague.get((name, params), ())} - {column}):
            stand_ins[column] = sources
    return stand_ins


def _outcomes(runs: RunMatrix, column: int, sources: list[int]) -> Flags:
    """Whether it failed, for each run that tried the series."""
    measured = ~np.isnan(runs.values[:, column])
    failed = runs.failed[:, sources].any(axis=1) & ~measured
    outcomes: Flags = failed[failed | measured]
    return outcomes


def _classify(evidence: Evidence, column: int, sources: list[int]) -> Finding:
    history, base, head, later = (
        _outcomes(runs, column, sources) for runs in (evidence.history, evidence.base, evidence.head, evidence.later)
    )
    recent = history[-RECENT_RUNS:]
    spells = np.count_nonzero(recent[:-1] & ~recent[1:])
    if base.any() and base.all():
        return Finding("trunk", "Fails at the base too")
    if base.any():
        return Finding("flaky", f"Also failed in {base.sum()} of the base's {len(base)} runs")
    if spells >= FLAKY_SPELLS:
        return Finding("flaky", f"Comes and goes on trunk: failed in {recent.sum()} of its last {len(recent)} runs")
    if later[-1:].any():
        return Finding("trunk", "Ran at the base, but trunk has since begun to fail too")
    if not head.all():
        verdict: Verdict = "failure" if head.mean() >= 0.5 else "suspect"
        return Finding(verdict, f"Failed in {head.sum()} of {len(head)} runs here, and not at the base")
    if not len(evidence.base):
        return Finding("failure", "Fails here, and no run of the base tells whether it did there")
    return Finding("failure", "Fails here and ran at the base" if len(base) else "Fails here, and the base lacks it")
