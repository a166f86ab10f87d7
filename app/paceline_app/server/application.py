"""Assembles the application: its routes and pages, its limits, and its background tasks."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp

from paceline_app.api import problems
from paceline_app.api.routes import add_api
from paceline_app.background import TaskRunner
from paceline_app.server.admission import Admission
from paceline_app.server.body_limit import SmallBodies
from paceline_app.server.observing import Observed
from paceline_app.server.prefix import Prefixed
from paceline_app.service import Service
from paceline_app.web import errors
from paceline_app.web.routes import add_pages


def create_app(service: Service) -> FastAPI:
    """The whole service as an ASGI application. Its background tasks run for as long as its lifespan."""

    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with TaskRunner(service):
            yield

    app: FastAPI = FastAPIOffline(
        title="Paceline",
        summary="Did this change make anything slower, and how sure are we?",
        version=version("paceline"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
    )
    app.state.service = service
    app.add_middleware(GZipMiddleware, minimum_size=4096, compresslevel=3)
    for kind in problems.HANDLED:
        app.add_exception_handler(kind, errors.respond)
    add_api(app)
    add_pages(app)
    for route in app.routes:  # FastAPI builds a router's routes at its first match, which a visitor would wait for.
        route.matches({"type": "http", "method": "GET", "path": "/"})
    # Around the framework's own stack rather than inside it, so that its answer to a crash gets an id and is counted.
    build_stack = app.build_middleware_stack
    app.build_middleware_stack = lambda: _with_limits(build_stack(), service)  # type: ignore[method-assign]
    return app


def _with_limits(app: ASGIApp, service: Service) -> ASGIApp:
    """From the outside in: the path prefix, logs and metrics, callers' rates, and the limit on bodies."""
    limited = Observed(Admission(SmallBodies(app), service))
    prefix = service.settings.path_prefix
    return Prefixed(limited, prefix) if prefix else limited
