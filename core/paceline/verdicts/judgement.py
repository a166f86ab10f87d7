"""A verdict for each series of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paceline.comparison import Row
from paceline.evidence import Acceptance, Evidence, Series
from paceline.policy import Policy
from paceline.stats import gaps
from paceline.verdicts.failures import judge_failures
from paceline.verdicts.finding import Budget, Finding
from paceline.verdicts.paired import judge_paired
from paceline.verdicts.sides import base_values
from paceline.verdicts.unpaired import judge_unpaired

_COUNTED = ("failure", "regression", "suspect")  # Towards the status, unless excused.


@dataclass(frozen=True)
class Judgement:
    rows: list[Row]
    notes: list[str]


def judge(evidence: Sequence[Evidence], policy: Policy) -> Judgement:
    """Judge every testbed and suite of one comparison, under one false-alarm budget."""
    floors = [_floors(one, policy) for one in evidence]
    counts = [_measured_at_head(one, its_floors) for one, its_floors in zip(evidence, floors, strict=True)]
    budget = Budget(rows=max(1, sum(counts)), suites=max(1, sum(map(bool, counts))))
    rows, notes = [], []
    for one, its_floors in zip(evidence, floors, strict=True):
        findings, its_notes = _findings(one, its_floors, budget)
        notes += its_notes
        for column, floor in its_floors.items():
            if finding := findings.get(column):
                row = _row(one, one.series[column], finding)
                if policy.mute or finding.verdict in _COUNTED:
                    _excuse(row, one.series[column], one.accepted.get(column), floor, policy)
                rows.append(row)
    return Judgement(rows, notes)


def _floors(evidence: Evidence, policy: Policy) -> dict[int, float]:
    """The floor of each column that is not ignored."""
    if not policy.floors and not policy.ignore:
        return dict.fromkeys(range(len(evidence.series)), policy.floor)
    places = ((evidence.testbed, evidence.suite, series.identity) for series in evidence.series)
    return {column: policy.floor_for(*place) for column, place in enumerate(places) if not policy.ignores(*place)}


def _measured_at_head(evidence: Evidence, floors: dict[int, float]) -> int:
    return len(floors.keys() & {*np.flatnonzero(gaps.count(evidence.head.values)).tolist(), *evidence.paired})


def _findings(evidence: Evidence, floors: dict[int, float], budget: Budget) -> tuple[dict[int, Finding], list[str]]:
    failures, spoken_for = judge_failures(evidence)
    base, base_is_earlier = base_values(evidence)
    head = gaps.mean(evidence.head.values)
    has_base, has_head, edited = (flags.tolist() for flags in (~np.isnan(base), ~np.isnan(head), _edited(evidence)))
    findings: dict[int, Finding] = {}
    compared = {}
    for column, floor in floors.items():
        if results := evidence.paired.get(column):
            findings[column] = judge_paired(evidence.series[column], results, floor, budget.rows)
        elif has_head[column] and has_base[column] and not edited[column]:
            compared[column] = floor
        elif column in failures or column in spoken_for:
            continue
        elif has_head[column] and has_base[column]:
            reason = "The benchmark's own code changed, so its numbers start afresh"
            findings[column] = Finding("added", reason, float(base[column]), float(head[column]))
        elif has_head[column]:
            findings[column] = Finding("added", _why_added(evidence, column), head=head[column])
        elif has_base[column] and not base_is_earlier[column] and evidence.head_is_complete:
            findings[column] = Finding("missing", "Measured at the base, but not here", base=base[column])

    notes: list[str] = []
    if compared:
        measured, notes = judge_unpaired(evidence, compared, base, base_is_earlier, budget)
        findings |= measured
    for column, failure in failures.items():
        # Where only some runs failed, a regression in the others still counts.
        other = findings.get(column)
        if not other or not (other.paired or (other.verdict == "regression" and failure.verdict != "failure")):
            findings[column] = failure
    return findings, notes


def _edited(evidence: Evidence) -> gaps.Flags:
    base, head = (side.definitions.max(axis=0, initial=0) for side in (evidence.base, evidence.head))
    edited: gaps.Flags = (base != head) & (base != 0) & (head != 0)
    return edited


def _why_added(evidence: Evidence, column: int) -> str:
    if not len(evidence.base):
        return "No run of the base to compare with"
    return "Runs here, and failed at the base" if evidence.base.failed[:, column].any() else "Not measured at the base"


def _row(evidence: Evidence, series: Series, finding: Finding) -> Row:
    return Row(
        testbed=evidence.testbed,
        suite=evidence.suite,
        name=series.identity.name,
        params=dict(series.identity.params),
        metric=series.identity.metric,
        unit=series.unit,
        better=series.better,
        base=finding.base,
        head=finding.head,
        change=finding.change,
        interval=finding.interval,
        detectable=finding.detectable,
        noise=finding.noise,
        verdict=finding.verdict,
        reason=finding.reason,
        error=finding.error,
        paired=finding.paired,
    )


def _excuse(row: Row, series: Series, acceptance: Acceptance | None, floor: float, policy: Policy) -> None:
    place = (row.testbed, row.suite, series.identity)
    if policy.mutes(*place):
        row.excused = "muted"
    if row.excused or row.verdict not in _COUNTED:
        return
    if not policy.gates(*place, "failure" if row.verdict == "failure" else "regression"):
        row.excused = "not gated"
    elif acceptance and row.error is None:
        if _has_grown(row, acceptance, floor):
            row.reason += "; it has grown since it was accepted"
        else:
            row.excused = "accepted"


def _has_grown(row: Row, acceptance: Acceptance, floor: float) -> bool:
    """Whether even the mild end of the row's interval is worse than what was accepted, by more than the floor."""
    if row.base and acceptance.change is not None:
        accepted = row.base * (1 + acceptance.change)
    elif acceptance.head is not None:
        accepted = acceptance.head
    else:
        return True
    heads = [(row.base or 0) * (1 + end) for end in row.interval] if row.interval else [row.head or 0]
    sign = 1 if row.better == "lower" else -1
    return min(sign * (head - accepted) for head in heads) > (floor + 1e-9) * abs(accepted)
