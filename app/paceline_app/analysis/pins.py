"""A project's pinned views, with their series as those are named now."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from paceline.wire import Identity
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.store import catalog, streams
from paceline_app.store.database import Connection
from paceline_app.store.pinned_views import PinnedSeries, PinnedView, TrendControls
from paceline_app.store.projects import Project
from paceline_app.store.streams import StreamKey


class PinReport(TrendControls):
    id: str
    title: str
    series: list[SeriesReport] = Field(description="One that was joined to another has that one's name.")
    gone: list[PinnedSeries] = Field(description="Those that have been deleted since.")

    @property
    def query(self) -> dict[str, object]:
        return self.trend_query([each.key for each in self.series])


def reports(connection: Connection, project: Project, views: Sequence[PinnedView]) -> list[PinReport]:
    present = _present(connection, project, [each for view in views for each in view.series]) if views else {}
    found = []
    for view in views:
        own = [(each, present.get((each.testbed, each.suite, each.identity))) for each in view.series]
        series = list({report.key: report for _, report in own if report}.values())
        gone = [each for each, report in own if not report]
        found.append(PinReport(**vars(view.controls()), id=view.id, title=view.title, series=series, gone=gone))
    return found


def _present(
    connection: Connection, project: Project, pinned: Sequence[PinnedSeries]
) -> dict[tuple[str, str, Identity], SeriesReport]:
    wanted: dict[StreamKey, set[Identity]] = defaultdict(set)
    for each in pinned:
        wanted[each.testbed, each.suite].add(each.identity)
    found = {}
    for stream in streams.of_project(connection, project.id):
        if identities := wanted.get((stream.testbed, stream.suite)):
            known = catalog.with_identities(connection, stream, identities)
            for identity in identities & known.columns_by_identity.keys():
                located = LocatedSeries(stream, known, known.columns_by_identity[identity][0])
                found[stream.testbed, stream.suite, identity] = located.continued().report()
    return found
