"""Every series of a stream over trunk's newest commits, kept until that history changes."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from cachetools import LRUCache, cached

from paceline.stats import nanstats
from paceline.stats.nanstats import Floats
from paceline_app.memory import size_within
from paceline_app.store import catalog, results, runs, trunk
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream
from paceline_app.store.trunk import MeasuredCommit

COMMITS = 50
_EDGE = 5  # A level at either end of the window is the median of this many values.
_FEWEST_FOR_NOISE = 5
_CACHED_CELLS = 4_000_000
SIGMA_PER_MEDIAN_DIFFERENCE = (
    1.048  # A normal variable's standard deviation over the median size of its successive differences.
)


@dataclass(frozen=True)
class TrunkWindow:
    """A stream's values at its newest commits. Arrays have a column for each slot, and NaN for no value."""

    catalog: Catalog
    measured: list[MeasuredCommit]
    values: Floats  # A row for each of `measured`.
    edited: nanstats.Flags  # Where a benchmark's definition differs from that of the commit before.

    @cached_property
    def _packed(self) -> Floats:
        return nanstats.packed(self.values)

    @cached_property
    def latest(self) -> Floats:
        return self._packed[-1] if self.measured else np.full(len(self.catalog), np.nan)

    @cached_property
    def first_level(self) -> Floats:
        return nanstats.median(nanstats.packed(self.values[::-1])[-self._edge :])

    @cached_property
    def change(self) -> Floats:
        """From the start of the window to its end."""
        change = _ratio(nanstats.median(self._packed[-self._edge :]), self.first_level) - 1
        return np.where(nanstats.count(self.values) > self._edge, change, np.nan)

    @cached_property
    def worsening(self) -> Floats:
        """`change`, positive where it is for the worse."""
        return self._signs * self.change

    def against_first_level(self, column: int) -> Floats:
        return _ratio(self.values[:, column], self.first_level[[column]]) - 1

    @cached_property
    def _signs(self) -> Floats:
        return np.array([1.0 if series.better == "lower" else -1.0 for series in self.catalog.series])

    @cached_property
    def noise(self) -> Floats:
        """The spread from one commit to the next, as a fraction. A step is one difference, so it hardly counts."""
        spread = SIGMA_PER_MEDIAN_DIFFERENCE * nanstats.median(np.abs(np.diff(self._packed, axis=0)))
        noise = _ratio(spread, np.abs(nanstats.median(self.values)))
        return np.where(nanstats.count(self.values) >= _FEWEST_FOR_NOISE, noise, np.nan)

    @cached_property
    def cost_index(self) -> list[float]:
        """The geometric mean of all costs, from 1. Each link compares a series only with its own last value."""
        last = np.full(len(self.catalog), np.nan)
        links = []
        for values, edited in zip(self.values, self.edited, strict=True):
            costs = self._signs * np.log(np.where(values > 0, values, np.nan))
            moves = (costs - last)[~edited]
            links.append(np.nansum(moves) / max(1, np.isfinite(moves).sum()))
            last = np.where(np.isnan(costs), last, costs)
        index: list[float] = np.exp(np.cumsum(links)).tolist()
        return index

    @property
    def _edge(self) -> int:
        return max(1, min(_EDGE, len(self.measured) // 2))


def _ratio(over: Floats, under: Floats) -> Floats:
    return over / np.where(under == 0, np.nan, under)


@cached(
    LRUCache(_CACHED_CELLS, getsizeof=size_within(_CACHED_CELLS, lambda found: found.values.size + 1000)),
    key=lambda _, project, stream: (stream.catalog_version, stream.revision, project.settings.trunk),
    lock=threading.Lock(),
)
def of_stream(connection: Connection, project: Project, stream: Stream) -> TrunkWindow:
    known = catalog.load(connection, stream)
    measured = trunk.measured(connection, project, stream.id, last=COMMITS)
    rounds = [runs.rounds(each.runs) for each in measured]
    matrix = results.matrix(connection, known, [each[-1] for each in rounds])
    for row, of_commit in enumerate(rounds):
        if len(of_commit) > 1:
            matrix.values[row] = nanstats.median(results.matrix(connection, known, of_commit).values)
    before, after = matrix.definitions[:-1], matrix.definitions[1:]
    edited = np.zeros(matrix.values.shape, bool)
    edited[1:] = (before != after) & (before != 0) & (after != 0)
    return TrunkWindow(known, measured, matrix.values, edited)


def listed(*values: float) -> list[float | None]:
    """As JSON has them, with null for a gap."""
    return [None if math.isnan(value) else float(value) for value in values]
