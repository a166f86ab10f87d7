"""The routes that monitors and load balancers call. They need no token."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel
from starlette.types import Scope

from paceline_app.errors import ServiceUnavailableError
from paceline_app.service import ServiceDep
from paceline_app.store import projects
from paceline_app.telemetry import metrics

router = APIRouter(tags=["service"])

_PATHS = ("/healthz", "/readyz", "/metrics")


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/healthz")
def check_health(service: ServiceDep) -> Health:
    """Answers 200 while the database does."""
    with service.database.read() as connection:
        projects.any_exist(connection)
    return Health(status="ok")


@router.get("/readyz")
def check_readiness(service: ServiceDep, request: Request) -> Health:
    """Answers 200 while the database does, until the service is told to stop."""
    if getattr(request.app.state, "is_stopping", False):
        raise ServiceUnavailableError("the service is shutting down")
    return check_health(service)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: ServiceDep) -> Response:
    """Metrics in Prometheus's text format. They name no project."""
    return Response(metrics.render(service.database), media_type="text/plain; version=0.0.4")


def is_health_check(scope: Scope) -> bool:
    return scope["path"].removeprefix(scope.get("root_path", "")) in _PATHS
