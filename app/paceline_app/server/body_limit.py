"""The limit on the body of a request to any route that has not asked for more."""

from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from paceline_app.api.body import HAS_OWN_LIMIT, small_body


class SmallBodies:
    """Holds every route to the small limit, including those whose body the framework reads before it checks access."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_read = scope["type"] != "http" or scope["method"] in ("GET", "HEAD")

        async def receive_small() -> Message:
            nonlocal is_read
            if is_read or scope.get(HAS_OWN_LIMIT):
                return await receive()
            is_read = True
            return {"type": "http.request", "body": await small_body(Request(scope, receive))}

        await self._app(scope, receive_small, send)
