"""A project's settings, tokens and members, and deleting from it."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Label
from paceline_app import actions
from paceline_app.actions import deletion
from paceline_app.actions.deletion import Deletion, Selection
from paceline_app.api.parameters import Id, Limit, Page, PageCursor, page_of
from paceline_app.auth.access import Admin, Viewer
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


class NewToken(Token):
    secret: str = Field(description="Shown only this once.")


@router.get("/settings")
def get_settings(access: Viewer) -> ProjectSettings:
    return access.project.settings


@router.patch("/settings")
def change_settings(access: Admin, service: ServiceDep, patch: Annotated[dict[str, Any], Body()]) -> ProjectSettings:
    """A JSON merge patch: what it omits stays, and null restores the default."""
    return actions.change_settings(service.database, access.project, patch)


class DeletionRequest(Selection):
    confirm: Label | None = Field(None, description="From the answer to a dry run. Without it, this is one.")


@router.post("/deletions")
def delete(access: Admin, service: ServiceDep, asked: DeletionRequest) -> Deletion:
    """Say what deleting series, a suite, a testbed or the project would take. With `confirm`, delete it for good."""
    return deletion.delete(service.database, access.project, asked, asked.confirm)


@router.get("/tokens")
def list_tokens(access: Admin, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[Token]:
    with service.database.read() as connection:
        found = [token for token in tokens.of_project(connection, access.project.id) if token.id > (cursor or 0)]
    return page_of(found, limit, lambda token: token.id)


@router.post("/tokens", status_code=201)
def create_token(access: Admin, service: ServiceDep, asked: TokenRequest) -> NewToken:
    with service.database.write() as connection:
        token, secret = tokens.create(connection, access.project.id, asked.scopes, asked.name or "")
    return NewToken(**token.model_dump(), secret=secret)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(access: Admin, service: ServiceDep, id: Id) -> None:
    with service.database.write() as connection:
        tokens.revoke(connection, access.project.id, id)


class MemberRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role


@router.get("/members")
def list_members(access: Admin, service: ServiceDep, limit: Limit = 100, cursor: PageCursor = None) -> Page[Member]:
    with service.database.read() as connection:
        found = [member for member in members.of_project(connection, access.project.id) if member.id > (cursor or 0)]
    return page_of(found, limit, lambda member: member.id)


@router.put("/members/{handle:path}")
def set_member(access: Admin, service: ServiceDep, handle: str, asked: MemberRequest) -> Member:
    """Add a member or change a role. The handle is an e-mail address, `github:LOGIN`, or `@DOMAIN`."""
    with service.database.write() as connection:
        return members.add(connection, access.project.id, handle, asked.role)


@router.delete("/members/{handle:path}", status_code=204)
def remove_member(access: Admin, service: ServiceDep, handle: str) -> None:
    with service.database.write() as connection:
        members.remove(connection, access.project.id, handle)
