"""Bringing a project's changes and events up to date with its runs."""

import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Sequence

from paceline_app import triggers
from paceline_app.analysis import carry_triage, proven_steps
from paceline_app.analysis.acceptances import note_on_trunk
from paceline_app.analysis.carry_triage import Cover
from paceline_app.analysis.find_changes import TrunkHistory
from paceline_app.analysis.recoveries import with_recoveries
from paceline_app.analysis.trunk_ratios import TrunkRatios
from paceline_app.errors import NotFoundError
from paceline_app.store import changes, commits, events, grouping, projects, streams, triage
from paceline_app.store.changes import Bisection, PlacedChange, StoredChange, is_much_larger, size_of
from paceline_app.store.database import Connection, Database
from paceline_app.store.events import AcceptedChange
from paceline_app.store.grouping import Arrival
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream
from paceline_app.store.triage import TriagedChange


def bring_up_to_date(database: Database, project: Project) -> None:
    """Analyse whatever is stale. Any number of these may run at once, and uploads go on meanwhile."""
    with database.read() as connection:
        stale = [stream.id for stream in streams.of_project(connection, project.id) if stream.stale_from is not None]
    for stream_id in stale:
        with contextlib.suppress(NotFoundError):  # It was deleted meanwhile.
            while not _analyse(database, project, stream_id):
                continue
    with database.write(project.id) as connection:
        _carry_acceptances(connection, project)


def _analyse(database: Database, project: Project, stream_id: int) -> bool:
    """Find and store a stream's changes. False if another analysis stored an older state first, so it must be
    redone.
    """
    with database.read() as connection:
        stream = streams.get(connection, stream_id)
        if stream.stale_from is None:
            return True
        current = projects.get(connection, project.id)
        ratios = TrunkRatios(connection, current, stream)
        history = TrunkHistory(connection, current, stream, ratios)
        known = changes.of_stream(connection, stream_id)
        history.locate(connection, known)
        bisected = _bisected(connection, project, known)
        detected = _with_bisections(history, bisected, history.changes(known))
        found = with_recoveries(history.in_order(proven_steps.reconciled(history, ratios, detected, bisected)))
    with database.write(project.id) as connection:
        analysed = streams.get(connection, stream_id).analysed_revision
        if analysed != stream.analysed_revision:
            return analysed >= stream.revision
        streams.mark_analysed(connection, stream)
        ratios.store(connection)
        if columns := _changed_columns(history, known, found):
            _replace(connection, project, history, stream, columns, found)
            _carry_acceptances(connection, project)
            triggers.events_changed(connection, project)
    return True


def _bisected(connection: Connection, project: Project, known: Sequence[StoredChange]) -> list[StoredChange]:
    """The changes whose bisection ended at a commit that is still on trunk."""
    ended = [(change, change.bisection["commit"]) for change in known if change.bisection]
    graph = commits.find_all(connection, project.id, {sha for _, sha in ended})
    return [change for change, sha in ended if sha not in graph or not graph[sha].dropped]


def _with_bisections(history: TrunkHistory, known: list[StoredChange], found: list[StoredChange]) -> list[StoredChange]:
    """Carry known bisections over to the changes just found. A culprit stays even if its change has shifted a
    little.
    """
    of_slot = defaultdict(list)
    for index, change in enumerate(found):
        of_slot[change.slot].append(index)
    for old in known:
        if old.bisection:
            same = [index for index in of_slot[history.column_of(old.slot)] if history.is_same(old, found[index])]
            same.sort(key=lambda index: history.shift(old, found[index]))
            unmoved = [i for i in same if (found[i].previous_sha, found[i].sha) == (old.previous_sha, old.sha)]
            if unmoved:
                found[unmoved[0]] = found[unmoved[0]]._replace(bisection=old.bisection)
            elif same and Bisection(**old.bisection).narrows and found[same[0]].bisection is None:
                found[same[0]] = found[same[0]]._replace(bisection=old.bisection)
    return found


def _changed_columns(history: TrunkHistory, known: Sequence[StoredChange], found: Sequence[StoredChange]) -> set[int]:
    old, new = ({(one.slot, one.previous_sha, one.sha, one.kind): one for one in each} for each in (known, found))
    return {history.column_of(key[0]) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}


def _replace(
    connection: Connection,
    project: Project,
    history: TrunkHistory,
    stream: Stream,
    columns: set[int],
    found: Sequence[StoredChange],
) -> None:
    """Store the changes of these series. Events and triage are read here, under the lock, so none is missed."""
    old: dict[int, list[PlacedChange]] = defaultdict(list)
    for placed in changes.with_events(connection, stream.id):
        old[history.column_of(placed.change.slot)].append(placed)
    new: dict[int, list[StoredChange]] = defaultdict(list)
    for change in found:
        new[change.slot].append(change)
    records = triage.of_stream(connection, stream.id)
    history.locate(connection, records)
    triaged, triaged_ids = carry_triage.by_column(history, records), events.triaged_ids(connection, stream.project_id)
    tip_at = functools.cache(functools.partial(triage.tip_at, connection, project, stream.id))

    removed: list[PlacedChange] = []
    arrivals: list[tuple[Arrival, Cover | None]] = []
    for column in sorted(columns):
        covers = carry_triage.covers(history, new[column], triaged.get(column, []), tip_at)
        untriaged = [placed for placed in old[column] if placed.event_id not in triaged_ids]
        staying = []
        for index, change in enumerate(new[column]):
            cover = covers.get(index)
            origin = cover.event_id if cover else _earlier_event(history, untriaged, change, new[column])
            if origin and PlacedChange(origin, change) in old[column]:
                staying.append(PlacedChange(origin, change))
            else:
                arrivals.append((Arrival(change, origin), cover))
        removed += [placed for placed in old[column] if placed not in staying]

    changes.remove(connection, stream.id, removed)
    ids = grouping.assign_events(connection, stream.project_id, [arrival for arrival, _ in arrivals])
    added = [PlacedChange(event_id, arrival.change) for event_id, (arrival, _) in zip(ids, arrivals, strict=True)]
    changes.add(connection, stream.id, added)
    moved = [(placed, cover) for placed, (_, cover) in zip(added, arrivals, strict=True) if cover]
    _follow(connection, stream, [(placed, cover) for placed, cover in moved if placed.event_id != cover.event_id])


def _earlier_event(
    history: TrunkHistory, earlier: Sequence[PlacedChange], change: StoredChange, found: Sequence[StoredChange]
) -> int | None:
    """The event of the change that this one was. Beside a proven step, one that is still `found` is another."""
    standing = {each.ends for each in found if each is not change and (each.in_turn or change.in_turn)}
    same = [each for each in earlier if history.is_same(each.change, change) and each.change.ends not in standing]
    return min(same, key=lambda placed: history.shift(placed.change, change)).event_id if same else None


def _follow(connection: Connection, stream: Stream, moved: Sequence[tuple[PlacedChange, Cover]]) -> None:
    """Let the record of a triaged change go with it to another event, which can then be triaged on its own."""
    triage.forget(connection, stream.id, [one for _, cover in moved if not cover.is_part for one in cover.records])
    records: list[TriagedChange] = []
    for (event_id, change), cover in moved:
        own = {name: getattr(change, name) for name in ("previous_sha", "sha", "before", "after") if cover.is_part}
        records += [record._replace(event_id=event_id, **own) for record in cover.records]
    triage.store(connection, stream.id, records)


def _carry_acceptances(connection: Connection, project: Project) -> None:
    """Mark as expected each event whose regressions were all accepted on a pull request that landed there."""
    by_event: dict[int, list[AcceptedChange]] = defaultdict(list)
    for accepted in events.untriaged_but_accepted(connection, project.id):
        if not _has_grown(accepted):
            by_event[accepted.event_id].append(accepted)
    for event_id, covered in by_event.items():
        its_own = events.changes_in(connection, project.id, [event_id])
        regressions = {(each.stream_id, each.change.slot) for each in its_own if each.change.regression}
        if regressions <= {(each.stream_id, each.slot) for each in covered}:
            note = note_on_trunk(covered[0].pull_number, covered[0].note)
            triage.set_triage(connection, project.id, event_id, "expected", note, covered[0].author)


def _has_grown(accepted: AcceptedChange) -> bool:
    if accepted.accepted_change is None or accepted.accepted_change <= -1:
        return False
    return is_much_larger(size_of(accepted.before, accepted.after), abs(math.log1p(accepted.accepted_change)))
