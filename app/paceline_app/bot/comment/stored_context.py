"""What a comment says about a row beyond its verdict: its trend, its samples and its profile."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from paceline import profiles
from paceline.comparison import Row
from paceline.evidence import Evidence
from paceline.forges.links import ForgeLinks
from paceline_app.analysis.baseline import HISTORY_COMMITS
from paceline_app.analysis.sources import Sources, evidence_of
from paceline_app.links import Links
from paceline_app.store import results, trunk
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import StreamKey
from paceline_report.comment.context import CommentContext, Gains, HeadSummary

_BARS = "▁▂▃▄▅▆▇█"
_TREND_RUNS = 12
_LEAST_SPAN = 0.1  # Of the level. Stretched to the full height, a quiet series would look wild.


@dataclass(frozen=True)
class StoredContext(CommentContext):
    has_history = True

    connection: Connection
    project: Project
    sources: dict[StreamKey, Sources]
    pages: Links
    number: int
    _read: dict[StreamKey, Evidence] = field(default_factory=dict)

    @property
    def forge(self) -> ForgeLinks:
        return self.project.forge_links

    @property
    def links(self) -> dict[str, str]:
        return {"Full report": self.pages.pull(self.number), "Paceline dashboard": self.pages.project}

    def measured_commit(self, row: Row) -> str | None:
        return self.sources[row.testbed, row.suite].paired_head

    def trend_url(self, row: Row) -> str:
        return self.pages.trend(row.name, row.testbed, row.suite)

    def sparkline(self, row: Row) -> str | None:
        """Trunk's last runs up to the base, a gap, then the head. A cross is a failure."""
        part, column = self._locate(row)
        history = self._evidence(part).history
        values = history.values[:, column]
        trend = values[~np.isnan(values) | history.failed[:, column]][-_TREND_RUNS:].tolist()
        if len(trend) < 2:
            return None
        head = [] if row.head is None else [row.head]
        if row.error:
            head = [math.nan]
        numbers = [value for value in trend + head if not math.isnan(value)] or [0]
        low, high = min(numbers), max(numbers)
        span = max(high - low, abs(high) * _LEAST_SPAN) or 1

        def bars(points: list[float]) -> str:
            return "".join("×" if math.isnan(point) else _BARS[round((point - low) / span * 7)] for point in points)

        return f"{bars(trend)} {bars(head)}".strip()

    def grown_functions(self, row: Row) -> Gains:
        part, column = self._locate(row)
        heads, bases = (
            results.load(self.connection, part.catalog, runs, [column], with_attachments=True).get(column, [])
            for runs in (part.head_runs, part.base.runs)
        )
        sides = [(head.baseline, head) for head in reversed(heads) if head.baseline]
        for base, head in [*sides, *zip(bases[-1:], heads[-1:], strict=False)]:
            if grown := profiles.grown_functions(base, head):
                return grown
        return []

    def head_summaries(self, rows: Sequence[Row]) -> list[HeadSummary]:
        loaded = {
            key: self._evidence(part).head_results(columns) for key, (part, columns) in self._by_stream(rows).items()
        }
        return [
            HeadSummary.of(self._evidence(part).paired[column] if row.paired else loaded[part.key].get(column, ()))
            for row, (part, column) in zip(rows, map(self._locate, rows), strict=True)
        ]

    def newest_good_commit(self, rows: Sequence[Row]) -> str | None:
        positions: dict[str, int] = {}
        good: list[set[str]] = []
        for part, columns in self._by_stream(rows).values():
            recent = trunk.measured(self.connection, self.project, part.stream.id, last=HISTORY_COMMITS)
            runs = results.matrix(self.connection, part.catalog, trunk.rounds(recent), columns)
            positions |= {each.commit.sha: each.commit.position for each in recent}
            good.append(
                {sha for sha, values in zip(runs.commits, runs.values, strict=True) if not np.isnan(values).any()}
            )
        return max(set.intersection(*good), key=positions.__getitem__, default=None)

    def _evidence(self, part: Sources) -> Evidence:
        if part.key not in self._read:
            self._read[part.key] = evidence_of(self.connection, part)
        return self._read[part.key]

    def _locate(self, row: Row) -> tuple[Sources, int]:
        part = self.sources[row.testbed, row.suite]
        return part, part.locate(row).column

    def _by_stream(self, rows: Iterable[Row]) -> dict[tuple[str, str], tuple[Sources, list[int]]]:
        columns = defaultdict(set)
        for row in rows:
            columns[row.testbed, row.suite].add(self._locate(row)[1])
        return {key: (self.sources[key], sorted(its)) for key, its in columns.items()}
