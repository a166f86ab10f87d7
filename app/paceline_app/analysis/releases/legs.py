"""The way from a report's base to its head in one stream, and the lasting changes along it."""

import bisect
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from paceline.release_report import SetAside
from paceline.stats.overall import CONTEXT, Move
from paceline_app.analysis import series
from paceline_app.analysis.find_changes import TrunkHistory
from paceline_app.analysis.moves import move_of, why_set_aside
from paceline_app.analysis.recoveries import RECOVERED_SHARE, with_recoveries
from paceline_app.analysis.releases.ends import End
from paceline_app.analysis.series import LocatedSeries
from paceline_app.memory import kept
from paceline_app.store import changes, commits, events, trunk
from paceline_app.store.changes import StoredChange
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.events import Event
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream
from paceline_app.store.trunk import MeasuredCommit

_LONGEST_DRIFT = 300  # In measured commits: a window of the analysis.
_CACHED_CHANGES = 20_000

Side = Literal["base", "head"]


@dataclass(frozen=True)
class LegChange:
    stored: StoredChange
    series: LocatedSeries
    event: Event | None  # None off trunk.
    move: Move  # In its leg's rows. Its column is the series' slot.
    set_aside: SetAside | None
    recovered: str | None = None


@dataclass(frozen=True)
class Leg:
    """A stretch of one history, from the row `start` to the later `end`."""

    line: Sequence[MeasuredCommit]  # With the commits around it.
    start: float
    end: float
    changes: Sequence[LegChange]  # In all of `line`, oldest first.
    is_backward: bool  # The base is at its end, and the head at its start.

    def holds(self, change: LegChange) -> bool:
        return change.move.previous < self.end and change.move.at > self.start

    def straddled(self, change: LegChange) -> list[Side]:
        sides: list[Side] = ["head", "base"] if self.is_backward else ["base", "head"]
        return [side for side, row in zip(sides, (self.start, self.end), strict=True) if change.move.straddles(row)]


@dataclass(frozen=True)
class Surroundings:
    """The measured commits up to an end, of which the last stands for it, and those that follow."""

    earlier: Sequence[MeasuredCommit]
    later: Sequence[MeasuredCommit]

    @property
    def sha(self) -> str | None:
        return self.earlier[-1].commit.sha if self.earlier else None


class Way:
    """From the base to the head, in one stream. Both must have a fork."""

    def __init__(self, connection: Connection, project: Project, stream: Stream, base: End, head: End) -> None:
        self._connection, self._project, self.stream = connection, project, stream
        assert base.fork is not None
        assert head.fork is not None
        low, high = sorted((base.fork, head.fork))
        stored = changes.with_events(connection, stream.id)
        self._trunk = self._around(low, high, _LONGEST_DRIFT if any(c.kind == "drift" for _, c in stored) else CONTEXT)
        self.base, self.head = self._surroundings(base, base.fork), self._surroundings(head, head.fork)
        self.is_pending = stream.stale_from is not None and any(
            stream.stale_from <= each.commit.position for each in self._trunk[-1:]
        )
        self.legs = list(self._branch_legs(base, head))
        if low < high and self._trunk:
            self.legs.append(self._leg(self._trunk, low, high, stored, is_backward=base.fork > head.fork))

    def _around(self, low: float, high: float, reach: int) -> list[MeasuredCommit]:
        def measured(*bounds: trunk.Bound, last: int | None = None, first: int | None = None) -> list[MeasuredCommit]:
            return trunk.measured(self._connection, self._project, self.stream.id, *bounds, last=last, first=first)

        start, end = (StoredCommit("", position=math.floor(position)) for position in (low, high))
        return [
            *measured(trunk.before(start.position + 1), last=reach + 1),
            *measured(trunk.after(start), trunk.before(end.position + 1)),
            *measured(trunk.after(end), first=reach),
        ]

    def _surroundings(self, end: End, fork: float) -> Surroundings:
        count = bisect.bisect_right(self._trunk, fork, key=lambda each: each.commit.position)
        if not (own := end.own.get(self.stream.id)):
            return Surroundings(self._trunk[:count], self._trunk[count:])
        branches = {run.branch for run in own[-1].runs} - {self._project.settings.trunk}
        later = []
        if branch := min(filter(self._project.settings.tracks, branches), default=None):
            bound = trunk.after(own[-1].commit)
            later = trunk.measured(self._connection, self._project, self.stream.id, bound, branch=branch, first=CONTEXT)
        return Surroundings([*self._trunk[:count][-CONTEXT:], *own], later)

    def _branch_legs(self, base: End, head: End) -> Iterator[Leg]:
        """Only trunk is analysed in the background, so a branch's changes are searched for here."""
        for end, other, around in ((base, head, self.base), (head, base, self.head)):
            shared = {each.commit.sha for each in other.own.get(self.stream.id, ())}
            own = [each.commit for each in end.own.get(self.stream.id, ()) if each.commit.sha not in shared]
            if own:
                line = [*around.earlier, *around.later]
                found = _searched(self._connection, self._project, self.stream, line)
                before = around.earlier[: -len(own)]
                start = before[-1].commit.position if before else own[0].position - 0.5
                yield self._leg(line, start, own[-1].position, [(None, each) for each in found], end is base)

    def _leg(
        self,
        line: Sequence[MeasuredCommit],
        start: float,
        end: float,
        found: Sequence[tuple[int | None, StoredChange]],
        is_backward: bool,
    ) -> Leg:
        graph = commits.find_all(self._connection, self._project.id, {sha for _, each in found for sha in each.ends})
        found = [(event_id, each) for event_id, each in found if graph.keys() >= set(each.ends)]
        row_of = _rows(line, [start, end, *(commit.position for commit in graph.values())])
        located = series.in_slots(self._connection, self.stream, {each.slot for _, each in found})
        ids = {event_id for event_id, _ in found if event_id is not None}
        by_id: dict[int | None, Event] = {
            each.id: each for each in events.with_ids(self._connection, self._project.id, ids)
        }
        placed = []
        for event_id, change in sorted(found, key=lambda each: graph[each[1].ends[1]].position):
            previous, at = (row_of[graph[sha].position] for sha in change.ends)
            if change.slot in located and previous < at:
                one, event = located[change.slot].continued(), by_id.get(event_id)
                set_aside = why_set_aside(self._project, change, one, bool(event and event.state == "not-real"))
                placed.append(
                    LegChange(change, one, event, move_of(change, one.slot, previous, at, set_aside), set_aside)
                )
        return _with_recoveries(Leg(line, row_of[start], row_of[end], placed, is_backward))


def _version(_: Connection, project: Project, stream: Stream, line: Sequence[MeasuredCommit]) -> Hashable:
    runs = tuple((each.commit.sha, *(run.id for run in each.runs)) for each in line)
    return stream.catalog_version, stream.revision, hash((runs, project.settings.policy.model_dump_json()))


@kept(_CACHED_CHANGES, lambda found: len(found) + 10, key=_version)  # The page asks again for each filter of its rows.
def _searched(
    connection: Connection, project: Project, stream: Stream, line: Sequence[MeasuredCommit]
) -> list[StoredChange]:
    return TrunkHistory(connection, project, stream, line=line).changes([])


def _rows(line: Sequence[MeasuredCommit], positions: Sequence[float]) -> dict[float, float]:
    """The row of each position. One that was not measured gets a fraction, which keeps their order."""
    measured = [each.commit.position for each in line]
    rows: dict[float, float] = {position: row for row, position in enumerate(measured)}
    others = sorted(set(positions) - rows.keys())
    for rank, position in enumerate(others, 1):
        rows[position] = bisect.bisect_left(measured, position) - 1 + rank / (len(others) + 1)
    return rows


def _with_recoveries(leg: Leg) -> Leg:
    by_series = defaultdict(list)
    for change in leg.changes:
        if change.move.at > leg.start:
            by_series[change.move.column].append(change)
    earlier = [change for change in leg.changes if change.move.at <= leg.start]
    return replace(leg, changes=[*earlier, *(each for own in by_series.values() for each in _recovered(own, leg.end))])


def _recovered(own: Sequence[LegChange], end: float) -> Iterator[LegChange]:
    """One series' changes, with those that cancel out by the row `end` set aside."""
    if len(own) == 1:  # As most are.
        yield own[0]
        return
    index_of = {each.stored.sha: index for index, each in enumerate(own)}
    # As if each were a regression, since an improvement can be lost too.
    as_worse = [each.stored._replace(slot=0, regression=True) for each in own]
    returns = [index_of.get(each.recovered_sha or "") for each in with_recoveries(as_worse)]
    within = [None if back is None or own[back].move.at > end else back for back in returns]
    start = 0
    while start < len(own):
        change, back = own[start], returns[start]
        where = None if back is None else own[back].stored.ends[1]
        if back is None or within[start] is None:
            yield replace(change, recovered=where)
        elif _cancel_out(own[start : back + 1]):
            for each in own[start : back + 1]:
                yield _set_aside(each, where if each.stored.is_increase == change.stored.is_increase else None)
            start = back
        else:  # What took it back went much further, and is news of its own, unless that is taken back in turn.
            yield _set_aside(change, where) if within[back] is None else change
        start += 1


def _cancel_out(stretch: Sequence[LegChange]) -> bool:
    changes = [each.stored for each in stretch]
    left = sum(each.size if each.is_increase else -each.size for each in changes)
    if not math.isfinite(left):
        return changes[0].before == changes[-1].after
    return abs(left) <= RECOVERED_SHARE * max(each.size for each in changes)


def _set_aside(change: LegChange, recovered: str | None) -> LegChange:
    """It counts whatever its triage, or else what cancels it would show as a change."""
    reason: SetAside = "recovered" if recovered else "recovery"
    return replace(change, set_aside=reason, recovered=recovered, move=change.move._replace(counts=True))
