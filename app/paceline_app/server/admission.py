"""Shares the service between callers: each has a rate of requests, and a few turns at the threads and the database.

A flood waits here, where a request costs a few kilobytes, and so it holds up only its own caller.
"""

import asyncio
import math
import time
from collections.abc import Hashable
from weakref import WeakValueDictionary

from cachetools import LRUCache
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paceline_app.api import problems
from paceline_app.api.health import is_health_check
from paceline_app.errors import TooManyRequestsError
from paceline_app.server.callers import Caller, Callers, anonymous, is_webhook
from paceline_app.service import Service

_BURST_SECONDS = 10  # A caller that has been quiet may spend this much of its rate at once.
_READING_TURNS, _WRITING_TURNS = 4, 2
_ANONYMOUS_TURNS = 2  # Threads share one interpreter, so each that is busy slows the others.
_MOST_CALLERS = 20_000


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
        self._callers = Callers(service)
        self._lanes = WeakValueDictionary[Hashable, _Lane]()
        self._paid_until = LRUCache[Caller, float](_MOST_CALLERS)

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
        if is_webhook(request):
            send = self._charging_if_refused(request, receive, send)
        lane.open += 1
        try:
            await self._in_turn(_Turn(lane), request, receive, send)
        finally:
            lane.open -= 1

    async def _admit(self, request: Request) -> _Lane:
        if is_webhook(request):
            lane = self._lane("webhooks", _WRITING_TURNS)
        else:
            caller = await self._callers.identify(request)
            self._charge(caller)
            is_reading = request.method in ("GET", "HEAD")
            if caller.kind == "anonymous":  # Addresses are cheap, so all of them share their turns.
                lane = self._lane((None, is_reading), _ANONYMOUS_TURNS)
            else:
                lane = self._lane((caller, is_reading), _READING_TURNS if is_reading else _WRITING_TURNS)
        if lane.open >= (limit := self._settings.max_open_requests):
            raise TooManyRequestsError(f"more than the limit of {limit:,} open requests (PACELINE_MAX_OPEN_REQUESTS)")
        return lane

    def _lane(self, key: Hashable, turns: int) -> _Lane:
        return self._lanes.get(key) or self._lanes.setdefault(key, _Lane(turns))

    def _charge(self, caller: Caller) -> None:
        setting = "max_anonymous_rate" if caller.kind == "anonymous" else "max_request_rate"
        rate, now = getattr(self._settings, setting), time.monotonic()
        paid_until = max(self._paid_until.get(caller, now), now)
        if (wait := paid_until - now - _BURST_SECONDS) > 0:
            message = f"more than the limit of {rate:,g} requests a second (PACELINE_{setting.upper()})"
            raise TooManyRequestsError(message, retry_after=math.ceil(wait))
        self._paid_until[caller] = paid_until + 1 / rate

    def _charging_if_refused(self, request: Request, receive: Receive, send: Send) -> Send:
        """A webhook's signature covers its body, so only the answer tells whose it was."""
        is_replaced = False

        async def send_or_refuse(message: Message) -> None:
            nonlocal is_replaced
            if 400 <= message.get("status", 0) < 500:
                try:
                    self._charge(anonymous(request))
                except TooManyRequestsError as error:
                    is_replaced = True
                    await problems.respond(request, error)(request.scope, receive, send)
            if not is_replaced:
                await send(message)

        return send_or_refuse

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
