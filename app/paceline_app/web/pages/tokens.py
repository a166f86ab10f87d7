"""The forms that make and revoke tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from paceline.wire import Label
from paceline_app.actions.tokens import create_token, revoke_token
from paceline_app.api.parameters import Id
from paceline_app.auth.access import Admin
from paceline_app.errors import InvalidError
from paceline_app.service import ServiceDep
from paceline_app.store import tokens
from paceline_app.store.tokens import Scope
from paceline_app.web import forms, tables
from paceline_app.web.tables import FormFields, TableQuery
from paceline_app.web.urls import Urls

router = APIRouter(prefix="/settings/tokens")


class TokenForm(FormFields):
    name: Label = ""
    scopes: list[Scope] = []  # noqa: RUF012
    newest_seen: int | None = None


@router.get("")
def export_tokens(
    request: Request, access: Admin, service: ServiceDep, view: Annotated[TableQuery, Query()]
) -> Response:
    if not view.format and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(Urls(request, access.project).page("/settings"), 303)
    with service.database.read() as connection:
        return tables.export(view, "tokens", tokens.of_project(connection, access.project.id))


@router.post("")
def create(request: Request, access: Admin, service: ServiceDep, form: Annotated[TokenForm, Form()]) -> Response:
    if not form.scopes:
        raise InvalidError.at("scopes", "choose what the token may do")
    with service.database.write(access.project.id) as connection:
        _, secret = create_token(
            connection, access.project, form.scopes, form.name.strip(), access.actor, form.newest_seen
        )
    settings = Urls(request, access.project).page("/settings")
    return forms.done(request, "Copy the new token now. It is not shown again", settings, secret=secret)


@router.post("/{id}/revoke")
def revoke(request: Request, access: Admin, service: ServiceDep, id: Id) -> Response:
    is_own = id == access.token_id
    token = revoke_token(service.database, access.project, id, access.actor, keep_an_admin=is_own)
    url = Urls(request, access.project)
    if token.revoked:
        return forms.nothing_done(request, f"“{token.title}” was revoked already", url.page("/settings"))
    return forms.done(request, f"Revoked “{token.title}”", url.site("/") if is_own else url.page("/settings"))
