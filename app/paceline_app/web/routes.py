"""Every page of the dashboard."""

from fastapi import Depends, FastAPI

from paceline_app.web import assets, forms
from paceline_app.web.pages import (
    acceptances,
    audit_log,
    badge,
    benchmarks,
    compare,
    deletion,
    events,
    members,
    mutes_and_joins,
    pins,
    projects,
    pulls,
    runs,
    settings,
    signin,
    tokens,
    trends,
    workers,
)

PROJECT_PREFIX = "/p/{project}"
_SITE_ROUTERS = [
    assets.router,
    projects.site_router,
    signin.router,
]
PROJECT_ROUTERS = [
    projects.router,
    badge.router,
    members.router,
    pulls.router,
    acceptances.router,
    compare.router,
    trends.router,
    pins.router,
    benchmarks.router,
    events.router,
    runs.router,
    workers.router,
    settings.router,
    mutes_and_joins.router,
    tokens.router,
    audit_log.router,
    deletion.router,
]


def add_pages(app: FastAPI) -> None:
    for router in _SITE_ROUTERS:
        app.include_router(router, include_in_schema=False)
    for router in PROJECT_ROUTERS:
        app.include_router(
            router, prefix=PROJECT_PREFIX, dependencies=[Depends(forms.keep_typed)], include_in_schema=False
        )
