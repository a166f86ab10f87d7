"""What maintainers and admins set: thresholds, muted series, renamed benchmarks and tokens."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from pydantic import Field

from paceline.policy import Pattern
from paceline.wire import Label, Text
from paceline_app import actions
from paceline_app.analysis import series
from paceline_app.analysis.series import SeriesKey
from paceline_app.api.parameters import Id
from paceline_app.auth.access import Access, Admin, Maintainer
from paceline_app.bot.forge_access import forge_status
from paceline_app.errors import InvalidError
from paceline_app.links import Links
from paceline_app.service import Service, ServiceDep
from paceline_app.store import tokens
from paceline_app.store.tokens import SCOPES, Scope
from paceline_app.web import tables
from paceline_app.web.rendering import redirect, render
from paceline_app.web.settings_form import SettingsForm
from paceline_app.web.tables import FormFields, TableQuery

router = APIRouter(prefix="/settings")


class SettingsQuery(TableQuery):
    done: Literal["saved", "muted", "unmuted", "joined", "parted", "revoked", "deleted"] | None = None


class MuteForm(FormFields):
    pattern: Pattern
    muted: bool = True


class JoinForm(FormFields):
    old: Text
    new: Text


class TokenForm(FormFields):
    name: Label = ""
    scopes: list[Scope] = Field(min_length=1)


@router.get("")
def settings_page(
    request: Request, access: Maintainer, service: ServiceDep, view: Annotated[SettingsQuery, Query()]
) -> Response:
    return _page(request, access, service, done=view.done)


def _page(request: Request, access: Access, service: Service, status: int = 200, **given: Any) -> Response:
    project = access.project
    with service.database.read() as connection:
        context: dict[str, Any] = {
            "form": SettingsForm.of(project.settings),
            "joined": [(old.report(), new.report()) for old, new in series.joined(connection, project)],
            "tokens": tokens.of_project(connection, project.id) if access.may_administer else [],
            "scopes": SCOPES,
            "forge": forge_status(connection, project),
            "address": Links.for_request(request, project.name).project,
            **dict.fromkeys(("done", "problem", "secret", "rename")),
        }
    headers = {"Cache-Control": "no-store"}  # It may hold a new token.
    return render(request, "settings.html", access, status=status, headers=headers, **context | given)


@router.post("")
def save(request: Request, access: Admin, service: ServiceDep, form: Annotated[SettingsForm, Form()]) -> Response:
    try:
        actions.edit_settings(service.database, access.project, lambda present: form.rebased(present).patch())
    except InvalidError as error:
        return _page(request, access, service, error.status, form=form, problem=str(error))
    return redirect(request, access, "/settings", done="saved")


@router.post("/mute")
def mute(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[MuteForm, Form()]) -> Response:
    actions.set_muted(service.database, access.project, form.pattern, form.muted)
    return redirect(request, access, "/settings", done="muted" if form.muted else "unmuted")


@router.post("/join")
def join(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[JoinForm, Form()]) -> Response:
    try:
        actions.join_renamed(service.database, access.project, form.old.strip(), form.new.strip())
    except InvalidError as error:
        return _page(request, access, service, error.status, rename=form, problem=str(error))
    return redirect(request, access, "/settings", done="joined")


@router.post("/part")
def part(request: Request, access: Maintainer, service: ServiceDep, key: Annotated[SeriesKey, Form()]) -> Response:
    actions.part_series(service.database, access.project, key)
    return redirect(request, access, "/settings", done="parted")


@router.get("/tokens")
def export_tokens(access: Admin, service: ServiceDep, view: Annotated[TableQuery, Query()]) -> Response:
    with service.database.read() as connection:
        return tables.export(view, "tokens", tokens.of_project(connection, access.project.id))


@router.post("/tokens")
def create_token(request: Request, access: Admin, service: ServiceDep, form: Annotated[TokenForm, Form()]) -> Response:
    with service.database.write() as connection:
        _, secret = tokens.create(connection, access.project.id, form.scopes, form.name)
    return _page(request, access, service, secret=secret)


@router.post("/tokens/{id}/revoke")
def revoke_token(request: Request, access: Admin, service: ServiceDep, id: Id) -> Response:
    with service.database.write() as connection:
        tokens.revoke(connection, access.project.id, id)
    return redirect(request, access, "/settings", done="revoked")
