"""A run's results, searched and read a page at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paceline.wire import Result
from paceline_app.analysis import series
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store import catalog, results, streams
from paceline_app.store.database import Connection
from paceline_app.store.runs import StoredRun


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


def search(connection: Connection, run: StoredRun, query: str) -> list[LocatedSeries]:
    """The run's series that hold every word of the query, failures first."""
    stream = streams.get(connection, run.stream_id)
    known = catalog.of_runs(connection, stream, [run])
    matrix = results.matrix(connection, known, [[run]])
    columns = [*np.flatnonzero(matrix.failed[0]).tolist(), *np.flatnonzero(~np.isnan(matrix.values[0])).tolist()]
    found, words = [LocatedSeries(stream, known, column) for column in columns], query.lower().split()
    return [each for each in found if series.matches(words, str(each.identity))] if words else found


def load(connection: Connection, run: StoredRun, located: Sequence[LocatedSeries]) -> list[KeyedResult]:
    if not located:
        return []
    by_column = results.load(connection, located[0].catalog, [run], [each.column for each in located])
    return [KeyedResult(each.key, result) for each in located for result in by_column[each.column]]
