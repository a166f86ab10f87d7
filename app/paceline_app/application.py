"""The service's entry point for programs: `create_app` gives the ASGI application that `server/` assembles."""

from paceline_app.server.application import create_app

__all__ = ["create_app"]
