"""The queue of trunk's events, and their triage."""

import base64
import struct
from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.text import short_sha
from paceline.wire import Text
from paceline_app import actions
from paceline_app.actions.events import SeenEvent, is_same_note, sizes_of
from paceline_app.analysis import events
from paceline_app.api.parameters import Id
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.errors import InvalidError, StaleError
from paceline_app.service import ServiceDep
from paceline_app.store.events import OPEN_STATES, EventState
from paceline_app.web import forms, tables
from paceline_app.web.rendering import render
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.web.urls import Urls
from paceline_app.web.views import event_details

router = APIRouter()

_EVENTS = 30
_SIZE = struct.Struct("<Ie")  # In 8 characters, so that the form of an event with 100,000 series is still a small body.


class EventsQuery(TableQuery):
    state: EventState | Literal["open", "any"] = "open"
    show: Literal["regressions", "all"] = "regressions"

    @property
    def states(self) -> list[EventState]:
        if self.state == "open":
            return list(OPEN_STATES)
        return [] if self.state == "any" else [self.state]


class TriageForm(FormFields):
    state: EventState
    note: Text = ""
    then: Literal["stay", "next"] = "stay"
    seen_state: EventState | None = None
    seen_note: str = ""
    seen_sizes: str = ""

    def seen(self) -> SeenEvent | None:
        return SeenEvent(self.seen_state, self.seen_note, _unpacked(self.seen_sizes)) if self.seen_state else None


def _packed(sizes: Mapping[int, float]) -> str:
    return base64.urlsafe_b64encode(b"".join(_SIZE.pack(*pair) for pair in sizes.items())).decode()


def _unpacked(text: str) -> dict[int, float]:
    try:
        return dict(_SIZE.iter_unpack(base64.urlsafe_b64decode(text)))
    except (ValueError, struct.error):
        raise InvalidError(forms.DAMAGED) from None


@router.get("/events")
def event_list(
    request: Request, access: Viewer, service: ServiceDep, view: Annotated[EventsQuery, Query()]
) -> Response:
    limit, offset = view.window(_EVENTS)
    with service.database.read() as connection:
        found = events.list_events(
            connection,
            access.project,
            states=view.states,
            only_regressions=view.show == "regressions",
            limit=limit,
            offset=offset,
            changes_each=1,
        )
    if view.format:
        return tables.export(view, "events", found)
    return render(request, "events.html", access, view=view, paged=tables.page_of_window(found, view, _EVENTS))


@router.get("/event/{id}")
def event_page(
    request: Request, access: Viewer, service: ServiceDep, id: Id, view: Annotated[TableQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        event = events.get_event(connection, access.project, id)
        if view.format:
            return tables.export(view, "changes", event.changes)
        paged = tables.page_of_all(event.changes, view)
        return render(
            request,
            "event.html",
            access,
            event=event,
            paged=paged,
            seen_sizes=_packed(sizes_of(event.changes)) if access.may_maintain else "",
            candidates=event_details.candidates(connection, access.project, event),
            surroundings=event_details.surroundings(connection, access.project, event, paged.rows),
        )


@router.post("/event/{id}")
def triage(
    request: Request, access: Maintainer, service: ServiceDep, id: Id, form: Annotated[TriageForm, Form()]
) -> Response:
    try:
        changed = actions.triage(service.database, access.project, id, form.state, form.note, access.actor, form.seen())
    except StaleError:  # What was not edited is shown as it is now, or saving again would put the old value back.
        if form.state == form.seen_state:
            forms.retype(request, state=[])
        if is_same_note(form.note, form.seen_note):
            forms.retype(request, note=[])
        raise
    with service.database.read() as connection:
        event = events.get_event(connection, access.project, id)
        waiting = events.list_events(connection, access.project, states=["new"], only_regressions=True, limit=2)
    following = next((f"/event/{each.id}" for each in waiting if each.id != id), "/events")
    to = Urls(request, access.project).page(following) if form.then == "next" else None
    state = f"event at {short_sha(event.commit)} is “{event.state.replace('-', ' ')}”"
    if changed:
        return forms.done(request, f"Saved. The {state}", to)
    return forms.nothing_done(request, f"The {state} already", to)
