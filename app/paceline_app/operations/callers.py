"""Whose allowance a request is charged to. This only sorts requests; access.py decides what they may do."""

from collections.abc import MutableMapping
from typing import NamedTuple

import anyio
from cachetools import TTLCache
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import HTTPConnection

from paceline_app.access import SESSION_COOKIE
from paceline_app.store import sessions, tokens
from paceline_app.store.database import Database

_REMEMBERED, _REMEMBERED_SECONDS = 10_000, 600


class Caller(NamedTuple):
    kind: str  # project, session or anonymous.
    key: int | str  # The id of the token's project, the session's digest, or the address.


class Credential(NamedTuple):
    is_token: bool
    secret: str


class Callers:
    """Remembers whose each secret is, so that only its first request costs a query."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: MutableMapping[bytes, Caller] = TTLCache(_REMEMBERED, _REMEMBERED_SECONDS)
        self._lookups = anyio.CapacityLimiter(2)  # Made-up secrets must not occupy the threads that answer.

    async def identify(self, request: HTTPConnection) -> Caller:
        if credential := _credential(request):
            digest = tokens.digest_of(credential.secret)
            if caller := self._known.get(digest):
                return caller
            if caller := await anyio.to_thread.run_sync(self._look_up, credential, limiter=self._lookups):
                self._known[digest] = caller
                return caller
        return Caller("anonymous", request.client.host if request.client else "")

    def forget(self, request: HTTPConnection) -> None:
        """Its secret was turned down, so it has been revoked and is to spend no more of a project's allowance."""
        if credential := _credential(request):
            self._known.pop(tokens.digest_of(credential.secret), None)

    def _look_up(self, credential: Credential) -> Caller | None:
        try:
            with self._database.read() as connection:
                if credential.is_token:
                    token = tokens.find(connection, credential.secret)
                    return Caller("project", token.project_id) if token else None
                session = sessions.find(connection, credential.secret)
                return Caller("session", tokens.digest_of(credential.secret).hex()) if session else None
        except SQLAlchemyError:
            return None  # The route will meet the same fault, and answer for it.


def _credential(request: HTTPConnection) -> Credential | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        return Credential(True, token.strip())
    secret = request.cookies.get(SESSION_COOKIE)
    return Credential(False, secret) if secret else None
