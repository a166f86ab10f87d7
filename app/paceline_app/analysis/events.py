"""Trunk's changes and events, as people and programs read them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from paceline.change_text import ChangeText
from paceline.comparison import SeriesDescription
from paceline.wire import Cause
from paceline_app.analysis.series import in_slots, streams_at
from paceline_app.analysis.step_causes import CauseSource, explanations
from paceline_app.errors import NotFoundError
from paceline_app.store import catalog, commits, events, streams
from paceline_app.store.changes import Bisection, ChangeKind, Proof, StoredChange
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.events import Event, EventChange, EventState
from paceline_app.store.projects import Project


class ChangeReport(SeriesDescription):
    kind: ChangeKind
    commit: str = Field(description="The first commit at the new level: the culprit once bisected, else as measured.")
    previous: str = Field(description="The last at the old level. The cause lies after it, up to `commit`.")
    is_range: bool = Field(description="Whether other commits may lie between the two, so that none can be named.")
    before: float
    after: float
    change: float | None = Field(description="after / before − 1; null from zero.")
    confidence: float
    regression: bool = Field(description="For the worse, and neither muted nor caused by editing the benchmark.")
    facts_changed: dict[str, Any] = Field(description="Testbed facts that changed with it, each as [before, after].")
    recovered: str | None = Field(description="The commit at which the level returned.")
    first_measured: str = Field(
        description="The first commit at the new level that has a point in the history, or was measured in turn."
    )
    bisection: Bisection | None
    in_turn: Proof | None = Field(
        description="Set when measuring `commit` in turn with an earlier one proved the step."
    )
    event: int
    state: EventState
    causes: list[Cause] = Field(description="What explains a bisected or proven regression, the likeliest first.")
    causes_from: CauseSource | None = Field(description="Null unless causes were looked for.")

    @property
    def change_text(self) -> ChangeText:
        return ChangeText.between(self.before, self.after, self.unit, self.better)

    @property
    def is_real(self) -> bool:
        """False once a maintainer or a bisection has found that the code did not change so."""
        return self.state != "not-real" and not (self.bisection and self.bisection.outcome == "not-reproduced")

    @property
    def profiled(self) -> bool:
        return self.causes_from is not None


class EventReport(BaseModel):
    id: int
    kind: ChangeKind
    commit: str
    title: str | None
    time: datetime | None
    pull_number: int | None = Field(description="The pull request that the commit landed from.")
    previous: str = Field(
        description="The causes of its regressions, or else of its changes, lie after this commit, up to `commit`."
    )
    is_range: bool = Field(description="Whether other commits may lie between the two, so that none can be named.")
    bisection: Bisection | None = Field(description="That of the largest regression, if all of them ended alike.")
    state: EventState
    note: str | None
    triaged_by: str | None
    triaged: datetime | None
    created: datetime
    withdrawn: bool = Field(description="Whether it has no changes any more. Lists leave such an event out.")
    series_count: int
    regression_count: int
    proven_count: int = Field(description="Of its changes, those that were proven in turn.")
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
    chosen = streams_at(connection, project, testbed, suite)
    slots_by_stream: dict[int, list[int] | None] = {stream.id: None for stream in chosen}
    if name is not None:
        slots_by_stream = {
            stream.id: [known.slots[column] for column in known.columns_by_name[name]]
            for stream, known in catalog.named(connection, chosen, name).items()
        }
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
    ranges = {event.id: _ranges(connection, event, by_event[event.id]) for event in found}
    shas = {event.sha for event in found} | {sha for own in ranges.values() for ends in own for sha in ends}
    graph = commits.find_all(connection, project.id, shas)
    reports = []
    for event in found:
        own = sorted(by_event[event.id], key=_importance, reverse=True)
        previous, last = _covering(graph, event, ranges[event.id])
        if last.sha != event.sha:
            event = event._replace(title=last.title, pull_number=last.pull_number, time=last.when or event.time)
        reports.append(
            EventReport(
                **event._asdict(),
                commit=last.sha,
                previous=previous,
                is_range=last.parent != previous,
                bisection=_shared_bisection(own),
                withdrawn=not own,
                series_count=len(own),
                regression_count=sum(each.change.regression for each in own),
                proven_count=sum(each.change.in_turn is not None for each in own),
                facts_changed={name: pair for each in own for name, pair in each.change.facts_changed.items()},
                changes=_reports(connection, project, own[:changes_each]),
            )
        )
    return reports


def _ranges(connection: Connection, event: Event, own: Sequence[EventChange]) -> set[tuple[str, str]]:
    """The ranges of the changes that an event speaks for, or for a withdrawn one of those that were triaged."""
    if not own:
        return {(previous, event.sha) for previous in events.triaged_from(connection, event.id)}
    return {change.ends for change in _spoken_for(own) or [each.change for each in own]}


def _covering(
    graph: Mapping[str, StoredCommit], event: Event, ranges: set[tuple[str, str]]
) -> tuple[str, StoredCommit]:
    """The least range that holds all of these, so that no change is put down to a commit that is not its own."""
    known = [(graph[previous], graph[last]) for previous, last in sorted(ranges) if {previous, last} <= graph.keys()]
    known = [(previous, last) for previous, last in known if previous.position < last.position] or known
    if not known:
        return graph[event.sha].parent or event.sha, graph[event.sha]
    firsts, lasts = zip(*known, strict=True)
    return min(firsts, key=lambda commit: commit.position).sha, max(lasts, key=lambda commit: commit.position)


def _spoken_for(own: Sequence[EventChange]) -> list[StoredChange]:
    """An event's regressions, without those that did not reproduce unless none did."""
    worse = [each.change for each in own if each.change.regression]
    return [each for each in worse if (each.bisection or {}).get("outcome") != "not-reproduced"] or worse


def _shared_bisection(own: Sequence[EventChange]) -> Bisection | None:
    """The first regression's bisection, if every regression has one that ended alike."""
    worse = _spoken_for(own)
    ended = [Bisection(**change.bisection) for change in worse if change.bisection]
    alike = len({each.outcome for each in ended}) == 1 and len(ended) == len(worse)
    return ended[0] if alike and (not ended[0].narrows or len({change.ends for change in worse}) == 1) else None


def _importance(found: EventChange) -> tuple[bool, float]:
    return found.change.regression, found.change.size


def _reports(connection: Connection, project: Project, found: Sequence[EventChange]) -> list[ChangeReport]:
    slots = defaultdict(list)
    for each in found:
        slots[each.stream_id].append(each.change.slot)
    every = streams.of_project(connection, project.id)
    located = {stream.id: in_slots(connection, stream, slots[stream.id]) for stream in every if stream.id in slots}
    graph = commits.find_all(connection, project.id, {each.change.ends[1] for each in found})
    reports = []
    explained = explanations(
        connection, project, [(located[each.stream_id][each.change.slot], each.change) for each in found]
    )
    for (event_id, state, stream_id, change), explanation in zip(found, explained, strict=True):
        previous, commit = change.ends
        reports.append(
            ChangeReport(
                **change._asdict(),
                **located[stream_id][change.slot].description(),
                commit=commit,
                previous=previous,
                is_range=commit not in graph or graph[commit].parent != previous,
                first_measured=change.sha,
                change=change.after / change.before - 1 if change.before else None,
                recovered=change.recovered_sha,
                event=event_id,
                state=state,
                causes=explanation.causes if explanation else [],
                causes_from=explanation.source if explanation else None,
            )
        )
    return reports
