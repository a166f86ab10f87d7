"""A comparison for browsing: judged once, then searched, sorted and paged many times."""

import math
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from cachetools import TTLCache, cached

from paceline.comparison import Comparison, Row, Verdict, urgency
from paceline_app.analysis import comparisons, series, trunk_window
from paceline_app.analysis.baseline import BaseSide
from paceline_app.analysis.comparisons import Compared
from paceline_app.analysis.series import LocatedSeries
from paceline_app.memory import size_within
from paceline_app.store import results, run_contexts, runs, trunk, versions
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream
from paceline_app.workers.pulls import compare_pull

RowOrder = Literal["verdict", "name", "-name", "change", "-change", "head", "-head"]

_SPARKLINE_COMMITS = 30
_CACHED_ROWS, _CACHED_SECONDS = 12_000, 120
_ENTRY_ROWS = 200  # What a cached comparison takes beyond its rows, counted in rows.


class Sources(NamedTuple):
    """The runs behind one stream's rows."""

    stream: Stream
    catalog: Catalog
    base: BaseSide
    head_runs: list[StoredRun]


@dataclass(frozen=True)
class ComparisonView:
    """A comparison and the runs behind it. Shared between requests, so never changed."""

    comparison: Comparison
    sources: dict[tuple[str, str], Sources]  # By testbed and suite.

    def locate(self, row: Row) -> LocatedSeries:
        stream, known, *_ = self.sources[row.testbed, row.suite]
        return LocatedSeries(stream, known, known.column_of(row.identity, row.unit))

    @property
    def testbeds(self) -> list[str]:
        return list(dict.fromkeys(testbed for testbed, _ in self.sources))

    @property
    def can_be_accepted(self) -> bool:
        return any(row.verdict in ("regression", "suspect") and not row.excused for row in self.comparison.rows)


class MeasuredPush(NamedTuple):
    head: str
    base: str
    title: str | None
    started: datetime
    runs: list[StoredRun]


def of_pull(connection: Connection, project: Project, number: int, head: str | None = None) -> ComparisonView:
    return _cached_view(connection, project, compare_pull, number, head)


def of_revisions(connection: Connection, project: Project, base: str, head: str) -> ComparisonView:
    return _cached_view(connection, project, comparisons.of_revisions, base, head)


def _size_in_rows(compared: ComparisonView) -> int:
    return len(compared.comparison.rows) + _ENTRY_ROWS


@cached(
    TTLCache(_CACHED_ROWS, _CACHED_SECONDS, getsizeof=size_within(_CACHED_ROWS, _size_in_rows)),
    key=lambda connection, project, *question: (versions.of_comparisons(connection, project), *question),
    lock=threading.Lock(),
)
def _cached_view(
    connection: Connection, project: Project, compare: Callable[..., Compared], *sides: object
) -> ComparisonView:
    judged = compare(connection, project, *sides)
    sources = {
        key: Sources(part.stream, part.catalog, part.base, part.head_runs) for key, part in judged.streams.items()
    }
    return ComparisonView(judged.comparison, sources)


def select(
    compared: ComparisonView,
    query: str,
    verdicts: Collection[Verdict],
    testbed: str | None,
    suite: str | None,
    order: RowOrder,
) -> list[Row]:
    words = query.lower().split()
    rows = [
        row
        for row in compared.comparison.rows
        if (not verdicts or row.verdict in verdicts)
        and testbed in (None, row.testbed)
        and suite in (None, row.suite)
        and (not words or series.matches(words, f"{row.testbed} {row.suite} {row.identity}"))
    ]
    sign = -1 if order.startswith("-") else 1
    if order == "verdict":
        return sorted(rows, key=urgency)
    if order.endswith("name"):
        return sorted(rows, key=lambda row: series.natural_order(str(row.identity)), reverse=sign < 0)
    field = order.removeprefix("-")
    return sorted(rows, key=lambda row: math.inf if (number := getattr(row, field)) is None else sign * number)


def histories(connection: Connection, compared: ComparisonView, rows: Sequence[Row]) -> list[list[float | None]]:
    """For each row, its values on trunk up to the base."""
    located = [compared.locate(row) for row in rows]
    found: dict[tuple[int, int], list[float | None]] = {}
    for stream, known, columns in series.by_stream(located):
        history = compared.sources[stream.testbed, stream.suite].base.history[-_SPARKLINE_COMMITS:]
        values = results.matrix(connection, known, trunk.rounds(history), columns).values
        found |= {
            (stream.id, column): trunk_window.listed(*values[:, index].tolist()) for index, column in enumerate(columns)
        }
    return [found[each.stream.id, each.column] for each in located]


def pushes(connection: Connection, project: Project, number: int) -> list[MeasuredPush]:
    """The heads that were measured, newest first."""
    by_head: dict[str, list[StoredRun]] = {}
    for run in runs.of_pull(connection, project.id, number):
        by_head.setdefault(run.pull_head or run.sha, []).append(run)
    contexts = run_contexts.of_runs(connection, [own[0].id for own in by_head.values()])
    return [
        MeasuredPush(head, own[-1].pull_base or "", contexts[own[0].id].commit_title, own[0].started, own)
        for head, own in reversed(by_head.items())
    ]
