"""How each suite is doing on each testbed."""

from datetime import datetime, timedelta
from itertools import pairwise

from pydantic import BaseModel, Field

from paceline.stats import nanstats
from paceline_app.analysis import series, trunk_window
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project

_LEAST_SILENCE = timedelta(days=3)  # A weekend is no silence.
_PAUSES = 2


class SuiteReport(BaseModel):
    testbed: str
    suite: str
    series_count: int = Field(description="Of those measured at trunk's newest commits.")
    commit: str | None = Field(description="The newest that was measured on trunk.")
    last_run: datetime | None
    quiet: bool = Field(description="Silent for three days, and for twice its longest recent pause.")
    cost_index: list[float] = Field(description="The geometric mean at each recent commit, from 1. Higher is worse.")
    change: float | None = Field(description="Of the index, over those commits.")


def list_suites(connection: Connection, project: Project, testbed: str | None = None) -> list[SuiteReport]:
    reports = []
    for stream in series.streams_at(connection, project, testbed, None):
        newest = trunk_window.of_stream(connection, project, stream)
        times = sorted(run.started for each in newest.measured for run in each.runs)
        reports.append(
            SuiteReport(
                testbed=stream.testbed,
                suite=stream.suite,
                series_count=int((nanstats.count(newest.values) > 0).sum()),
                commit=newest.measured[-1].commit.sha if times else None,
                last_run=times[-1] if times else None,
                quiet=bool(times) and _is_quiet(times, now(connection)),
                cost_index=newest.cost_index,
                change=newest.cost_index[-1] - 1 if len(newest.measured) > 1 else None,
            )
        )
    return reports


def _is_quiet(times: list[datetime], at: datetime) -> bool:
    longest = max((after - before for before, after in pairwise(times)), default=timedelta())
    return at - times[-1] > max(_LEAST_SILENCE, _PAUSES * longest)
