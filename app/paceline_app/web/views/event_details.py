"""What helps to triage an event: the commits that may have caused it, and its series on either side of it."""

from collections.abc import Sequence
from typing import NamedTuple

from paceline_app.analysis import series, trunk_window
from paceline_app.analysis.events import ChangeReport, EventReport
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store import catalog, commits, results, streams, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

MOST_CANDIDATES = 30
_EITHER_SIDE = 20


class Surroundings(NamedTuple):
    key: str
    values: list[float | None]
    at: int  # The index of the first value at or after the event.


def candidates(connection: Connection, project: Project, event: EventReport) -> list[StoredCommit]:
    """The event's commit and, as far as they are known, its ancestors after the last commit at the old level."""
    found: list[StoredCommit] = []
    last_good, commit = (commits.find(connection, project.id, sha) for sha in (event.previous, event.commit))
    while commit and last_good and commit.position > last_good.position and len(found) < MOST_CANDIDATES:
        found.append(commit)
        commit = commits.find(connection, project.id, commit.parent) if commit.parent else None
    return found


def surroundings(
    connection: Connection, project: Project, event: EventReport, changes: Sequence[ChangeReport]
) -> list[Surroundings]:
    by_key = {(stream.testbed, stream.suite): stream for stream in streams.of_project(connection, project.id)}
    identities = {change.identity for change in changes}
    places = {(change.testbed, change.suite) for change in changes}
    catalogs = {place: catalog.with_identities(connection, by_key[place], identities) for place in places}
    located = []
    for change in changes:
        stream, known = by_key[change.testbed, change.suite], catalogs[change.testbed, change.suite]
        located.append(LocatedSeries(stream, known, known.column_of(change.identity, change.unit)))
    commit = commits.find_all(connection, project.id, [event.commit])[event.commit]
    found = {}
    for stream, known, columns in series.by_stream(located):
        before = trunk.measured(connection, project, stream.id, trunk.up_to(commit), last=_EITHER_SIDE)
        after = trunk.measured(connection, project, stream.id, trunk.after(commit), first=_EITHER_SIDE)
        at = sum(each.commit.sha != commit.sha for each in before)  # A bisection's culprit may have no point.
        values = results.matrix(connection, known, [each.runs for each in before + after], columns).values
        for index, column in enumerate(columns):
            key = LocatedSeries(stream, known, column).key
            found[key] = Surroundings(key, trunk_window.listed(*values[:, index].tolist()), at)
    return [found[each.key] for each in located]
