"""Every series of a stream over trunk's newest commits, kept until that history changes."""

import bisect
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from paceline.stats import nanstats
from paceline.stats.nanstats import Floats
from paceline_app.memory import kept
from paceline_app.store import catalog, results, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

COMMITS = 50
_EDGE = 5  # A level at either end of the window is the median of this many values.
_FEWEST_FOR_NOISE = 5
_CACHED_CELLS = 4_000_000
SIGMA_PER_MEDIAN_DIFFERENCE = (
    1.048  # A normal variable's standard deviation over the median size of its successive differences.
)


@dataclass(frozen=True)
class TrunkWindow:
    """A stream's values at its newest commits, with NaN for no value.

    Arrays have a column for each series that those commits hold, and a last, empty one that stands for any other.
    """

    slots: Sequence[int]  # Of the columns, in rising order.
    signs: Floats  # 1 where lower is better, else -1.
    exact: nanstats.Flags
    commits: list[StoredCommit]
    run_times: list[datetime]  # When each run started, in order.
    values: Floats  # A row for each of `commits`.
    edited: nanstats.Flags  # Where a benchmark's definition differs from that of the commit before.

    def column_at(self, slot: int) -> int:
        column = bisect.bisect_left(self.slots, slot)
        return column if column < len(self.slots) and self.slots[column] == slot else len(self.slots)

    @cached_property
    def _packed(self) -> Floats:
        return nanstats.packed(self.values)

    @cached_property
    def latest(self) -> Floats:
        return self._packed[-1] if self.commits else np.full(len(self.signs), np.nan)

    def commit_of_latest(self, column: int) -> StoredCommit | None:
        rows = np.flatnonzero(~np.isnan(self.values[:, column]))
        return self.commits[rows[-1]] if len(rows) else None

    @cached_property
    def change(self) -> Floats:
        """From the start of the window to its end, as measured: with whatever the hosts did."""
        first = nanstats.median(nanstats.packed(self.values[::-1])[-self._edge :])
        change = _ratio(nanstats.median(self._packed[-self._edge :]), first) - 1
        return np.where(nanstats.count(self.values) > self._edge, change, np.nan)

    @cached_property
    def worsening(self) -> Floats:
        """`change`, positive where it is for the worse."""
        return self.signs * self.change

    @cached_property
    def noise(self) -> Floats:
        """The spread from one commit to the next, as a fraction. A step is one difference, so it hardly counts."""
        spread = SIGMA_PER_MEDIAN_DIFFERENCE * nanstats.median(np.abs(np.diff(self._packed, axis=0)))
        noise = _ratio(spread, np.abs(nanstats.median(self.values)))
        return np.where(nanstats.count(self.values) >= _FEWEST_FOR_NOISE, noise, np.nan)

    @cached_property
    def cost_index(self) -> list[float]:
        """The geometric mean of all costs, from 1. Each link compares a series only with its own last value."""
        last = np.full(len(self.signs), np.nan)
        links = []
        for values, edited in zip(self.values, self.edited, strict=True):
            costs = self.signs * np.log(np.where(values > 0, values, np.nan))
            moves = (costs - last)[~edited]
            links.append(np.nansum(moves) / max(1, np.isfinite(moves).sum()))
            last = np.where(np.isnan(costs), last, costs)
        index: list[float] = np.exp(np.cumsum(links)).tolist()
        return index

    @property
    def _edge(self) -> int:
        return max(1, min(_EDGE, len(self.commits) // 2))


def _ratio(over: Floats, under: Floats) -> Floats:
    return over / np.where(under == 0, np.nan, under)


def version_of(_connection: Connection, project: Project, stream: Stream) -> Hashable:
    """What differs whenever the stream's window does."""
    return stream.catalog_version, stream.revision, project.settings.trunk


def of_streams(connection: Connection, project: Project, streams: Iterable[Stream]) -> dict[Stream, TrunkWindow]:
    return {stream: of_stream(connection, project, stream) for stream in dict.fromkeys(streams)}


@kept(_CACHED_CELLS, lambda found: found.values.size + 1000, key=version_of)
def of_stream(connection: Connection, project: Project, stream: Stream) -> TrunkWindow:
    measured = trunk.measured(connection, project, stream.id, last=COMMITS)
    every_run = [run for each in measured for run in each.runs]
    known = catalog.of_runs(connection, stream, every_run)
    matrix = results.by_commit(connection, known, [each.runs for each in measured])
    values = np.pad(matrix.values, ((0, 0), (0, 1)), constant_values=np.nan)
    before, after = matrix.definitions[:-1], matrix.definitions[1:]
    edited = np.zeros(values.shape, bool)
    edited[1:, :-1] = (before != after) & (before != 0) & (after != 0)
    signs = np.array([*(1.0 if series.better == "lower" else -1.0 for series in known.series), 1.0])
    times = sorted(run.started for run in every_run)
    exact = np.array([*(series.exact for series in known.series), False])
    return TrunkWindow(known.slots, signs, exact, [each.commit for each in measured], times, values, edited)


def listed(*values: float) -> list[float | None]:
    """As JSON has them, with null for a gap."""
    return [None if math.isnan(value) else float(value) for value in values]
