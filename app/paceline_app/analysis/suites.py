"""How each suite is doing on each testbed."""

from datetime import datetime, timedelta
from itertools import pairwise

from pydantic import BaseModel, Field

from paceline.stats import nanstats
from paceline.stats.overall import OverallChange
from paceline.stats.steps.change import reaches_floor
from paceline_app.analysis import net_changes, series, trunk_window
from paceline_app.analysis.net_changes import Direction
from paceline_app.memory import kept
from paceline_app.store import recent_changes
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project
from paceline_app.store.recent_changes import Afterthoughts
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
    cost_index: list[float] = Field(
        description="The geometric mean cost at each recent commit, from 1, as measured: hosts' noise moves it too."
    )
    change: float | None = Field(description="Of the index, over those commits. It is no verdict: see `direction`.")
    direction: Direction | None = Field(
        None, description="Of `overall_change`, if that is significant, reaches the floor and comes of lasting changes."
    )
    overall_change: float | None = Field(
        None, description="Of the mean cost over those commits; null if they are too few, or have no lasting change."
    )
    overall_interval: tuple[float, float] | None = Field(None, description="Its 95% interval, given hosts' noise.")
    worse_count: int = Field(0, description="The series that lasting changes there have left worse.")
    better_count: int = Field(0, description="Those that they have left better.")


def list_suites(connection: Connection, project: Project, testbed: str | None = None) -> list[SuiteReport]:
    later = recent_changes.afterthoughts(connection, project.id)
    listed = series.listed_at(connection, project, testbed, None)
    found = (_summary(connection, project, each, later) for each in listed)
    present = now(connection)
    return [
        report.model_copy(update={"quiet": bool(report.last_run and present - report.last_run > silence)})
        for report, silence in found
    ]


@kept(_CACHED_STREAMS, lambda _: 1, key=net_changes.version_of)
def _summary(
    connection: Connection, project: Project, stream: Stream, later: Afterthoughts
) -> tuple[SuiteReport, timedelta]:
    """A stream's report, and the silence after which it is quiet."""
    newest = trunk_window.of_stream(connection, project, stream)
    times = newest.run_times
    lasting = net_changes.of_stream(connection, project, stream, later)
    report = SuiteReport(
        testbed=stream.testbed,
        suite=stream.suite,
        series_count=int((nanstats.count(newest.values) > 0).sum()),
        commit=newest.commits[-1].sha if times else None,
        last_run=times[-1] if times else None,
        quiet=False,
        cost_index=newest.cost_index,
        change=newest.cost_index[-1] - 1 if len(newest.commits) > 1 else None,
        direction=_direction(lasting.overall, project.settings.policy.floor),
        overall_change=lasting.overall.change if lasting.overall else None,
        overall_interval=lasting.overall.interval if lasting.overall else None,
        worse_count=lasting.count("worse"),
        better_count=lasting.count("better"),
    )
    longest = max((after - before for before, after in pairwise(times)), default=timedelta())
    return report, max(_LEAST_SILENCE, _PAUSES * longest)


def _direction(overall: OverallChange | None, floor: float) -> Direction | None:
    if not overall or overall.direction == "unclear" or not reaches_floor(floor, 1, 1 + overall.change):
        return None
    return "worse" if overall.direction == "higher" else "better"
