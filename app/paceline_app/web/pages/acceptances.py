"""Accepting what a pull request changes."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline.policy import Pattern
from paceline.wire import Name
from paceline_app import actions
from paceline_app.api.parameters import PullNumber
from paceline_app.auth.access import Maintainer
from paceline_app.service import ServiceDep
from paceline_app.web.rendering import redirect
from paceline_app.web.tables import FormFields

router = APIRouter()


class AcceptForm(FormFields):
    note: Name
    pattern: Pattern = "*"


@router.post("/pull/{number}/accept")
def accept(
    request: Request, access: Maintainer, service: ServiceDep, number: PullNumber, form: Annotated[AcceptForm, Form()]
) -> Response:
    actions.accept(service.database, access.project, number, form.note, access.actor, form.pattern)
    return redirect(request, access, f"/pull/{number}")
