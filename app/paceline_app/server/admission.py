"""Shares the service between callers: each has a rate of requests, and a few turns at the threads and the database.

A flood waits here, where a request costs a few kilobytes, and so it holds up only its own caller.
"""

import asyncio
import math
import time
from collections.abc import Hashable, MutableMapping
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio
from cachetools import LRUCache, TTLCache
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paceline_app.api import problems
from paceline_app.api.health import is_health_check
from paceline_app.auth.access import SESSION_COOKIE
from paceline_app.errors import TooManyRequestsError
from paceline_app.service import Service
from paceline_app.store import sessions, tokens
from paceline_app.store.database import Database, DatabaseError

_BURST_SECONDS = 10  # A caller that has been quiet may spend this much of its rate at once.
_READING_TURNS, _WRITING_TURNS = 4, 2
_MOST_CALLERS = 20_000


_REMEMBERED, _REMEMBERED_SECONDS = 10_000, 600


class _Caller(NamedTuple):
    kind: str  # project, session or anonymous.
    key: int | str  # The id of the token's project, the session's digest, or the address.


class _Credential(NamedTuple):
    is_token: bool
    secret: str


class _Callers:
    """Remembers whose each secret is, so that only its first request costs a query."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: MutableMapping[bytes, _Caller] = TTLCache(_REMEMBERED, _REMEMBERED_SECONDS)
        self._lookups = anyio.CapacityLimiter(2)  # Made-up secrets must not occupy the threads that answer.

    async def identify(self, request: HTTPConnection) -> _Caller:
        if credential := _credential(request):
            digest = tokens.digest_of(credential.secret)
            if caller := self._known.get(digest):
                return caller
            if caller := await anyio.to_thread.run_sync(self._look_up, credential, limiter=self._lookups):
                self._known[digest] = caller
                return caller
        return _Caller("anonymous", request.client.host if request.client else "")

    def forget(self, request: HTTPConnection) -> None:
        """Stop charging a secret to its project, since it was refused and so has been revoked."""
        if credential := _credential(request):
            self._known.pop(tokens.digest_of(credential.secret), None)

    def _look_up(self, credential: _Credential) -> _Caller | None:
        try:
            with self._database.read() as connection:
                if credential.is_token:
                    token = tokens.find(connection, credential.secret)
                    return _Caller("project", token.project_id) if token else None
                session = sessions.find(connection, credential.secret)
                return _Caller("session", tokens.digest_of(credential.secret).hex()) if session else None
        except DatabaseError:
            return None  # The route will meet the same fault, and answer for it.


def _credential(request: HTTPConnection) -> _Credential | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        return _Credential(True, token.strip())
    secret = request.cookies.get(SESSION_COOKIE)
    return _Credential(False, secret) if secret else None


class _Lane:
    """One caller's reads, or its writes. It lasts as long as a request refers to it."""

    def __init__(self, turns: int) -> None:
        self.turns = asyncio.Semaphore(turns)
        self.open = 0


class _Turn:
    """Held while the service works on a request, and not while it waits for a slow client."""

    def __init__(self, lane: _Lane) -> None:
        self._lane = lane
        self._held = False

    async def take(self) -> None:
        if not self._held:
            await self._lane.turns.acquire()
            self._held = True

    def give_up(self) -> None:
        if self._held:
            self._lane.turns.release()
            self._held = False


class Admission:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._settings = service.settings
        self._callers = _Callers(service.database)
        self._lanes = WeakValueDictionary[Hashable, _Lane]()
        self._paid_until = LRUCache[_Caller, float](_MOST_CALLERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        try:
            lane = self._lane("health", _READING_TURNS) if is_health_check(scope) else await self._admit(request)
        except TooManyRequestsError as error:
            await problems.respond(request, error)(scope, receive, send)
            return
        lane.open += 1
        try:
            await self._in_turn(_Turn(lane), request, receive, send)
        finally:
            lane.open -= 1

    async def _admit(self, request: Request) -> _Lane:
        caller = await self._callers.identify(request)
        self._charge(caller)
        # Addresses are cheap, so all anonymous callers share their turns.
        owner = None if caller.kind == "anonymous" else caller
        is_reading = request.method in ("GET", "HEAD")
        lane = self._lane((owner, is_reading), _READING_TURNS if is_reading else _WRITING_TURNS)
        if lane.open >= (limit := self._settings.max_open_requests):
            raise TooManyRequestsError(f"more than the limit of {limit:,} open requests (PACELINE_MAX_OPEN_REQUESTS)")
        return lane

    def _lane(self, key: Hashable, turns: int) -> _Lane:
        return self._lanes.get(key) or self._lanes.setdefault(key, _Lane(turns))

    def _charge(self, caller: _Caller) -> None:
        setting = "max_anonymous_rate" if caller.kind == "anonymous" else "max_request_rate"
        rate, now = getattr(self._settings, setting), time.monotonic()
        paid_until = max(self._paid_until.get(caller, now), now)
        if (wait := paid_until - now - _BURST_SECONDS) > 0:
            message = f"more than the limit of {rate:,g} requests a second (PACELINE_{setting.upper()})"
            raise TooManyRequestsError(message, retry_after=math.ceil(wait))
        self._paid_until[caller] = paid_until + 1 / rate

    async def _in_turn(self, turn: _Turn, request: Request, receive: Receive, send: Send) -> None:
        is_answering = False

        async def receive_aside() -> Message:
            turn.give_up()
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body") and not is_answering:
                await turn.take()
            return message

        async def send_aside(message: Message) -> None:
            nonlocal is_answering
            is_answering = True
            turn.give_up()
            if message.get("status") == 401:
                self._callers.forget(request)
            await send(message)

        await turn.take()
        try:
            await self._app(request.scope, receive_aside, send_aside)
        finally:
            turn.give_up()
