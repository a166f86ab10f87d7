"""The forms that pin a view from the trend page, and rename and unpin it on the project's page."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline.wire import Text
from paceline_app.actions import pins
from paceline_app.auth.access import Maintainer
from paceline_app.service import ServiceDep
from paceline_app.store.pinned_views import Title, ViewId
from paceline_app.web import forms
from paceline_app.web.tables import FormFields
from paceline_app.web.urls import Urls

router = APIRouter(prefix="/pins")


class PinForm(FormFields, pins.NewPin):
    pass


class SeenPin(FormFields):
    view: ViewId
    seen: Text | None = None


class RenamingForm(SeenPin):
    title: Title


@router.post("")
def pin(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[PinForm, Form()]) -> Response:
    view, is_new = pins.pin(service.database, access.project, form, access.actor)
    overview = Urls(request, access.project).page()
    if not is_new:
        return forms.nothing_done(request, f"“{view.title}” was pinned already.", overview)
    return forms.done(request, f"Pinned “{view.title}” to this page, for everyone.", overview)


@router.post("/rename")
def rename(
    request: Request, access: Maintainer, service: ServiceDep, form: Annotated[RenamingForm, Form()]
) -> Response:
    _, is_changed = pins.rename(service.database, access.project, form.view, form.title, access.actor, form.seen)
    if not is_changed:
        return forms.nothing_done(request, f"It was called “{form.title}” already.")
    return forms.done(request, f"Renamed the view to “{form.title}”.")


@router.post("/remove")
def unpin(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[SeenPin, Form()]) -> Response:
    view = pins.unpin(service.database, access.project, form.view, access.actor, form.seen)
    return forms.done(request, f"Unpinned “{view.title}”.")
