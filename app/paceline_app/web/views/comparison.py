"""A comparison for browsing: judged once, then searched, sorted and paged many times."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from paceline import upgrades
from paceline.comparison import Comparison, Row, Verdict, urgency
from paceline.upgrades import Differences
from paceline.verdicts.excuses import can_be_accepted
from paceline_app.analysis import judged, series, trunk_window
from paceline_app.analysis.pushes import heads_newest_first, leading_run
from paceline_app.analysis.series import LocatedSeries
from paceline_app.analysis.sources import Sources
from paceline_app.store import results, run_contexts, runs, trunk
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.workers.pulls import ComparedPull

RowOrder = Literal["verdict", "name", "-name", "change", "-change", "head", "-head"]

_SPARKLINE_COMMITS = 30


@dataclass(frozen=True)
class ComparisonView:
    """A comparison and the runs behind it. Shared between requests, so never changed."""

    comparison: Comparison
    sources: dict[tuple[str, str], Sources]  # By testbed and suite.
    revisions: dict[str, str]  # The query that names these commits for good.
    differences: Differences | None = None  # Set when the two sides are interpreters.

    def locate(self, row: Row) -> LocatedSeries:
        return self.sources[row.testbed, row.suite].locate(row)

    def address_of(self, row: Row) -> dict[str, str]:
        """The query that opens the row as it is shown, whatever is pushed meanwhile."""
        return self.revisions | {"row": self.locate(row).key, "seen": row.change_text.figure}

    def commit_of_causes(self, row: Row) -> str | None:
        return self.sources[row.testbed, row.suite].paired_head if row.causes else None

    @property
    def testbeds(self) -> list[str]:
        return list(dict.fromkeys(testbed for testbed, _ in self.sources))


class MeasuredPush(NamedTuple):
    head: str
    base: str
    title: str | None
    started: datetime
    runs: list[StoredRun]


def of_pull(connection: Connection, project: Project, compared: ComparedPull) -> ComparisonView:
    sources = judged.sources_of_push(connection, project, compared.push)
    return ComparisonView(compared.comparison, sources, {"head": compared.push.head})


def of_revisions(connection: Connection, project: Project, base: str, head: str) -> ComparisonView:
    compared = judged.of_revisions(connection, project, base, head)
    comparison = compared.comparison
    if compared.differences:  # The page has a table for them.
        listed = upgrades.describe(compared.differences)
        comparison = comparison.model_copy(update={"notes": [note for note in comparison.notes if note != listed]})
    sides = {"base": comparison.base, "head": comparison.head}
    return ComparisonView(comparison, compared.sources, sides, compared.differences)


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


def acceptable(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.calls_for_action and not row.excused and can_be_accepted(row)]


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
    of_pull = runs.of_pull(connection, project.id, number)
    for run in of_pull:
        by_head.setdefault(run.pull_head or run.sha, []).append(run)
    contexts = run_contexts.of_runs(connection, [own[0].id for own in by_head.values()])
    in_order = [(head, by_head[head]) for head in heads_newest_first(connection, of_pull)]
    return [
        MeasuredPush(head, leading_run(own).pull_base or "", contexts[own[0].id].commit_title, own[0].started, own)
        for head, own in in_order
    ]
