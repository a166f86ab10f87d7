"""Signed-in browsers. A cookie holds a random secret and the database its hash, so replicas share no key."""

import secrets
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from paceline_app.store.database import now
from paceline_app.store.schema import session_tokens, sessions, tokens
from paceline_app.store.tokens import Token, digest_of


@dataclass(frozen=True)
class Person:
    account: str  # The provider's address and its lasting id of the person.
    handle: str  # A verified e-mail address or `github:LOGIN`, either of which may pass to someone else.


@dataclass(frozen=True)
class Session:
    person: Person | None
    tokens: list[Token]  # At most one for each project.
    expires: datetime


def create(connection: Connection, session: Session) -> str:
    """Store a session, and return its secret."""
    connection.execute(delete(sessions).where(sessions.c.expires <= now(connection)))
    secret = secrets.token_urlsafe(32)
    statement = insert(sessions).values(digest=digest_of(secret), expires=session.expires)
    if session.person:
        statement = statement.values(account=session.person.account, handle=session.person.handle)
    session_id = connection.scalar(statement.returning(sessions.c.id))
    for token in session.tokens:
        connection.execute(insert(session_tokens).values(session_id=session_id, token_id=token.id))
    return secret


def find(connection: Connection, secret: str) -> Session | None:
    """The session, less its revoked tokens. None when it has expired, or nothing is left of it."""
    query = select(sessions).where(sessions.c.digest == digest_of(secret), sessions.c.expires > now(connection))
    if not (row := connection.execute(query).first()):
        return None
    held = select(tokens).join(session_tokens).where(session_tokens.c.session_id == row.id, tokens.c.revoked.is_(None))
    valid = [Token.model_validate(token) for token in connection.execute(held.order_by(tokens.c.id)).mappings()]
    person = Person(row.account, row.handle) if row.account else None
    return Session(person, valid, row.expires) if person or valid else None


def end(connection: Connection, secret: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest == digest_of(secret)))


def account_of(connection: Connection, handle: str) -> str | None:
    """The account that signed in last with this handle, if it still is signed in."""
    query = select(sessions.c.account).where(sessions.c.handle == handle, sessions.c.expires > now(connection))
    account: str | None = connection.scalar(query.order_by(sessions.c.expires.desc()).limit(1))
    return account
