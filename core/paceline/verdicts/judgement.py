"""A verdict for each series of a comparison."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from paceline.comparison import Doubt, Row
from paceline.evidence import Evidence
from paceline.policy import Policy
from paceline.stats import nanstats
from paceline.stats.multiplicity import Multiplicity
from paceline.text import plural
from paceline.verdicts.cost_matrices import base_values
from paceline.verdicts.doubts import weigh_doubts
from paceline.verdicts.excuses import COUNTED, apply_acceptance, apply_policy
from paceline.verdicts.failures import judge_failures
from paceline.verdicts.paired import is_touched, judge_paired
from paceline.verdicts.precedence import better_of
from paceline.verdicts.rows import may_be_worse, new_row, slowdown
from paceline.verdicts.statements import Statements, statements_of
from paceline.verdicts.unpaired import StreamRows, judge_unpaired


@dataclass(frozen=True)
class Judgement:
    """What `judge` returns. Notes are sentences that hold for many rows at once, and doubts say what was not seen."""

    rows: list[Row]
    notes: list[str]
    doubts: list[str] = field(default_factory=list)


def judge(evidence: Sequence[Evidence], policy: Policy) -> Judgement:
    """A row for each series of every stream in one comparison, under one family-wise false-positive rate."""
    stated = [statements_of(one) for one in evidence]
    floors = [_floors(one, policy, own) for one, own in zip(evidence, stated, strict=True)]
    counts = [
        math.ceil(_measured_at_head(one, its_floors) / one.reported_share)
        for one, its_floors in zip(evidence, floors, strict=True)
    ]
    untouched = sum(
        is_touched(results) is False
        for one, its_floors in zip(evidence, floors, strict=True)
        for column, results in one.paired.items()
        if column in its_floors
    )
    multiplicity = Multiplicity(max(1, sum(counts)), max(1, sum(map(bool, counts))), untouched)
    rows, notes, far_worse, outgrown = [], [], set(), []
    for one, its_floors, statements in zip(evidence, floors, stated, strict=True):
        by_column, its_notes, above_level = _judge_stream(one, its_floors, policy.resolution, multiplicity)
        notes += its_notes
        for column, floor in its_floors.items():
            if row := by_column.get(column):
                row.testbed, row.suite = one.testbed, one.suite
                row.doubt = row.doubt or _doubt_of(row)
                if column in statements:
                    statements[column].annotate(row, policy)
                if policy.mute or row.verdict in COUNTED or row.doubt:
                    apply_policy(row, policy)
                acceptance = one.accepted.get(column)
                if acceptance and apply_acceptance(row, acceptance, floor, policy.resolution):
                    outgrown.append(row)
                is_above_level = column in above_level and not row.paired
                if row.unresolved and (is_above_level or _is_far_worse(row, max(policy.resolution, floor))):
                    far_worse.add(id(row))
                rows.append(row)
    doubts = weigh_doubts(rows, far_worse, policy.resolution)
    if count := sum(row.verdict in COUNTED or bool(row.doubt) for row in outgrown):
        doubts.insert(0, f"{plural(count, 'benchmark')} outgrew what was accepted: mend that, or accept again.")
    return Judgement(rows, [*reach_notes(rows), *notes], doubts)


def reach_notes(rows: Sequence[Row]) -> list[str]:
    """How many of the benchmarks that were measured in turn the change reaches, if that is known of any."""
    measured = [row for row in rows if row.paired and row.verdict != "missing"]
    by_benchmark = {(row.testbed, row.suite, row.identity.benchmark): row.touched for row in measured}
    counts = Counter(by_benchmark.values())
    if counts[None] == len(by_benchmark):
        return []
    whole = plural(len(by_benchmark), "benchmark") + " measured in turn" * (not all(row.paired for row in rows))
    if counts[None] and not counts[True]:
        return [f"{counts[None]:,} of {whole} may run code that this changes."]
    unknown = f", and {counts[None]:,} more may" * bool(counts[None])
    return [f"{counts[True]:,} of {whole} {'runs' if counts[True] == 1 else 'run'} code that this changes{unknown}."]


def _doubt_of(row: Row) -> Doubt | None:
    """What hid the row's change, if its verdict is not one that counts by itself."""
    if row.verdict in COUNTED:
        return None
    if row.verdict == "missing":
        return "missing"
    if row.verdict == "environment":
        return "host"
    if row.is_unmeasured:
        return "error"
    if not row.unresolved:
        return None
    return "unsettled" if row.paired else "noise"


def _is_far_worse(row: Row, resolution: float) -> bool:
    if row.change is None:  # From zero.
        return bool(row.head and (row.head > 0) == (row.better == "lower"))
    return slowdown(row, row.change) > resolution + 1e-9


def _floors(evidence: Evidence, policy: Policy, stated: Mapping[int, Statements]) -> dict[int, float]:
    """The floor of each column that is not ignored."""
    if not (policy.floors or policy.ignore or stated):
        return dict.fromkeys(range(len(evidence.series)), policy.floor)
    places = ((evidence.testbed, evidence.suite, series.identity) for series in evidence.series)
    return {
        column: stated[column].floor(policy, *place) if column in stated else policy.floor_for(*place)
        for column, place in enumerate(places)
        if not policy.ignores(*place)
    }


def _measured_at_head(evidence: Evidence, floors: dict[int, float]) -> int:
    return len(floors.keys() & {*np.flatnonzero(nanstats.count(evidence.head.values)).tolist(), *evidence.paired})


def _judge_stream(
    evidence: Evidence, floors: dict[int, float], resolution: float, multiplicity: Multiplicity
) -> StreamRows:
    """The rows of one stream by column, before the policy excuses any, and notes about the whole stream."""
    failures, absorbed = judge_failures(evidence)
    base, base_is_earlier = base_values(evidence)
    head = nanstats.mean(evidence.head.values)
    has_base, has_head = (~np.isnan(base)).tolist(), (~np.isnan(head)).tolist()
    edited, any_unpaired = _edited(evidence).tolist(), any(has_head)
    rows: dict[int, Row] = {}
    compared = {}
    for column, floor in floors.items():
        series = evidence.series[column]
        if has_head[column] and has_base[column] and not edited[column]:
            compared[column] = floor
        elif column in failures or column in absorbed:
            continue
        elif has_head[column] and has_base[column]:
            reason = "The benchmark's own code changed, so its numbers start afresh"
            row = rows[column] = new_row(series, "added", reason, float(base[column]), float(head[column]))
            row.unresolved, row.doubt = True, "edited"
        elif has_head[column]:
            row = rows[column] = new_row(series, "added", _why_added(evidence, column), head=head[column])
            row.doubt = None if len(evidence.base) or evidence.is_new else "no baseline"
        elif has_base[column] and not base_is_earlier[column] and evidence.head_is_complete:
            rows[column] = new_row(series, "missing", "Measured at the base, but not here", base=base[column])

    unpaired = judge_unpaired(evidence, compared, resolution, base, base_is_earlier, multiplicity)
    rows |= unpaired.rows
    for column, failure in failures.items():
        # Where only some runs failed, a regression in the others still counts.
        other = rows.get(column)
        if not (other and other.verdict == "regression" and failure.verdict != "failure"):
            rows[column] = failure
    for column in evidence.paired.keys() & floors.keys():
        paired = _paired_row(evidence, column, floors[column], resolution, multiplicity, has_base[column])
        # Where all results are paired, none is missing for lack of an unpaired one.
        other = rows.get(column) if any_unpaired or column in failures else None
        rows[column] = better_of(paired, other, evidence.paired[column])
    return unpaired._replace(rows=rows)


def _paired_row(
    evidence: Evidence, column: int, floor: float, resolution: float, multiplicity: Multiplicity, is_tracked: bool
) -> Row:
    row = judge_paired(
        evidence.series[column], evidence.paired[column], floor, multiplicity.rows, multiplicity.untouched
    )
    if row.verdict in ("suspect", "unchanged"):
        row.unresolved |= may_be_worse(row, max(resolution, floor)) or _is_far_worse(row, max(resolution, floor))
    elif row.verdict == "added" and is_tracked:
        row.doubt = "no baseline"
    return row


def _edited(evidence: Evidence) -> nanstats.Flags:
    """The series whose benchmark's own code differs between the sides."""
    base, head = (side.definitions.max(axis=0, initial=0) for side in (evidence.base, evidence.head))
    edited: nanstats.Flags = (base != head) & (base != 0) & (head != 0)
    return edited


def _why_added(evidence: Evidence, column: int) -> str:
    if not len(evidence.base):
        return "No run of the base to compare with"
    return "Runs here, and failed at the base" if evidence.base.failed[:, column].any() else "Not measured at the base"
