"""Any history that `paceline import` reads, as a table of trunk's commits by series for each stream."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from paceline.evidence import Host, Series, host_of
from paceline.wire import Identity, Run
from paceline_worker.importing.history import ImportOptions
from paceline_worker.importing.placing import Placement, place
from paceline_worker.importing.sources import read_history

Matrix = NDArray[np.float64]


@dataclass(frozen=True)
class StreamHistory:
    name: str
    series: Sequence[Series]
    values: Matrix  # Commits by series, oldest first. Positive, or NaN where a series has no result.
    hosts: Sequence[Host]  # For each commit.

    @property
    def sign(self) -> Matrix:
        """For each series, 1 where lower is better and else -1."""
        return np.array([1.0 if series.better == "lower" else -1.0 for series in self.series])


def read_streams(path: Path, last: int) -> list[StreamHistory]:
    """The newest `last` commits of each stream in the history at `path`."""
    placement = Placement()
    by_stream: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in place(read_history(path, ImportOptions()), placement):
        if run.branch == placement.trunk:
            by_stream[run.testbed.name, run.suite].append(run)
    streams = []
    for key, runs in by_stream.items():
        name = path.name.partition(".")[0] or path.name
        if len(by_stream) > 1:
            name += ": " + "/".join(part for part in key if part != "default")
        streams.append(_tabulate(name, runs, last))
    return streams


def _tabulate(name: str, runs: Sequence[Run], last: int) -> StreamHistory:
    """A commit's repeats are averaged. Series that are not always positive are left out: they have no percentages."""
    hosts = {run.commit.sha: host_of(run.testbed.facts) for run in runs}
    rows = {sha: row for row, sha in enumerate(list(hosts)[-last:])}
    described: dict[Identity, Series] = {}
    cells: dict[Identity, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for result in run.results:
            if run.commit.sha in rows and result.value is not None:
                described[result.identity] = Series(
                    result.identity, result.unit, result.direction, result.counts_exactly
                )
                cells[result.identity][rows[run.commit.sha]].append(result.value)

    values = np.full((len(rows), len(cells)), np.nan)
    for column, by_row in enumerate(cells.values()):
        for row, repeats in by_row.items():
            values[row, column] = np.mean(repeats)
    positive = np.flatnonzero(~(values <= 0).any(axis=0))
    series = list(described.values())
    return StreamHistory(
        name, [series[column] for column in positive], values[:, positive], [hosts[sha] for sha in rows]
    )
