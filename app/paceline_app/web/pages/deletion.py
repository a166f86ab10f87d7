"""Deleting series, a suite, a testbed or the project: what would go, and then doing it."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError

from paceline.wire import Label, Text
from paceline_app.actions import deletion
from paceline_app.actions.deletion import Selection
from paceline_app.auth.access import Access, Admin
from paceline_app.errors import ConflictError, InvalidError, NotFoundError, RequestError
from paceline_app.service import Service, ServiceDep
from paceline_app.web.rendering import redirect, render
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
    return _page(request, access, service, form)


@router.post("")
def delete(request: Request, access: Admin, service: ServiceDep, form: Annotated[ConfirmForm, Form()]) -> Response:
    if form.whole and form.name != access.project.name:
        return _page(request, access, service, form, InvalidError("that is not the project's name"))
    try:
        deletion.delete(service.database, access.project, form.selection(), form.confirm)
    except ConflictError:
        return _page(request, access, service, form, ConflictError("the list has changed. This is what would go now"))
    if form.whole:
        return RedirectResponse(Urls(request, None).site("/"), 303)
    return redirect(request, access, "/settings", done="deleted")


def _page(
    request: Request, access: Access, service: Service, form: SelectionForm, problem: RequestError | None = None
) -> Response:
    planned = None
    try:
        if form != SelectionForm():
            planned = deletion.delete(service.database, access.project, form.selection())
    except NotFoundError:
        pass
    except InvalidError as error:
        problem = error
    status = problem.status if problem else 200
    return render(request, "delete.html", access, status=status, form=form, planned=planned, problem=problem)
