"""Accepting what a pull request changes, and withdrawing that."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import AwareDatetime, Json
from pydantic_core import to_json

from paceline.policy import Pattern
from paceline.text import plural
from paceline.wire import Sha
from paceline_app import actions
from paceline_app.actions.acceptances import as_seen
from paceline_app.api.acceptances import Reason
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Maintainer
from paceline_app.errors import InvalidError
from paceline_app.service import ServiceDep
from paceline_app.store import pulls
from paceline_app.web import forms
from paceline_app.web.comparison_page import ComparisonQuery
from paceline_app.web.rendering import render
from paceline_app.web.tables import FormFields
from paceline_app.web.urls import Urls
from paceline_app.web.views import comparison as comparison_view
from paceline_app.workers.pulls import compare_pull

router = APIRouter(prefix="/pull/{number}")

_LISTED = 200  # Rows with a checkbox each. The rest share one.


class AcceptQuery(ComparisonQuery):
    head: Sha | None = None  # The push that the page before showed.


class AcceptForm(FormFields):
    note: Reason
    pattern: Pattern = "*"
    head: Sha | None = None
    shown: Json[dict[str, str]] | None = None  # The rows that the page offered, in its order.
    row: list[str] = []  # noqa: RUF012
    rest: bool = False

    @property
    def chosen(self) -> dict[str, str] | None:
        if self.shown is None:
            return None
        ticked = {*self.row, *(list(self.shown)[_LISTED:] if self.rest else ())}
        return {id: size for id, size in self.shown.items() if id in ticked}


class WithdrawForm(FormFields):
    created: AwareDatetime


@router.get("/accept")
def accept_page(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, view: Annotated[AcceptQuery, Query()]
) -> Response:
    with service.database.read() as connection:
        compared = comparison_view.of_pull(connection, access.project, compare_pull(connection, access.project, number))
        pull = pulls.find(connection, access.project.id, number)
    matching = comparison_view.select(compared, view.q, view.verdict, view.testbed, view.suite, "verdict")
    offered = comparison_view.acceptable(matching)
    shown = as_seen(offered)
    return render(
        request,
        "accept.html",
        access,
        view=view,
        pull=pull,
        actor=access.actor,
        compared=compared,
        offered=offered,
        shown=shown,
        shown_as_json=to_json(shown).decode(),
        listed=_LISTED,
        hidden_count=len(comparison_view.acceptable(compared.comparison.rows)) - len(offered),
        failing=[row for row in matching if row.error and row.calls_for_action],
    )


@router.post("/accept")
def accept(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[AcceptForm, Form()]
) -> Response:
    if (chosen := form.chosen) == {}:
        raise InvalidError.at("row", "choose at least one row")
    count = actions.accept(
        service.database, access.project, number, form.note, access.actor, form.pattern, head=form.head, seen=chosen
    )
    back = Urls(request, access.project).page(f"/pull/{number}")
    if not count:
        return forms.nothing_done(request, "Those results were accepted already.", back)
    return forms.done(request, f"Accepted {plural(count, 'result')}.", back)


@router.post("/withdraw")
def withdraw(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[WithdrawForm, Form()]
) -> Response:
    if count := actions.withdraw(service.database, access.project, number, access.actor, created=form.created):
        return forms.done(request, f"Withdrew the acceptance of {plural(count, 'result')}.")
    return forms.nothing_done(request, "That acceptance had been withdrawn or replaced already.")
