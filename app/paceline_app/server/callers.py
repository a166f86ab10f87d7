"""Whose share of the service a request uses. Only a credential that has been verified is more than anonymous."""

import re
from collections.abc import MutableMapping
from typing import Literal, NamedTuple

import anyio
from cachetools import TTLCache
from starlette.requests import Request

from paceline_app.auth import ci_credentials
from paceline_app.auth.access import SESSION_COOKIE, visitor_with
from paceline_app.errors import RequestError
from paceline_app.service import Service
from paceline_app.store import projects, tokens
from paceline_app.store.database import DatabaseError

_REMEMBERED, _REMEMBERED_SECONDS = 10_000, 600
_PROJECT_IN_PATH = re.compile(r"/(?:api/v1/projects|p)/([^/]+)")
_WEBHOOKS = "/api/v1/webhooks/"


class Caller(NamedTuple):
    """`forks` holds a project's pull-only credentials, which strangers may have, apart from its own CI."""

    kind: Literal["project", "forks", "session", "anonymous"]
    key: int | str  # The project's id, the session's digest, or the address.


class _Credential(NamedTuple):
    is_token: bool
    secret: str


def anonymous(request: Request) -> Caller:
    return Caller("anonymous", request.client.host if request.client else "")


def is_webhook(request: Request) -> bool:
    return request.method == "POST" and _own_path(request).startswith(_WEBHOOKS)


class Callers:
    """Remembers whose each secret is, so that only its first request costs a query."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._known: MutableMapping[bytes, Caller] = TTLCache(_REMEMBERED, _REMEMBERED_SECONDS)
        # Made-up secrets must not occupy the threads that answer, nor a slow OIDC issuer hold up tokens.
        self._lookups = {is_oidc: anyio.CapacityLimiter(2) for is_oidc in (False, True)}

    async def identify(self, request: Request) -> Caller:
        if credential := _credential(request):
            digest = tokens.digest_of(credential.secret)
            if caller := self._known.get(digest):
                return caller
            limiter = self._lookups[ci_credentials.looks_like_oidc(credential.secret)]
            if caller := await anyio.to_thread.run_sync(self._look_up, request, credential, limiter=limiter):
                self._known[digest] = caller
                return caller
        return anonymous(request)

    def forget(self, request: Request) -> None:
        """Stop charging a secret to its project, since it was refused and so has expired or been revoked."""
        if credential := _credential(request):
            self._known.pop(tokens.digest_of(credential.secret), None)

    def _look_up(self, request: Request, credential: _Credential) -> Caller | None:
        try:
            if credential.is_token:
                return self._holder_of(credential.secret, _own_path(request))
            # Anybody can sign in through GitHub, as often as they like.
            has_role = bool(visitor_with(self._service, credential.secret).grants)
            return Caller("session", tokens.digest_of(credential.secret).hex()) if has_role else None
        except (DatabaseError, RequestError):
            return None  # The route will meet the same fault, and answer for it.

    def _holder_of(self, secret: str, path: str) -> Caller | None:
        named = _PROJECT_IN_PATH.match(path)
        with self._service.database.read() as connection:
            if token := tokens.find(connection, secret):
                is_pull_only = set(token.scopes) - {"read"} == {"upload-pulls"}
                return Caller("forks" if is_pull_only else "project", token.project_id)
            project = projects.find(connection, named[1]) if named else None
        if project and (found := ci_credentials.identify(self._service, project, secret)):
            return Caller("project" if "upload" in found.scopes else "forks", project.id)
        return None


def _own_path(request: Request) -> str:
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", ""))


def _credential(request: Request) -> _Credential | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        return _Credential(True, token.strip())
    secret = request.cookies.get(SESSION_COOKIE)
    return _Credential(False, secret) if secret else None
