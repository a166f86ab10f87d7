"""Serving under a path prefix."""

from urllib.parse import quote

from starlette.types import ASGIApp, Receive, Scope, Send


class Prefixed:
    """Takes paths with or without the prefix, so a proxy may strip it or not, and workers can go past the proxy."""

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["root_path"] = self._prefix
            if not f"{scope['path']}/".startswith(f"{self._prefix}/"):
                scope["path"] = self._prefix + scope["path"]
                scope["raw_path"] = quote(self._prefix).encode() + scope["raw_path"]
        await self._app(scope, receive, send)
