"""What a comment knows beyond the comparison. A service knows trunk's history; a CI job, only what it measured."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

from paceline.comparison import Row
from paceline.forges.links import ForgeLinks
from paceline.wire import Result

Gains = list[tuple[str, float]]  # Functions and the instructions that each gained in an iteration, the largest first.


class HeadSummary(NamedTuple):
    largest: float | None = None
    mean: float | None = None

    @classmethod
    def of(cls, results: Sequence[Result]) -> Self:
        """The largest sample and the mean, by the tool's own account if it gave one. A lone number gives neither."""
        maxima, means = [], []
        for result in results:
            samples, summary = result.samples or [], result.summary
            are_raw = len(samples) > 1
            if summary and summary.max is not None:
                maxima.append(summary.max)
            elif are_raw:
                maxima.append(max(samples))
            if summary and summary.mean is not None:
                means.append(summary.mean)
            elif samples and (are_raw or (summary and summary.statistic == "mean")):
                means.append(statistics.fmean(samples))
        return cls(max(maxima, default=None), statistics.fmean(means) if means else None)


class CommentContext(ABC):
    has_history = False
    whole = "the full report"  # Where the rows and notes are that do not fit.

    @property
    @abstractmethod
    def forge(self) -> ForgeLinks: ...

    @property
    @abstractmethod
    def links(self) -> dict[str, str]:
        """The addresses that follow the commits, by their labels."""

    @abstractmethod
    def measured_commit(self, row: Row) -> str | None:
        """The commit whose lines the row's causes name."""

    @abstractmethod
    def head_summaries(self, rows: Sequence[Row]) -> list[HeadSummary]: ...

    @abstractmethod
    def grown_functions(self, row: Row) -> Gains: ...

    def trend_url(self, row: Row) -> str | None:
        return None

    def sparkline(self, row: Row) -> str | None:
        return None

    def newest_good_commit(self, rows: Sequence[Row]) -> str | None:
        """The newest trunk commit at which all these rows ran without an error."""
        return None
