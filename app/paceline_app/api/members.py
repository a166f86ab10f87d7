"""People's roles in a project."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from paceline_app.access import Admin
from paceline_app.api.parameters import Cursor, Limit, Page, page_of
from paceline_app.service import Served
from paceline_app.store import members
from paceline_app.store.members import Member, Role

router = APIRouter(tags=["administration"])


class MemberRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role


@router.get("/members")
def list_members(access: Admin, service: Served, limit: Limit = 100, cursor: Cursor = None) -> Page[Member]:
    with service.database.read() as connection:
        found = [member for member in members.of_project(connection, access.project.id) if member.id > (cursor or 0)]
    return page_of(found, limit, lambda member: member.id)


@router.put("/members/{handle:path}")
def set_member(access: Admin, service: Served, handle: str, wish: MemberRequest) -> Member:
    """Add a member or change a role. The handle is an e-mail address, `github:LOGIN`, or `@DOMAIN`."""
    with service.database.write() as connection:
        return members.add(connection, access.project.id, handle, wish.role)


@router.delete("/members/{handle:path}", status_code=204)
def remove_member(access: Admin, service: Served, handle: str) -> None:
    with service.database.write() as connection:
        members.remove(connection, access.project.id, handle)
