"""A verdict for each series of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from paceline.comparison import Doubt, Row
from paceline.evidence import Acceptance, Evidence, Series
from paceline.policy import Policy
from paceline.stats import nanstats
from paceline.stats.multiplicity import Multiplicity
from paceline.verdicts.cost_matrices import base_values
from paceline.verdicts.doubts import weigh_doubts
from paceline.verdicts.failures import judge_failures
from paceline.verdicts.paired import judge_paired
from paceline.verdicts.rows import new_row, slowdown
from paceline.verdicts.unpaired import StreamRows, judge_unpaired

_COUNTED = ("failure", "regression", "suspect")  # Towards the status, unless excused.


@dataclass(frozen=True)
class Judgement:
    """What `judge` returns. Notes are sentences that hold for many rows at once, and doubts say what was not seen."""

    rows: list[Row]
    notes: list[str]
    doubts: list[str] = field(default_factory=list)


def judge(evidence: Sequence[Evidence], policy: Policy) -> Judgement:
    """A row for each series of every stream in one comparison, under one family-wise false-positive rate."""
    floors = [_floors(one, policy) for one in evidence]
    counts = [_measured_at_head(one, its_floors) for one, its_floors in zip(evidence, floors, strict=True)]
    multiplicity = Multiplicity(rows=max(1, sum(counts)), streams=max(1, sum(map(bool, counts))))
    rows, notes, far_worse = [], [], set()
    for one, its_floors in zip(evidence, floors, strict=True):
        by_column, its_notes, above_level = _judge_stream(one, its_floors, policy.resolution, multiplicity)
        notes += its_notes
        for column, floor in its_floors.items():
            if row := by_column.get(column):
                row.testbed, row.suite = one.testbed, one.suite
                row.doubt = row.doubt or _doubt_of(row)
                if policy.mute or row.verdict in _COUNTED or row.doubt:
                    _excuse(row, one.series[column], one.accepted.get(column), floor, policy)
                if row.unresolved and (column in above_level or _is_far_worse(row, max(policy.resolution, floor))):
                    far_worse.add(id(row))
                rows.append(row)
    return Judgement(rows, notes, weigh_doubts(rows, far_worse, policy.resolution))


def _doubt_of(row: Row) -> Doubt | None:
    """What hid the row's change, if its verdict is not one that counts by itself."""
    if row.verdict in _COUNTED:
        return None
    if row.verdict == "missing":
        return "missing"
    if row.verdict == "environment":
        return "host"
    if row.error and row.head is None:
        return "error"
    return "noise" if row.unresolved else None


def _is_far_worse(row: Row, resolution: float) -> bool:
    if row.change is None:  # From zero.
        return bool(row.head and (row.head > 0) == (row.better == "lower"))
    return slowdown(row, row.change) > resolution + 1e-9


def _floors(evidence: Evidence, policy: Policy) -> dict[int, float]:
    """The floor of each column that is not ignored."""
    if not policy.floors and not policy.ignore:
        return dict.fromkeys(range(len(evidence.series)), policy.floor)
    places = ((evidence.testbed, evidence.suite, series.identity) for series in evidence.series)
    return {column: policy.floor_for(*place) for column, place in enumerate(places) if not policy.ignores(*place)}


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
    edited = _edited(evidence).tolist()
    rows: dict[int, Row] = {}
    compared = {}
    for column, floor in floors.items():
        series = evidence.series[column]
        if results := evidence.paired.get(column):
            rows[column] = judge_paired(series, results, floor, multiplicity.rows)
        elif has_head[column] and has_base[column] and not edited[column]:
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
        still_counts = other and other.verdict == "regression" and failure.verdict != "failure"
        if not (other and other.paired) and not still_counts:
            rows[column] = failure
    return unpaired._replace(rows=rows)


def _edited(evidence: Evidence) -> nanstats.Flags:
    """The series whose benchmark's own code differs between the sides."""
    base, head = (side.definitions.max(axis=0, initial=0) for side in (evidence.base, evidence.head))
    edited: nanstats.Flags = (base != head) & (base != 0) & (head != 0)
    return edited


def _why_added(evidence: Evidence, column: int) -> str:
    if not len(evidence.base):
        return "No run of the base to compare with"
    return "Runs here, and failed at the base" if evidence.base.failed[:, column].any() else "Not measured at the base"


def _excuse(row: Row, series: Series, acceptance: Acceptance | None, floor: float, policy: Policy) -> None:
    """Set `row.excused` if the policy or an acceptance keeps it from counting towards the status."""
    place = (row.testbed, row.suite, series.identity)
    if policy.mutes(*place):
        row.excused = "muted"
    if row.excused or not (row.verdict in _COUNTED or row.doubt):
        return
    if not policy.gates(*place, "failure" if row.verdict == "failure" else "regression"):
        row.excused = "not gated"
    elif acceptance and row.error is None:
        if _has_grown(row, acceptance, floor):
            row.reason += "; it has grown since it was accepted"
        else:
            row.excused = "accepted"


def _has_grown(row: Row, acceptance: Acceptance, floor: float) -> bool:
    """Whether the lower bound of the row's slowdown exceeds the accepted one by more than the floor."""
    if row.base and acceptance.change is not None:
        accepted = row.base * (1 + acceptance.change)
    elif acceptance.head is not None:
        accepted = acceptance.head
    else:
        return True
    heads = [(row.base or 0) * (1 + end) for end in row.interval] if row.interval else [row.head or 0]
    sign = 1 if row.better == "lower" else -1
    return min(sign * (head - accepted) for head in heads) > (floor + 1e-9) * abs(accepted)
