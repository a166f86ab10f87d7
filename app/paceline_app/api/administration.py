"""A project's settings and tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field

from paceline.wire import Label
from paceline_app import curation
from paceline_app.access import Admin, Reader
from paceline_app.api.parameters import Cursor, Id, Limit, Page, page_of
from paceline_app.service import Served
from paceline_app.store import tokens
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
def get_settings(access: Reader) -> ProjectSettings:
    return access.project.settings


@router.patch("/settings")
def change_settings(access: Admin, service: Served, patch: Annotated[dict[str, Any], Body()]) -> ProjectSettings:
    """A JSON merge patch: what it omits stays, and null restores the default."""
    return curation.change_settings(service.database, access.project, patch)


@router.get("/tokens")
def list_tokens(access: Admin, service: Served, limit: Limit = 100, cursor: Cursor = None) -> Page[Token]:
    with service.database.read() as connection:
        found = [token for token in tokens.of_project(connection, access.project.id) if token.id > (cursor or 0)]
    return page_of(found, limit, lambda token: token.id)


@router.post("/tokens", status_code=201)
def create_token(access: Admin, service: Served, wish: TokenRequest) -> NewToken:
    with service.database.write() as connection:
        token, secret = tokens.create(connection, access.project.id, wish.scopes, wish.name or "")
    return NewToken(**token.model_dump(), secret=secret)


@router.delete("/tokens/{id}", status_code=204)
def revoke_token(access: Admin, service: Served, id: Id) -> None:
    with service.database.write() as connection:
        tokens.revoke(connection, access.project.id, id)
