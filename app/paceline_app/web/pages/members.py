"""The page on which an admin gives people roles."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline_app.auth import providers
from paceline_app.auth.access import Admin
from paceline_app.service import ServiceDep
from paceline_app.store import members
from paceline_app.store.members import ROLES, Role
from paceline_app.web import forms
from paceline_app.web.rendering import render

router = APIRouter(prefix="/members")

_Handle = Annotated[str, Form()]


@router.get("")
def members_page(access: Admin, request: Request, service: ServiceDep) -> Response:
    with service.database.read() as connection:
        found = members.of_project(connection, access.project.id)
    has_provider = bool(providers.configured(service.settings))
    return render(request, "members.html", access, members=found, roles=ROLES, has_provider=has_provider)


@router.post("")
def set_member(
    access: Admin, request: Request, service: ServiceDep, role: Annotated[Role, Form()], handle: _Handle = ""
) -> Response:
    with service.database.write() as connection:
        member = members.add(connection, access.project.id, handle, role)
    return forms.done(request, f"Gave {member.handle} the role {role}.")


@router.post("/remove")
def remove_member(access: Admin, request: Request, service: ServiceDep, handle: _Handle) -> Response:
    with service.database.write() as connection:
        members.remove(connection, access.project.id, handle)
    return forms.done(request, f"Removed {handle}.")
