"""Many series at trunk's newest commits: coloured where a lasting change has moved them, and grey where runs stray."""

import bisect
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paceline.text import short_sha
from paceline.units import format_value
from paceline_app.analysis import net_changes, trunk_window
from paceline_app.analysis.benchmarks import BenchmarkReport, Hit
from paceline_app.analysis.net_changes import NetChange
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

LEVELS = (0.08, 0.2, 0.5)  # The sizes at which a cell takes on a deeper shade.
_LEAST_SCATTER = 0.03


class Cell(NamedTuple):
    at: int  # An index into the commits.
    tone: str  # `worse`, `better` or `scatter`.
    shade: int  # From 0, for none.
    text: str


@dataclass(frozen=True)
class HeatMap:
    commits: list[StoredCommit]  # Oldest first.
    rows: list[list[Cell]]
    levels: Sequence[float] = LEVELS

    @property
    def legend(self) -> list[dict[str, str]]:
        """What static/heat.js says of each commit."""
        return [
            {
                "sha": each.sha,
                "about": " · ".join(str(part) for part in (each.when and each.when.date(), each.title) if part),
            }
            for each in self.commits
        ]


def of_series(
    connection: Connection, project: Project, hits: Sequence[Hit], reports: Sequence[BenchmarkReport]
) -> HeatMap:
    windows = trunk_window.of_streams(connection, project, (hit.stream for hit in hits))
    lasting = net_changes.of_streams(connection, project, windows)
    every = {commit.sha: commit for window in windows.values() for commit in window.commits}
    commits = sorted(every.values(), key=lambda commit: (commit.position, commit.sha))[-trunk_window.COMMITS :]
    indices = {commit.sha: index for index, commit in enumerate(commits)}
    names, rows = [short_sha(commit.sha) for commit in commits], []
    for (stream, slot), report in zip(hits, reports, strict=True):
        measured = {
            indices[commit.sha]: (value, lasting[stream].at(slot, commit.position))
            for commit, value in zip(windows[stream].commits, report.values, strict=True)
            if value is not None and commit.sha in indices
        }
        rows.append(_cells(measured, report.unit, names))
    return HeatMap(commits, rows)


def _cells(measured: Mapping[int, tuple[float, NetChange | None]], unit: str, commits: Sequence[str]) -> list[Cell]:
    usual = statistics.median([value for value, net in measured.values() if not (net and net.direction)] or [0])
    cells = []
    for at, (value, net) in measured.items():
        text = f"{format_value(value, unit)} at {commits[at]}"
        if net and net.direction:
            shade = 1 + bisect.bisect(LEVELS, math.expm1(min(abs(net.worsening), 1)))
            cells.append(
                Cell(at, net.direction, shade, f"{text}; {net.direction} since a lasting change: {net.text.words}")
            )
        else:
            stray = abs(value / usual - 1) if usual else 0
            cells.append(Cell(at, "scatter", bisect.bisect((_LEAST_SCATTER, *LEVELS), stray), text))
    return cells
