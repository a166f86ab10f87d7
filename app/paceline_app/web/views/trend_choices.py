"""Which series a trend page draws, and which it offers to lay over them."""

from collections.abc import Sequence
from dataclasses import dataclass

from paceline_app.analysis import benchmarks, series
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.errors import NotFoundError
from paceline_app.store.database import Connection
from paceline_app.store.pinned_views import MOST_SERIES
from paceline_app.store.projects import Project
from paceline_app.web.charts.labels import names_apart

_FIRST_LINES = 8
_MOST_NAMESAKES = 200
_MOST_MATCHES = 20


def first_named(
    connection: Connection, project: Project, name: str, testbed: str | None, suite: str | None
) -> list[LocatedSeries]:
    every = series.named(connection, project, name)
    wanted = [each for each in every if testbed in (None, each.stream.testbed) and suite in (None, each.stream.suite)]
    if not wanted:
        raise NotFoundError("the project has no such benchmark")
    return wanted[:_FIRST_LINES]


@dataclass(frozen=True)
class Choices:
    namesakes: list[tuple[SeriesReport, str]]  # Of the first line, each with what tells it from the others.
    others: list[SeriesReport]  # The rest of what is drawn, and what the search found.
    match_count: int
    is_full: bool

    @property
    def is_cut(self) -> bool:
        return self.match_count > _MOST_MATCHES


def around(connection: Connection, project: Project, chosen: Sequence[LocatedSeries], query: str) -> Choices:
    named = series.named(connection, project, chosen[0].identity.name)[:_MOST_NAMESAKES]
    namesakes = {each.key: each.report() for each in [*named, chosen[0]]}
    hits = benchmarks.search(connection, project, query, None, None, "name") if query.strip() else []
    matches = {each.key: each for each in benchmarks.located(connection, hits[:_MOST_MATCHES])}
    # A match keeps its place when it is ticked.
    others = {each.key: each for each in chosen if each.key not in matches} | matches
    return Choices(
        list(zip(namesakes.values(), names_apart(list(namesakes.values())), strict=True)),
        [each.report() for key, each in others.items() if key not in namesakes],
        len(hits),
        len({each.key for each in chosen}) >= MOST_SERIES,
    )
