"""A benchmark's history."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from paceline.wire import Name
from paceline_app.access import Reader
from paceline_app.analysis import history
from paceline_app.analysis.history import SeriesHistory
from paceline_app.api.parameters import Filter
from paceline_app.service import Served
from paceline_app.store.schema import MAX_ID

router = APIRouter(tags=["trunk"])


class History(BaseModel):
    series: list[SeriesHistory]


@router.get("/history")
def get_history(
    access: Reader,
    service: Served,
    name: Annotated[Name, Query()],
    testbed: Filter = None,
    suite: Filter = None,
    metric: Filter = None,
    branch: Filter = None,
    limit: Annotated[int | None, Query(ge=1, le=MAX_ID, description="Only the newest commits.")] = None,
) -> History:
    """Every series of that name on trunk, or on another branch: one point for each commit, oldest first."""
    with service.database.read() as connection:
        found = history.of_benchmark(
            connection, access.project, name, testbed=testbed, suite=suite, metric=metric, branch=branch, last=limit
        )
    return History(series=found)
