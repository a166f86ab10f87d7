"""Access tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel
from sqlalchemy import Connection, bindparam, insert, select, update

from paceline_app.store.database import now
from paceline_app.store.schema import tokens

Scope = Literal["read", "upload", "upload-pulls", "worker", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

_MARK = "pcl_"  # Lets secret scanners recognise a leaked token.
_BY_DIGEST = select(tokens).where(tokens.c.digest == bindparam("digest"), tokens.c.revoked.is_(None))


class Token(BaseModel):
    id: int
    project_id: int
    name: str
    prefix: str
    scopes: list[Scope]
    created: datetime
    revoked: datetime | None

    @property
    def title(self) -> str:
        """What people call it."""
        return self.name or f"token {self.id}"


def digest_of(secret: str) -> bytes:
    # A secret of 256 random bits cannot be guessed, so a slow password hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def create(connection: Connection, project_id: int, scopes: Iterable[Scope], name: str = "") -> tuple[Token, str]:
    """A new token, and its secret, which cannot be had again."""
    secret = _MARK + secrets.token_urlsafe(32)
    values = {
        "project_id": project_id,
        "digest": digest_of(secret),
        "name": name,
        "prefix": secret[: len(_MARK) + 4],
        "scopes": sorted(set(scopes), key=SCOPES.index),
        "created": now(connection),
    }
    row = connection.execute(insert(tokens).values(values).returning(tokens)).mappings().one()
    return Token.model_validate(row), secret


def find(connection: Connection, secret: str) -> Token | None:
    """The token with this secret, unless it was revoked."""
    row = connection.execute(_BY_DIGEST, {"digest": digest_of(secret)}).mappings().first()
    return Token.model_validate(row) if row else None


def of_project(connection: Connection, project_id: int) -> list[Token]:
    query = select(tokens).where(tokens.c.project_id == project_id).order_by(tokens.c.id)
    return [Token.model_validate(row) for row in connection.execute(query).mappings()]


def revoke(connection: Connection, token_id: int) -> None:
    connection.execute(update(tokens).filter_by(id=token_id).values(revoked=now(connection)))
