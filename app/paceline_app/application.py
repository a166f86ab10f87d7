"""Puts the service together."""

import contextlib
from collections.abc import AsyncIterator
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware
from fastapi_offline import FastAPIOffline

from paceline_app.api import problems
from paceline_app.api.routes import add_api
from paceline_app.jobs.runner import JobRunner
from paceline_app.service import Service
from paceline_app.web import errors
from paceline_app.web.routes import add_pages


def create_app(service: Service) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with JobRunner(service):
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
    return app
