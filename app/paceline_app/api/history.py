"""Trunk's history: of one benchmark, and replayed as pull requests."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from paceline.comparison import Replay
from paceline.wire import Name
from paceline_app.analysis import backtest, history, update_changes
from paceline_app.analysis.history import SeriesHistory
from paceline_app.api.parameters import Filter, Page, PageCursor
from paceline_app.auth.access import Viewer
from paceline_app.errors import SignInNeededError
from paceline_app.service import ServiceDep
from paceline_app.store import trunk
from paceline_app.store.database import MAX_ID
from paceline_app.threads import in_one_trip

router = APIRouter(tags=["trunk"])


class History(BaseModel):
    series: list[SeriesHistory]


@router.get("/history")
@in_one_trip
def get_history(
    access: Viewer,
    service: ServiceDep,
    name: Annotated[Name, Query()],
    testbed: Filter = None,
    suite: Filter = None,
    metric: Filter = None,
    branch: Filter = None,
    limit: Annotated[int | None, Query(ge=1, le=MAX_ID, description="Only the newest commits.")] = None,
    in_turn: Annotated[bool, Query(description="Also the series that have ratios and no points.")] = False,
) -> History:
    """Every series of that name on trunk, or on another branch: one point for each commit, oldest first."""
    with service.database.read() as connection:
        found = history.of_benchmark(
            connection,
            access.project,
            name,
            testbed=testbed,
            suite=suite,
            metric=metric,
            branch=branch,
            last=limit,
            in_turn=in_turn,
        )
    return History(series=found)


@router.get("/backtest")
def replay_trunk(
    access: Viewer, service: ServiceDep, limit: Annotated[int, Query(ge=1, le=50)] = 10, cursor: PageCursor = None
) -> Page[Replay]:
    """Trunk's commits, newest first, each judged as if it were a pull request under the present settings.

    It needs a credential or a role, even in a public project.
    """
    if access.is_outsider:
        raise SignInNeededError("replaying trunk is not open to anonymous readers: send a token of the project")
    offset = cursor or 0
    update_changes.bring_up_to_date(service.database, access.project)
    with service.database.read() as connection:
        found = backtest.replay(connection, access.project, limit, offset)
        has_more = bool(trunk.newest_commits(connection, access.project, 1, offset + limit))
    return Page(items=found, next=str(offset + limit) if has_more else None)
