"""What a browser keeps: its session, and what one request leaves for a later one."""

import base64
from datetime import timedelta
from typing import ClassVar, Self

from fastapi import Request, Response
from pydantic import BaseModel

from paceline_app.auth.access import SESSION_COOKIE
from paceline_app.auth.providers import Attempt
from paceline_app.service import Service
from paceline_app.store import members, sessions
from paceline_app.store.sessions import Person, Session
from paceline_app.store.tokens import Token


class Memo(BaseModel):
    """What one request leaves for a later one, in a cookie."""

    cookie: ClassVar[str]
    lasts: ClassVar[timedelta]

    def leave(self, request: Request, response: Response) -> None:
        _set(
            request,
            response,
            self.cookie,
            base64.urlsafe_b64encode(self.model_dump_json().encode()).decode(),
            self.lasts,
        )

    @classmethod
    def recall(cls, request: Request) -> Self | None:
        try:
            return cls.model_validate_json(base64.urlsafe_b64decode(request.cookies.get(cls.cookie, "")))
        except ValueError:
            return None

    @classmethod
    def forget(cls, request: Request, response: Response) -> None:
        _set(request, response, cls.cookie, "", timedelta())


class Pending(Attempt, Memo):
    """A sign-in that is under way. It needs no signature: a browser that edits it can only spoil its own sign-in."""

    cookie = "paceline_signin"
    lasts = timedelta(minutes=15)

    provider: str
    next: str


def begin_session(request: Request, response: Response, identity: Person | Token) -> None:
    """Replace the browser's session with a new one that holds what the old one did, and `identity` too."""
    service: Service = request.app.state.service
    present = service.now()
    expires = present + timedelta(days=service.settings.session_days)
    old_secret = request.cookies.get(SESSION_COOKIE, "")
    with service.database.write() as connection:
        old = sessions.find(connection, old_secret) or Session(None, [], expires)
        sessions.end(connection, old_secret)
        if isinstance(identity, Person):
            members.claim(connection, identity)
            new = Session(identity, old.tokens, expires)
        else:
            others = [token for token in old.tokens if token.project_id != identity.project_id]
            # Only the provider can vouch for a person for longer; a token cannot.
            new = Session(old.person, [*others, identity], old.expires if old.person else expires)
        secret = sessions.create(connection, new)
    _set(request, response, SESSION_COOKIE, secret, new.expires - present)


def end_session(request: Request, response: Response) -> None:
    service: Service = request.app.state.service
    if secret := request.cookies.get(SESSION_COOKIE):
        with service.database.write() as connection:
            sessions.end(connection, secret)
    _set(request, response, SESSION_COOKIE, "", timedelta())


def _set(request: Request, response: Response, name: str, value: str, lasts: timedelta) -> None:
    service: Service = request.app.state.service
    response.set_cookie(
        name,
        value,
        max_age=int(lasts.total_seconds()),
        path=request.scope.get("root_path") or "/",
        secure=request.url.scheme == "https" or (service.settings.public_url or "").startswith("https:"),
        httponly=True,
        samesite="lax",
    )
