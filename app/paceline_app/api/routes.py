"""Every route of the API, and its OpenAPI description."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from paceline.wire import Run
from paceline_app.api import (
    acceptances,
    administration,
    audit_log,
    benchmarks,
    changes,
    comparisons,
    files,
    forge,
    health,
    history,
    mutes_and_joins,
    pins,
    problems,
    profiles,
    releases,
    runs,
    transfer,
    workers,
)

PROJECT_PREFIX = "/api/v1/projects/{project}"
_PROJECT_ROUTERS = [
    runs.router,
    profiles.router,
    files.router,
    comparisons.router,
    acceptances.router,
    history.router,
    workers.router,
    benchmarks.router,
    pins.router,
    changes.router,
    releases.router,
    administration.router,
    mutes_and_joins.router,
    audit_log.router,
    transfer.router,
    forge.router,
]


def add_api(app: FastAPI) -> None:
    app.include_router(health.router, responses=problems.DOCUMENTED)
    app.include_router(forge.webhook_router, responses=problems.DOCUMENTED)
    for router in _PROJECT_ROUTERS:
        app.include_router(router, prefix=PROJECT_PREFIX, responses=problems.DOCUMENTED)
    generate = app.openapi
    app.openapi = lambda: app.openapi_schema or _completed(generate())  # type: ignore[method-assign]


def _completed(description: dict[str, Any]) -> dict[str, Any]:
    """Add the models that routes name only by reference."""
    models = [(Run, "validation"), (problems.Problem, "validation")]
    _, extra = models_json_schema(models, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    description["components"]["schemas"] = extra["$defs"] | description["components"]["schemas"]
    return description
