"""Lasting changes on trunk, and the events that group them."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Text
from paceline_app import actions
from paceline_app.actions.events import SeenChange, SeenEvent, sizes_of
from paceline_app.analysis import events, update_changes
from paceline_app.analysis.events import ChangeReport, EventReport
from paceline_app.api.parameters import Filter, Id, Limit, Page, PageCursor, page_at
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.service import ServiceDep
from paceline_app.store.changes import ChangeKind
from paceline_app.store.events import EventState

router = APIRouter(tags=["trunk"])

_Fresh = Annotated[bool, Query(description="First analyse whatever is outstanding. Ignored for anonymous readers.")]


class SeenTriage(BaseModel):
    """The event as `GET /events/{id}` gave it. Its other fields are ignored."""

    state: EventState
    note: Text | None = None
    changes: list[SeenChange] | None = Field(None, description="Refuse if it has others by now, or much larger ones.")


class Triage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    state: EventState
    note: Text | None = Field(None, description="Default: keep the earlier note.")
    seen: SeenTriage | None = Field(None, description="Write only what differs from this, unless it has changed too.")


@router.get("/changes")
def list_changes(
    access: Viewer,
    service: ServiceDep,
    fresh: _Fresh = False,
    testbed: Filter = None,
    suite: Filter = None,
    name: Filter = None,
    kind: ChangeKind | None = None,
    limit: Limit = 100,
    cursor: PageCursor = None,
) -> Page[ChangeReport]:
    """One item for each step or drift in each series, the newest commit first."""
    if fresh and not access.is_outsider:
        update_changes.bring_up_to_date(service.database, access.project)
    offset = cursor or 0
    with service.database.read() as connection:
        found = events.list_changes(
            connection,
            access.project,
            testbed=testbed,
            suite=suite,
            name=name,
            kind=kind,
            limit=limit + 1,
            offset=offset,
        )
    return page_at(found, offset, limit)


@router.get("/events")
def list_events(
    access: Viewer,
    service: ServiceDep,
    fresh: _Fresh = False,
    state: Annotated[list[EventState] | None, Query()] = None,
    regressions: Annotated[bool, Query(description="Only events in which something got worse.")] = False,
    limit: Limit = 100,
    cursor: PageCursor = None,
) -> Page[EventReport]:
    """The changes that share a range of commits and a triage, the newest commit first."""
    if fresh and not access.is_outsider:
        update_changes.bring_up_to_date(service.database, access.project)
    offset = cursor or 0
    with service.database.read() as connection:
        found = events.list_events(
            connection, access.project, states=state or (), only_regressions=regressions, limit=limit + 1, offset=offset
        )
    return page_at(found, offset, limit)


@router.get("/events/{id}")
def get_event(access: Viewer, service: ServiceDep, id: Id) -> EventReport:
    """An event with all its changes. One that was triaged or announced stays here when they are withdrawn."""
    with service.database.read() as connection:
        return events.get_event(connection, access.project, id)


@router.patch("/events/{id}")
def triage_event(access: Maintainer, service: ServiceDep, id: Id, triage: Triage) -> EventReport:
    """Set the state of an event's present changes. They keep it through later analyses, unless they grow much."""
    seen = None
    if given := triage.seen:
        seen = SeenEvent(given.state, given.note or "", None if given.changes is None else sizes_of(given.changes))
    actions.triage(service.database, access.project, id, triage.state, triage.note, access.actor, seen)
    return get_event(access, service, id)
