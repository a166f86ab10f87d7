"""The page on which an admin gives people roles."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from paceline_app.auth import providers
from paceline_app.auth.access import Access, Admin
from paceline_app.errors import InvalidError
from paceline_app.service import Service, ServiceDep
from paceline_app.store import members
from paceline_app.store.members import ROLES, Role
from paceline_app.web.rendering import redirect, render

router = APIRouter(prefix="/members")

_Handle = Annotated[str, Form()]


@router.get("")
def members_page(access: Admin, request: Request, service: ServiceDep) -> Response:
    return _page(access, request, service)


@router.post("")
def set_member(
    access: Admin, request: Request, service: ServiceDep, role: Annotated[Role, Form()], handle: _Handle = ""
) -> Response:
    try:
        with service.database.write() as connection:
            members.add(connection, access.project.id, handle, role)
    except InvalidError as error:
        return _page(access, request, service, handle=handle, role=role, refusal=error.fields[0].message)
    return redirect(request, access, "/members")


@router.post("/remove")
def remove_member(access: Admin, request: Request, service: ServiceDep, handle: _Handle) -> Response:
    with service.database.write() as connection:
        members.remove(connection, access.project.id, handle)
    return redirect(request, access, "/members")


def _page(
    access: Access, request: Request, service: Service, handle: str = "", role: Role = "viewer", refusal: str = ""
) -> Response:
    with service.database.read() as connection:
        found = members.of_project(connection, access.project.id)
    return render(
        request,
        "members.html",
        access,
        status=422 if refusal else 200,
        members=found,
        roles=ROLES,
        has_provider=bool(providers.configured(service.settings)),
        typed={"handle": handle, "role": role},
        refusal=refusal,
    )
