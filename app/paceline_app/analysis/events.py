"""Trunk's changes and events, as people and programs read them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from paceline_app.analysis.series import LocatedSeries, SeriesDescription, streams_at
from paceline_app.errors import NotFoundError
from paceline_app.store import catalog, commits, events, streams
from paceline_app.store.changes import Bisection, ChangeKind
from paceline_app.store.database import Connection
from paceline_app.store.events import Event, EventChange, EventState
from paceline_app.store.projects import Project


class ChangeReport(SeriesDescription):
    kind: ChangeKind
    commit: str = Field(description="The first commit at the new level: the culprit once bisected, else as measured.")
    previous: str = Field(description="The last at the old level. The cause lies after it, up to `commit`.")
    before: float
    after: float
    change: float | None = Field(description="after / before − 1; null from zero.")
    confidence: float
    regression: bool = Field(description="For the worse, and neither muted nor caused by editing the benchmark.")
    facts_changed: dict[str, Any] = Field(description="Testbed facts that changed with it, each as [before, after].")
    recovered: str | None = Field(description="The commit at which the level returned.")
    first_measured: str = Field(description="The first commit at the new level that has a point in the history.")
    bisection: Bisection | None
    event: int
    state: EventState


class EventReport(BaseModel):
    id: int
    kind: ChangeKind
    commit: str
    title: str | None
    time: datetime | None
    pull_number: int | None = Field(description="The pull request that the commit landed from.")
    previous: str = Field(description="The newest commit at which a series was still at its old level.")
    is_range: bool = Field(description="Whether commits that were not measured may lie between the two.")
    bisection: Bisection | None = Field(description="That of the largest regression, if all of them ended alike.")
    state: EventState
    note: str | None
    triaged_by: str | None
    triaged: datetime | None
    created: datetime
    series_count: int
    regression_count: int
    facts_changed: dict[str, Any]
    changes: list[ChangeReport] = Field(
        description="Regressions first, the largest first. Lists give only the top few."
    )


def list_changes(
    connection: Connection,
    project: Project,
    *,
    testbed: str | None = None,
    suite: str | None = None,
    name: str | None = None,
    kind: ChangeKind | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[ChangeReport]:
    """Changes, the newest commit first."""
    slots_by_stream: dict[int, set[int] | None] = {}
    for stream in streams_at(connection, project, testbed, suite):
        if name is None:
            slots_by_stream[stream.id] = None
        else:
            slots_by_stream[stream.id] = catalog.load(connection, stream).columns_by_name.get(name, set())
    found = events.changes_of_series(connection, project.id, slots_by_stream, kind=kind, limit=limit, offset=offset)
    return _reports(connection, project, found)


def traced_to(connection: Connection, project: Project, sha: str) -> list[ChangeReport]:
    """The changes whose culprit is this commit, the largest first."""
    own = events.changes_traced_to(connection, project.id, sha)
    return _reports(connection, project, sorted(own, key=_importance, reverse=True))


def list_events(
    connection: Connection,
    project: Project,
    *,
    states: Sequence[EventState] = (),
    only_regressions: bool = False,
    limit: int,
    offset: int = 0,
    changes_each: int | None = 5,
) -> list[EventReport]:
    """Events, the newest commit first."""
    found = events.newest(
        connection, project.id, states=states, only_regressions=only_regressions, limit=limit, offset=offset
    )
    return _event_reports(connection, project, found, changes_each)


def get_event(connection: Connection, project: Project, event_id: int) -> EventReport:
    if found := events.with_ids(connection, project.id, [event_id]):
        return _event_reports(connection, project, found, None)[0]
    raise NotFoundError(f"the project has no event {event_id}, or later runs showed that there was no change")


def _event_reports(
    connection: Connection, project: Project, found: Sequence[Event], changes_each: int | None
) -> list[EventReport]:
    by_event = defaultdict(list)
    for each in events.changes_in(connection, project.id, [event.id for event in found]):
        by_event[each.event_id].append(each)
    shas = {event.sha for event in found} | {each.change.previous_sha for own in by_event.values() for each in own}
    bisections = {event.id: _shared_bisection(by_event[event.id]) for event in found}
    shas |= {bisection.commit for bisection in bisections.values() if bisection}
    graph = commits.find_all(connection, project.id, shas)
    reports = []
    for event in found:
        own = sorted(by_event[event.id], key=_importance, reverse=True)
        previous = max({each.change.previous_sha for each in own}, key=lambda sha: graph[sha].position)
        if (bisection := bisections[event.id]) and bisection.narrows and (culprit := graph.get(bisection.commit)):
            previous = bisection.previous
            event = event._replace(
                sha=culprit.sha, title=culprit.title, pull_number=culprit.pull_number, time=culprit.when or event.time
            )
        reports.append(
            EventReport(
                **event._asdict(),
                commit=event.sha,
                previous=previous,
                is_range=graph[event.sha].parent != previous,
                bisection=bisection,
                series_count=len(own),
                regression_count=sum(each.change.regression for each in own),
                facts_changed={name: pair for each in own for name, pair in each.change.facts_changed.items()},
                changes=_reports(connection, project, own[:changes_each]),
            )
        )
    return reports


def _shared_bisection(own: Sequence[EventChange]) -> Bisection | None:
    """The bisection that speaks for an event: a culprit that no series contradicts, or an outcome that all have."""
    worse = [each.change for each in sorted(own, key=_importance, reverse=True) if each.change.regression]
    ended = [Bisection(**change.bisection) for change in worse if change.bisection]
    if narrowed := [each for each in ended if each.narrows]:
        return narrowed[0] if len({(each.previous, each.commit) for each in narrowed}) == 1 else None
    return ended[0] if len(ended) == len(worse) and len({each.outcome for each in ended}) == 1 else None


def _importance(found: EventChange) -> tuple[bool, float]:
    before, after = found.change.before, found.change.after
    return found.change.regression, abs(math.log(after / before)) if before * after > 0 else math.inf


def _reports(connection: Connection, project: Project, found: Sequence[EventChange]) -> list[ChangeReport]:
    wanted = {each.stream_id for each in found}
    by_id = {stream.id: stream for stream in streams.of_project(connection, project.id) if stream.id in wanted}
    catalogs = {stream.id: catalog.load(connection, stream) for stream in by_id.values()}
    reports = []
    for event_id, state, stream_id, change in found:
        bisection = Bisection(**change.bisection) if change.bisection else None
        pinned = bisection if bisection and bisection.narrows else None
        reports.append(
            ChangeReport(
                **change._asdict(),
                **LocatedSeries(by_id[stream_id], catalogs[stream_id], change.slot).description(),
                commit=pinned.commit if pinned else change.sha,
                previous=pinned.previous if pinned else change.previous_sha,
                first_measured=change.sha,
                change=change.after / change.before - 1 if change.before else None,
                recovered=change.recovered_sha,
                event=event_id,
                state=state,
            )
        )
    return reports
