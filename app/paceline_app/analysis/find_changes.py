"""Finding the changes in one stream's trunk history, a window at a time.

The windows lie on a fixed grid of measured commits. So the outcome depends on the history alone, not on when it
was analysed, and a new run costs one or two windows however long the history is.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from paceline.facts import STEADY_COMMITS, changed_facts
from paceline.stats.steps import Change, find_changes
from paceline.stats.steps.change import reaches_floor
from paceline_app.analysis.trunk_ratios import TrunkRatios
from paceline_app.store import catalog, commits, results, run_contexts, streams, trunk
from paceline_app.store.changes import StoredChange
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.streams import Stream
from paceline_app.store.triage import TriagedChange
from paceline_app.store.trunk import MeasuredCommit

_CORE = 200  # The commits that a window decides about.
_MARGIN = 50  # Context on either side of them.
_SERIES_AT_ONCE = 2500  # Bounds a window's memory. The search itself takes far fewer together.
NEARBY = 5  # Two changes of a series this many commits apart, in one direction, are one change placed differently.

EDITED = "benchmark definition"


class TrunkHistory:
    def __init__(
        self,
        connection: Connection,
        project: Project,
        stream: Stream,
        ratios: TrunkRatios | None = None,
        line: Sequence[MeasuredCommit] | None = None,
    ) -> None:
        """`line` is a history in place of trunk's, such as one that leads onto a release branch."""
        self._connection = connection
        self._stream = stream
        self._policy = project.settings.policy
        self._measured = trunk.measured(connection, project, stream.id) if line is None else line
        slots = self._recurring(self._measured) | (ratios.slots if ratios else 0)
        self._series = catalog.of_slots(connection, stream, slots)
        self._row_of = {each.commit.sha: row for row, each in enumerate(self._measured)}
        self._positions = [each.commit.position for each in self._measured]
        self._position_of = {each.commit.sha: each.commit.position for each in self._measured}
        self._between_rows: dict[str, float] = {}
        self._stale_from = streams.EVERYTHING
        if ratios:
            self._place(connection, {*ratios.previous, *ratios.previous.values()})
            self._place(connection, ratios.outdated)
            self._stale_from = min([stream.stale_from or 0, *(self._position_of[sha] for sha in ratios.outdated)])
        self._facts_changed_between: dict[tuple[int, int], dict[str, Any]] = {}
        self._named = named = [(stream.testbed, stream.suite, series.identity) for series in self._series.series]
        self._floors = np.array([self._policy.floor_for(*each) for each in named])
        self._ignored = np.array([self._policy.ignores(*each) for each in named], dtype=bool)

    def changes(self, known: Sequence[StoredChange]) -> list[StoredChange]:
        """The changes that the points show: the `known` ones where nothing is stale, and fresh ones from there on."""
        stale = bisect.bisect_left(self._positions, self._stale_from)
        first = max(0, min(stale, len(self._positions) - 1) - _MARGIN) // _CORE * _CORE
        by_slot: dict[int, list[StoredChange]] = defaultdict(list)
        for change in self.in_order(known):
            # A proven step stands in for the change that it replaced, which was not stored.
            if 0 <= self._row(change.sha, first) < first and (change.in_turn or change.sha in self._row_of):
                by_slot[change.slot].append(change)
        for core in range(first, len(self._positions), _CORE):
            last_before = {slot: found[-1] for slot, found in by_slot.items()}
            for change in self._in_window(core):
                if not (change.slot in last_before and self.is_same(last_before[change.slot], change)):
                    by_slot[change.slot].append(change)
        return [change for found in by_slot.values() for change in found]

    def in_order(self, found: Iterable[StoredChange]) -> list[StoredChange]:
        return sorted(found, key=lambda change: self._position_of.get(change.sha, 0))

    def counts_as_worse(self, slot: int, before: float, after: float) -> bool:
        """Whether the series moved for the worse, and is not muted."""
        series = self._series.series[self._series.own_columns[slot]]
        muted = self._policy.mutes(self._stream.testbed, self._stream.suite, series.identity)
        return (after > before) == (series.better == "lower") and not muted

    def has_point(self, sha: str) -> bool:
        return sha in self._row_of

    def column_of(self, slot: int) -> int:
        """The series that continues this one, after any joins."""
        own = self._series.column_at(slot)
        return slot if own is None else self._series.slots[self._series.columns[own]]

    def locate(self, connection: Connection, earlier: Sequence[StoredChange | TriagedChange]) -> None:
        """Place the commits of earlier changes that have left the history, as when their runs were excluded."""
        self._place(connection, {sha for change in earlier for sha in (change.previous_sha, change.sha)})

    def _place(self, connection: Connection, shas: set[str]) -> None:
        absent = shas - self._position_of.keys()
        for sha, commit in commits.find_all(connection, self._stream.project_id, absent).items():
            self._position_of[sha] = commit.position
            self._between_rows[sha] = bisect.bisect_left(self._positions, commit.position) - 0.5

    def _row(self, sha: str, default: float) -> float:
        return self._row_of.get(sha, self._between_rows.get(sha, default))

    def is_same(self, one: StoredChange, other: StoredChange) -> bool:
        """Whether two changes of one series are the same one, placed a little differently."""
        if one.in_turn and other.in_turn and one.sha != other.sha:
            return False
        return one.is_increase == other.is_increase and self.gap(one, other) < NEARBY

    def gap(self, one: StoredChange | TriagedChange, other: StoredChange) -> float:
        """The measured commits between two changes' ranges. It is negative where they overlap."""
        (start, end), (other_start, other_end) = self._span(one), self._span(other)
        return max(start - other_end, other_start - end)

    def shift(self, one: StoredChange | TriagedChange, other: StoredChange) -> float:
        """How far the ends of two changes' ranges lie from each other, in measured commits."""
        return sum(abs(own - others) for own, others in zip(self._span(one), self._span(other), strict=True))

    def began_after(self, change: StoredChange, position: int) -> bool:
        return self._position_of[change.sha] > position

    def _span(self, change: StoredChange | TriagedChange) -> tuple[float, float]:
        start, end = (self._row_of.get(sha, self._between_rows.get(sha)) for sha in (change.previous_sha, change.sha))
        return (np.inf, -np.inf) if start is None or end is None else (start, end)

    def _in_window(self, core: int) -> Iterator[StoredChange]:
        end = min(core + _CORE + _MARGIN, len(self._measured))
        start = max(0, end - _CORE - 2 * _MARGIN)
        exact = np.array([series.exact for series in self._series.series], dtype=bool)
        held = self._series.columns_of(self._recurring(self._measured[start:end]))
        own_floors, floors = self._own_floors(self._measured[start:end]), self._floors.copy()
        for column, by_row in own_floors.items():
            floors[column] = min(by_row)
        for columns in np.array_split(held, len(held) // _SERIES_AT_ONCE + 1) if len(held) else ():
            matrix = results.by_commit(
                self._connection, self._series, [each.runs for each in self._measured[start:end]], columns.tolist()
            )
            values, definitions = matrix.values, matrix.definitions
            values[:, self._ignored[columns]] = np.nan
            found = find_changes(values, exact=exact[columns], floor=floors[columns])
            for change in sorted(found, key=lambda change: change.at):
                its_floors = own_floors.get(int(columns[change.column]))
                if core <= start + change.at < core + _CORE and _reaches_own_floor(change, its_floors):
                    before, after = definitions[[change.previous, change.at], change.column].tolist()
                    edited = bool(before and after and before != after)
                    yield self._stored(change, int(columns[change.column]), start, edited)

    def _own_floors(self, window: Sequence[MeasuredCommit]) -> dict[int, list[float]]:
        """For each column of which any of these commits states a floor: its floor at each of them."""
        stated: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row, column, (floor, _) in results.statements(self._connection, self._series, [one.runs for one in window]):
            if floor is not None:
                stated[column][row].append(floor)
        return {
            column: [self._policy.floor_for(*self._named[column], by_row[row]) for row in range(len(window))]
            for column, by_row in stated.items()
        }

    def _recurring(self, measured: Sequence[MeasuredCommit]) -> SlotSet:
        return catalog.recurring(self._connection, self._stream, (each.runs for each in measured))

    def _stored(self, change: Change, column: int, start: int, edited: bool) -> StoredChange:
        previous, at = start + change.previous, start + change.at
        slot = self._series.slots[column]
        return StoredChange(
            slot=slot,
            sha=self._measured[at].commit.sha,
            kind=change.kind,
            previous_sha=self._measured[previous].commit.sha,
            before=change.before,
            after=change.after,
            regression=self.counts_as_worse(slot, change.before, change.after) and not edited,
            confidence=change.confidence,
            facts_changed=self._facts_changed(previous, at) | ({EDITED: ["earlier", "edited"]} if edited else {}),
        )

    def _facts_changed(self, previous: int, at: int) -> dict[str, Any]:
        if (previous, at) not in self._facts_changed_between:
            before = self._measured[max(0, previous + 1 - STEADY_COMMITS) : previous + 1]
            sides = (self._facts(side) for side in (before, self._measured[at : at + STEADY_COMMITS]))
            self._facts_changed_between[previous, at] = changed_facts(*sides)
        return self._facts_changed_between[previous, at]

    def _facts(self, measured: Sequence[MeasuredCommit]) -> list[list[dict[str, Any]]]:
        return run_contexts.facts_of(self._connection, [[run.id for run in each.runs] for each in measured])


def _reaches_own_floor(change: Change, floors: Sequence[float] | None) -> bool:
    """The search takes a series' least floor. A change must reach the stricter of those on its two sides."""
    if not floors:
        return True
    return bool(reaches_floor(min(floors[change.previous], floors[change.at]), change.before, change.after))
