"""Giving people roles, and taking them away."""

from typing import Literal

from pydantic import Field

from paceline_app.auth.access import Access
from paceline_app.errors import ConflictError, Difference, NotFoundError, StaleError
from paceline_app.store import audit_log, members
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Connection, Database
from paceline_app.store.members import Member, Role
from paceline_app.store.projects import Project

SeenRole = Role | Literal["none"]


class MemberChange(Member):
    before: Role | None = Field(description="The role that they had; null for a new member.")


def set_role(
    database: Database,
    project: Project,
    handle: str,
    role: Role,
    by: Access | None = None,
    seen: SeenRole | None = None,
) -> MemberChange:
    """Add a member or change a role, unless the role is no longer the one that was `seen`."""
    with database.write(project.id) as connection:
        earlier = _find(connection, project, handle)
        before = earlier.role if earlier else None
        if role != before:
            _check_seen(handle, before, seen)
        member = members.add(connection, project.id, handle, role)
        if role != before:
            _keep_an_admin(connection, project, by)
            kind: audit_log.AuditKind = "member-changed" if before else "member-added"
            actor = by.actor if by else OPERATOR
            audit_log.record(
                connection, project.id, actor, kind, member.handle, before=before, after=role, page="/members"
            )
    return MemberChange(**dict(member), before=before)


def remove_member(
    database: Database, project: Project, handle: str, by: Access | None = None, seen: Role | None = None
) -> Member:
    with database.write(project.id) as connection:
        if not (member := _find(connection, project, handle)):
            raise NotFoundError(f"the project has no member {members.handle_from(handle)}")
        _check_seen(handle, member.role, seen)
        members.remove(connection, member.id)
        _keep_an_admin(connection, project, by)
        actor = by.actor if by else OPERATOR
        audit_log.record(
            connection, project.id, actor, "member-removed", member.handle, before=member.role, page="/members"
        )
    return member


def _find(connection: Connection, project: Project, handle: str) -> Member | None:
    handle = members.handle_from(handle)
    return next((each for each in members.of_project(connection, project.id) if each.handle == handle), None)


def _check_seen(handle: str, role: Role | None, seen: SeenRole | None) -> None:
    if seen in (None, role or "none"):
        return
    handle = members.handle_from(handle)
    if seen == "none":
        detail = f"there is a member {handle} already, with the role {role}"
    else:
        detail = f"the role of {handle} has changed since it was seen"
    raise StaleError(detail, [Difference(handle, "no member" if seen == "none" else str(seen), role or "no member")])


def _keep_an_admin(connection: Connection, project: Project, by: Access | None) -> None:
    """Undo a change by which a member would shut everyone out. A token, or the operator, still has a way in."""
    is_member = by is not None and by.token_id is None
    if is_member and not any(each.role == "admin" for each in members.of_project(connection, project.id)):
        raise ConflictError("you are the project's last admin; make someone else one first")
