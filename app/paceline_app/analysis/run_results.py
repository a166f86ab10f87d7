"""A run's results a page at a time, and a testbed as its runs describe it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from paceline.wire import Result
from paceline_app.analysis import facts, series
from paceline_app.analysis.facts import FactChange
from paceline_app.analysis.series import Located
from paceline_app.refusals import NotFoundError
from paceline_app.store import catalog, results, runs, streams, trunk
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import runs as runs_table

_FACT_RUNS = 1000


class KeyedResult(NamedTuple):
    key: str
    result: Result

    @property
    def spread(self) -> float | None:
        """Half the range between the quartiles, as a fraction of the value."""
        samples, value = self.result.samples or [], self.result.value
        if len(samples) < 4 or not value:
            return None
        low, high = np.quantile(samples, [0.25, 0.75])
        return float((high - low) / 2 / abs(value))


def search(connection: Connection, run: StoredRun, query: str) -> list[Located]:
    """The run's series that hold every word of the query, failures first."""
    stream = streams.get(connection, run.stream_id)
    known = catalog.load(connection, stream)
    matrix = results.matrix(connection, known, [[run]])
    columns = [*np.flatnonzero(matrix.failed[0]).tolist(), *np.flatnonzero(~np.isnan(matrix.values[0])).tolist()]
    found, words = [Located(stream, known, column) for column in columns], query.lower().split()
    return [each for each in found if series.matches(words, str(each.identity))] if words else found


def load(connection: Connection, run: StoredRun, located: Sequence[Located]) -> list[KeyedResult]:
    if not located:
        return []
    by_column = results.load(connection, located[0].catalog, [run], [each.column for each in located])
    return [KeyedResult(each.key, result) for each in located for result in by_column[each.column]]


@dataclass(frozen=True)
class TestbedFacts:
    newest: dict[str, Any]
    changes: list[tuple[StoredRun, FactChange]]  # Newest first.


def testbed_facts(connection: Connection, project: Project, name: str) -> TestbedFacts:
    """From its runs on trunk, unless it has only others."""
    its_own = runs_table.c.stream_id.in_([each.id for each in series.streams_at(connection, project, name, None)])
    found = runs.in_order(
        runs.newest(connection, project.id, its_own, trunk.REGULAR, limit=_FACT_RUNS)
        or runs.newest(connection, project.id, its_own, limit=1)
    )
    if not found:
        raise NotFoundError(f"the project has no testbed {name}")
    changes = facts.changes(connection, [run.id for run in found])
    newest = runs.contexts(connection, [found[-1].id])[found[-1].id]["testbed"]["facts"]
    return TestbedFacts(newest, [(found[change.at], change) for change in reversed(changes)])
