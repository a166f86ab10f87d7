"""Bringing a project's changes and events up to date with its runs."""

import math
from collections import defaultdict

from paceline_app import triggers
from paceline_app.analysis.find_changes import TrunkHistory
from paceline_app.store import changes, events, projects, streams
from paceline_app.store.changes import Bisection, EventKey, StoredChange
from paceline_app.store.database import Connection, Database
from paceline_app.store.events import AcceptedChange
from paceline_app.store.projects import Project

# Trunk measures an accepted change afresh, so it may come out somewhat larger and still be the same one.
_ACCEPTED_GROWTH, _ACCEPTED_NOISE = 1.25, 0.05


def bring_up_to_date(database: Database, project: Project) -> None:
    """Analyse whatever is stale. Any number of these may run at once, and uploads go on meanwhile."""
    with database.read() as connection:
        stale = [stream.id for stream in streams.of_project(connection, project.id) if stream.stale_from is not None]
    for stream_id in stale:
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
        history = TrunkHistory(connection, projects.get(connection, project.id), stream)
        known = changes.of_stream(connection, stream_id)
        found = _with_bisections(history, known, history.changes(known))
    removed, added = _only_in(known, found), _only_in(found, known)
    origins = _origins(history, removed, added)
    with database.write(project.id) as connection:
        analysed = streams.get(connection, stream_id).analysed_revision
        if analysed != stream.analysed_revision:
            return analysed >= stream.revision
        streams.mark_analysed(connection, stream)
        if removed or added:
            changes.replace(connection, stream, removed, added, origins)
            _carry_acceptances(connection, project)
            triggers.events_changed(connection, project)
    return True


def _with_bisections(history: TrunkHistory, known: list[StoredChange], found: list[StoredChange]) -> list[StoredChange]:
    """Carry known bisections over to the changes just found. A culprit stays even if its change has shifted a
    little.
    """
    of_slot = defaultdict(list)
    for index, change in enumerate(found):
        of_slot[change.slot].append(index)
    for old in known:
        if old.bisection:
            same = [index for index in of_slot[old.slot] if history.is_same(old, found[index])]
            unmoved = [i for i in same if (found[i].previous_sha, found[i].sha) == (old.previous_sha, old.sha)]
            if unmoved:
                found[unmoved[0]] = found[unmoved[0]]._replace(bisection=old.bisection)
            elif same and Bisection(**old.bisection).narrows and found[same[0]].bisection is None:
                found[same[0]] = found[same[0]]._replace(bisection=old.bisection)
    return found


def _only_in(these: list[StoredChange], those: list[StoredChange]) -> list[StoredChange]:
    others = {(change.slot, change.event): change for change in those}
    return [change for change in these if others.get((change.slot, change.event)) != change]


def _origins(history: TrunkHistory, removed: list[StoredChange], added: list[StoredChange]) -> list[EventKey | None]:
    earlier = defaultdict(list)
    for change in removed:
        earlier[change.slot].append(change)
    origins: list[EventKey | None] = []
    for change in added:
        same = [old.event for old in earlier[change.slot] if history.is_same(old, change)]
        origins.append(change.event if change.event in same else next(iter(same), None))
    return origins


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
            note = f"Accepted on pull request {covered[0].pull_number}: {covered[0].note}"
            events.set_triage(connection, project.id, event_id, "expected", note, covered[0].author)


def _has_grown(accepted: AcceptedChange) -> bool:
    if accepted.accepted_change is None or accepted.accepted_change <= -1:
        return False
    if accepted.before * accepted.after <= 0:
        return True
    allowed = abs(math.log1p(accepted.accepted_change)) * _ACCEPTED_GROWTH + _ACCEPTED_NOISE
    return abs(math.log(accepted.after / accepted.before)) > allowed
