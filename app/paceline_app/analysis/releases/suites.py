"""One stream between a report's two ends: its overall change for each metric, and the series that came and went."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from paceline.release_report import MOST_LISTED, NO_MEAN, SuiteChange, Turnover
from paceline.stats.overall import CONTEXT, MIN_COMMITS, OverallChange, overall_change
from paceline.units import Better
from paceline_app.analysis.baseline import awaited_shards
from paceline_app.analysis.releases.legs import Leg, Surroundings, Way
from paceline_app.memory import kept
from paceline_app.store import catalog, results, slot_sets
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.streams import Stream
from paceline_app.store.trunk import MeasuredCommit

_NEIGHBOURS = 3  # A series that this many commits on each side of an end have, the end only skipped.
_CACHED_LEGS = 3000


class StreamSummary:
    def __init__(self, connection: Connection, project: Project, way: Way) -> None:
        self._connection, self._policy, self._way = connection, project.settings.policy, way
        self._place: dict[str, Any] = {"testbed": way.stream.testbed, "suite": way.stream.suite}
        ends = [_slots_at(around) for around in (way.base, way.head)]
        self._known = catalog.of_slots(connection, way.stream, ends[0] | ends[1])
        self._at_base, self._at_head = (set(self._known.columns_of(slots).tolist()) for slots in ends)

    def turnover(self) -> Turnover | None:
        added, removed = (
            sorted(str(self._known.series[column].identity) for column in one - other)
            for one, other in ((self._at_head, self._at_base), (self._at_base, self._at_head))
        )
        if not (added or removed):
            return None
        counts = {"added_count": len(added), "removed_count": len(removed)}
        return Turnover(**self._place, **counts, added=added[:MOST_LISTED], removed=removed[:MOST_LISTED])

    def changes(self) -> list[SuiteChange]:
        """One for each metric, since a mean of times and sizes would mean nothing. Muted series are left out."""
        groups: dict[tuple[str, Better], list[int]] = defaultdict(list)
        for column in sorted(self._at_base & self._at_head or self._at_head or self._at_base):
            one = self._known.series[column]
            named = (self._way.stream.testbed, self._way.stream.suite, one.identity)
            if not (self._policy.mutes(*named) or self._policy.ignores(*named)):
                groups[one.identity.metric, one.better].append(column)
        return [self._change(*key, groups[key]) for key in sorted(groups, key=lambda key: (key[0] != "time", key))]

    def _change(self, metric: str, better: Better, columns: list[int]) -> SuiteChange:
        way, units = self._way, {self._known.series[column].unit for column in columns}
        fields = self._place | {"metric": metric, "better": better, "unit": units.pop() if len(units) == 1 else ""}
        fields |= {"base": way.base.sha, "head": way.head.sha, "is_pending": way.is_pending}
        found = self._overall(columns) if self._at_base & self._at_head else None
        if not found:
            return SuiteChange(
                **fields, series_count=len(columns), verdict="unknown", reason=self._why_unknown(columns)
            )
        return SuiteChange(
            **fields,
            series_count=found.series_count,
            left_out_count=len(columns) - found.series_count,
            verdict="unclear" if found.direction == "unclear" else "better" if found.direction == better else "worse",
            change=found.change,
            interval=found.interval,
            lasting=math.expm1(found.lasting),
        )

    def _overall(self, columns: list[int]) -> OverallChange | None:
        parts = []
        for leg in self._way.legs:
            if not (found := _along(self._connection, self._way.stream, leg, self._known, columns)):
                return None
            parts.append(-found if leg.is_backward else found)
        return functools.reduce(operator.add, parts) if parts else None

    def _why_unknown(self, columns: Sequence[int]) -> str:
        base, head = self._way.base, self._way.head
        if not (base.earlier and head.earlier):
            return f"not measured at or before the {'head' if base.earlier else 'base'}"
        if not self._at_base & self._at_head:
            return "no series was measured at both ends"
        is_noisy = not all(self._known.series[column].exact for column in columns)
        if any((is_noisy and len(leg.line) < MIN_COMMITS) or leg.start < 0 for leg in self._way.legs):
            return f"too thin a history: telling a change from noise takes {MIN_COMMITS} measured commits"
        return NO_MEAN


def _slots_at(around: Surroundings) -> SlotSet:
    """The series that an end has, failed ones too."""
    if not around.earlier:
        return 0
    own, recent = around.earlier[-1].runs, _slots(around.earlier[-1 - _NEIGHBOURS :])
    if all(run.partial for run in own) or awaited_shards(own)[0]:
        return recent
    return _slots(around.earlier[-1:]) | recent & _slots(around.later[:_NEIGHBOURS])


def _slots(measured: Iterable[MeasuredCommit]) -> SlotSet:
    return slot_sets.union(run.slots for each in measured for run in each.runs)


def _rows_of(leg: Leg) -> list[int]:
    return [row for row in range(len(leg.line)) if min(abs(row - leg.start), abs(row - leg.end)) <= CONTEXT]


def _version(_: Connection, stream: Stream, leg: Leg, known: Catalog, columns: Sequence[int]) -> Hashable:
    rows = tuple((row, run.id) for row in _rows_of(leg) for run in leg.line[row].runs)
    slots, moves = tuple(known.slots[column] for column in columns), tuple(each.move for each in leg.changes)
    return stream.catalog_version, stream.revision, leg.start, leg.end, hash((rows, slots, moves))


@kept(_CACHED_LEGS, lambda _: 1, key=_version)  # The page asks again for each filter of its rows.
def _along(
    connection: Connection, stream: Stream, leg: Leg, known: Catalog, columns: list[int]
) -> OverallChange | None:
    if leg.start < 0:
        return None
    rows = _rows_of(leg)
    values = results.by_commit(connection, known, [leg.line[row].runs for row in rows], columns).values
    index_of = {known.slots[column]: index for index, column in enumerate(columns)}
    moves = [
        each.move._replace(column=index_of[each.move.column]) for each in leg.changes if each.move.column in index_of
    ]
    exact = [known.series[column].exact for column in columns]
    return overall_change(values, leg.start, leg.end, moves, exact=exact, rows=rows)
