"""Deleting series, a suite, a testbed or the project: what would go, and then doing it."""

import contextlib
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import ValidationError

from paceline.text import plural
from paceline.wire import Label, Text
from paceline_app.actions import deletion
from paceline_app.actions.deletion import Selection
from paceline_app.auth.access import Admin
from paceline_app.errors import InvalidError, NotFoundError
from paceline_app.service import ServiceDep
from paceline_app.web import forms
from paceline_app.web.rendering import render
from paceline_app.web.tables import FormFields
from paceline_app.web.urls import Urls

router = APIRouter(prefix="/settings/delete")


class SelectionForm(FormFields):
    testbed: Text | None = None
    suite: Text | None = None
    series: Text | None = None
    dead: bool = False
    whole: bool = False  # `project` is taken by the address.

    def selection(self) -> Selection:
        try:
            return Selection(project=self.whole, **self.model_dump(include={"testbed", "suite", "series", "dead"}))
        except ValidationError as error:
            raise InvalidError.from_validation(error.errors()) from None


class ConfirmForm(SelectionForm):
    confirm: Label
    name: Text = ""  # The project's, typed out.


@router.get("")
def dry_run(request: Request, access: Admin, service: ServiceDep, form: Annotated[SelectionForm, Query()]) -> Response:
    planned = None
    if form != SelectionForm():
        with contextlib.suppress(NotFoundError):
            planned = deletion.delete(service.database, access.project, form.selection())
    return render(request, "delete.html", access, chosen=form, planned=planned)


@router.post("")
def delete(request: Request, access: Admin, service: ServiceDep, form: Annotated[ConfirmForm, Form()]) -> Response:
    if form.whole and form.name.strip() != access.project.name:
        raise InvalidError.at("name", "that is not the project's name")
    gone = deletion.delete(service.database, access.project, form.selection(), form.confirm, access.actor).streams
    url = Urls(request, access.project)
    if form.whole:
        return forms.done(request, f"Deleted the project {access.project.name}", url.site("/"))
    series, results = sum(each.series for each in gone), sum(each.results for each in gone)
    return forms.done(
        request, f"Deleted {plural(series, 'series')} with {plural(results, 'result')}", url.page("/settings")
    )
