"""How each suite is doing on each testbed."""

from datetime import datetime, timedelta
from itertools import pairwise

from pydantic import BaseModel, Field

from paceline.stats import nanstats
from paceline_app.analysis import series, trunk_window
from paceline_app.memory import kept
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

_LEAST_SILENCE = timedelta(days=3)  # A weekend is no silence.
_PAUSES = 2
_CACHED_STREAMS = 3000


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
    found = (_summary(connection, project, each) for each in series.listed_at(connection, project, testbed, None))
    present = now(connection)
    return [
        report.model_copy(update={"quiet": bool(report.last_run and present - report.last_run > silence)})
        for report, silence in found
    ]


@kept(_CACHED_STREAMS, lambda _: 1, key=trunk_window.version_of)
def _summary(connection: Connection, project: Project, stream: Stream) -> tuple[SuiteReport, timedelta]:
    """A stream's report, and the silence after which it is quiet."""
    newest = trunk_window.of_stream(connection, project, stream)
    times = newest.run_times
    report = SuiteReport(
        testbed=stream.testbed,
        suite=stream.suite,
        series_count=int((nanstats.count(newest.values) > 0).sum()),
        commit=newest.commits[-1].sha if times else None,
        last_run=times[-1] if times else None,
        quiet=False,
        cost_index=newest.cost_index,
        change=newest.cost_index[-1] - 1 if len(newest.commits) > 1 else None,
    )
    longest = max((after - before for before, after in pairwise(times)), default=timedelta())
    return report, max(_LEAST_SILENCE, _PAUSES * longest)
