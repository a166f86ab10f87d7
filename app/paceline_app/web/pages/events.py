"""The queue of trunk's events, and their triage."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.wire import Text
from paceline_app import actions
from paceline_app.analysis import events
from paceline_app.api.parameters import Id
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.service import ServiceDep
from paceline_app.store.events import OPEN_STATES, EventState
from paceline_app.web import tables
from paceline_app.web.rendering import redirect, render
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.web.views import event_details

router = APIRouter()

_EVENTS = 30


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
            candidates=event_details.candidates(connection, access.project, event),
            surroundings=event_details.surroundings(connection, access.project, event, paged.rows),
        )


@router.post("/event/{id}")
def triage(
    request: Request, access: Maintainer, service: ServiceDep, id: Id, form: Annotated[TriageForm, Form()]
) -> Response:
    actions.triage(service.database, access.project, id, form.state, form.note, access.actor)
    if form.then == "stay":
        return redirect(request, access, f"/event/{id}")
    with service.database.read() as connection:
        waiting = events.list_events(connection, access.project, states=["new"], only_regressions=True, limit=2)
    return redirect(request, access, next((f"/event/{event.id}" for event in waiting if event.id != id), "/events"))
