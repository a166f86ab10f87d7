"""A project's settings, tokens and members, and deleting from it."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Label
from paceline_app import actions
from paceline_app.actions import deletion
from paceline_app.actions import members as member_actions
from paceline_app.actions import tokens as token_actions
from paceline_app.actions.deletion import Deletion, Selection
from paceline_app.actions.members import MemberChange, SeenRole
from paceline_app.actions.settings import check_maintainers_patch
from paceline_app.api.parameters import Id, Limit, Page, PageCursor, page_of
from paceline_app.auth.access import Admin, Maintainer, Viewer
from paceline_app.errors import InvalidError
from paceline_app.service import ServiceDep
from paceline_app.store import members, tokens
from paceline_app.store.members import Member, Role
from paceline_app.store.projects import ProjectSettings
from paceline_app.store.tokens import Scope, Token

router = APIRouter(tags=["administration"])


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    scopes: list[Scope] = Field(min_length=1)
    name: Label | None = None
    newest_seen: int | None = Field(
        None, description="A token's id. If a later one has this name and these scopes, no other is made."
    )


class NewToken(Token):
    secret: str = Field(description="Shown only this once.")


@router.get("/settings")
def get_settings(access: Viewer) -> ProjectSettings:
    return access.project.settings


@router.patch("/settings")
def change_settings(
    access: Maintainer, service: ServiceDep, patch: Annotated[dict[str, Any], Body()]
) -> ProjectSettings:
    """A JSON merge patch: what it omits stays, and null restores the default. Maintainers may set thresholds and mutes.

    Under the key `seen` it may give settings as they were read. It is then refused if any of those has changed.
    """
    if not isinstance(seen := patch.pop("seen", None), dict | None):
        raise InvalidError.at("seen", "give an object with settings as they were read")
    if not access.may_administer:
        check_maintainers_patch(patch)
    return actions.change_settings(service.database, access.project, patch, access.actor, seen)


class DeletionRequest(Selection):
    confirm: Label | None = Field(None, description="From the answer to a dry run. Without it, this is one.")


@router.post("/deletions")
def delete(access: Admin, service: ServiceDep, asked: DeletionRequest) -> Deletion:
    """Say what deleting series, a suite, a testbed or the project would take. With `confirm`, delete it for good."""
    return deletion.delete(service.database, access.project, asked, asked.confirm, access.actor)


@router.get("/tokens")
def list_tokens(access: Admin, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[Token]:
    with service.database.read() as connection:
        found = [token for token in tokens.of_project(connection, access.project.id) if token.id > (cursor or 0)]
    return page_of(found, limit, lambda token: token.id)


@router.post("/tokens", status_code=201)
def create_token(access: Admin, service: ServiceDep, asked: TokenRequest) -> NewToken:
    with service.database.write(access.project.id) as connection:
        token, secret = token_actions.create_token(
            connection, access.project, asked.scopes, asked.name or "", access.actor, asked.newest_seen
        )
    return NewToken(**token.model_dump(), secret=secret)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(access: Admin, service: ServiceDep, id: Id) -> None:
    token_actions.revoke_token(service.database, access.project, id, access.actor)


class MemberRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role
    seen: SeenRole | None = Field(None, description="Refuse unless the role is this now; `none` for a new member.")


@router.get("/members")
def list_members(access: Admin, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[Member]:
    with service.database.read() as connection:
        found = [member for member in members.of_project(connection, access.project.id) if member.id > (cursor or 0)]
    return page_of(found, limit, lambda member: member.id)


@router.put("/members/{handle:path}")
def set_member(access: Admin, service: ServiceDep, handle: str, asked: MemberRequest) -> MemberChange:
    """Add a member or change a role. The handle is an e-mail address, `github:LOGIN`, or `@DOMAIN`."""
    return member_actions.set_role(service.database, access.project, handle, asked.role, access, asked.seen)


@router.delete("/members/{handle:path}", status_code=204)
def remove_member(
    access: Admin,
    service: ServiceDep,
    handle: str,
    seen: Annotated[Role | None, Query(description="Refuse unless the role is this now.")] = None,
) -> None:
    member_actions.remove_member(service.database, access.project, handle, access, seen)
