"""Gives each request an id, a line in the log and a place in the metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars

from paceline_app.api.health import is_health_check
from paceline_app.telemetry import metrics

_USABLE_ID = re.compile(r"[A-Za-z0-9._:=-]{1,128}")
_LONGEST_PATH = 500

_log = logging.getLogger("paceline_app.requests")


class Observed:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        status, started, quiet = 500, time.perf_counter(), is_health_check(scope)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        bind_contextvars(request_id=request_id)  # Each request has a context of its own, so this ends with it.
        metrics.REQUESTS_OPEN.inc()
        try:
            await self._app(scope, receive, send_with_id)
        except Exception:  # noqa: BLE001
            _log.exception("The request failed")
        finally:
            metrics.REQUESTS_OPEN.dec()
            _record(scope, status, time.perf_counter() - started, quiet=quiet)


def _record(scope: Scope, status: int, seconds: float, *, quiet: bool) -> None:
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER"
    route = _route_pattern(scope)
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.REQUEST_SECONDS.labels(method, route).observe(seconds)
    path = scope["path"][:_LONGEST_PATH]  # Never the query, which holds the code of a sign-in.
    fields = {
        "method": method,
        "path": path,
        "route": route,
        "status": status,
        "seconds": round(seconds, 4),
        "client": scope["client"][0] if scope.get("client") else None,
    }
    level = logging.DEBUG if quiet and status < 400 else logging.INFO
    _log.log(level, "%s %s %d", method, path, status, extra=fields)


def _route_pattern(scope: Scope) -> str:
    # In newer releases of FastAPI, `route` lacks the prefix that its router was included under.
    route = scope.get("fastapi", {}).get("effective_route_context") or scope.get("route")
    return getattr(route, "path", None) or "other"
