"""The page on which an admin gives people roles."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline_app.actions.members import SeenRole, remove_member, set_role
from paceline_app.auth import providers
from paceline_app.auth.access import Access, Admin
from paceline_app.errors import InvalidError, StaleError
from paceline_app.service import ServiceDep
from paceline_app.store import members
from paceline_app.store.members import ROLES, Role
from paceline_app.web import forms
from paceline_app.web.rendering import render
from paceline_app.web.tables import FormFields
from paceline_app.web.urls import Urls

router = APIRouter(prefix="/members")


class RoleForm(FormFields):
    handle: str
    role: Role
    seen: SeenRole | None = None


class RemovalForm(FormFields):
    handle: str
    seen: Role | None = None


@router.get("")
def members_page(access: Admin, request: Request, service: ServiceDep) -> Response:
    with service.database.read() as connection:
        found = members.of_project(connection, access.project.id)
    has_provider = bool(providers.configured(service.settings))
    return render(request, "members.html", access, members=found, roles=ROLES, has_provider=has_provider)


@router.post("")
def set_member(access: Admin, request: Request, service: ServiceDep, form: Annotated[RoleForm, Form()]) -> Response:
    if form.role == form.seen:
        return forms.nothing_done(request, "The role was not edited")
    try:
        member = set_role(service.database, access.project, form.handle, form.role, access, form.seen)
    except StaleError as error:
        if form.seen == "none":
            raise InvalidError.at("handle", f"{error}. Change it in the list") from None
        raise
    if member.before == member.role:
        return forms.nothing_done(request, f"The member {member.handle} has the role {member.role} already")
    if not member.before:
        return forms.done(request, f"Added {member.handle} with the role {member.role}")
    message = f"Changed the role of {member.handle} from {member.before} to {member.role}"
    return forms.done(request, message, _if_own(request, access, member.handle))


@router.post("/remove")
def remove(access: Admin, request: Request, service: ServiceDep, form: Annotated[RemovalForm, Form()]) -> Response:
    member = remove_member(service.database, access.project, form.handle, access, form.seen)
    return forms.done(request, f"Removed {member.handle}", _if_own(request, access, member.handle))


def _if_own(request: Request, access: Access, handle: str) -> str | None:
    """Whoever gives up their own role cannot return to this page."""
    return Urls(request).site("/") if handle == access.actor else None
