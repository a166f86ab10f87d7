"""Tokens that can upload for one head of one pull request, for an hour. Only their hashes are stored."""

import secrets
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, insert, select

from paceline_app.store.database import now
from paceline_app.store.schema import pull_tokens
from paceline_app.store.tokens import digest_of

MARK = "pclp_"
_LIFETIME = timedelta(hours=1)


def create(connection: Connection, project_id: int, number: int, head: str) -> tuple[str, datetime]:
    """Make a token, and return its secret and when it expires."""
    secret, present = MARK + secrets.token_urlsafe(32), now(connection)
    connection.execute(delete(pull_tokens).where(pull_tokens.c.expires < present))
    values = {"project_id": project_id, "pull_number": number, "head": head, "expires": present + _LIFETIME}
    connection.execute(insert(pull_tokens).values(digest=digest_of(secret), **values))
    return secret, present + _LIFETIME


def find(connection: Connection, project_id: int, secret: str) -> tuple[int, str] | None:
    """The pull request and the head that a token is for."""
    query = select(pull_tokens.c.pull_number, pull_tokens.c.head).where(
        pull_tokens.c.digest == digest_of(secret),
        pull_tokens.c.project_id == project_id,
        pull_tokens.c.expires > now(connection),
    )
    row = connection.execute(query).first()
    return (row.pull_number, row.head) if row else None
