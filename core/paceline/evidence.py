"""Everything known about one stream that a verdict may use. The service and files both fill it."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from paceline.facts import HOST_FACTS
from paceline.rates import Work
from paceline.units import Better
from paceline.wire import Identity, Result

Host = tuple[str | None, ...]  # The values of HOST_FACTS; None where a run did not report one.


def host_of(facts: Mapping[str, object]) -> Host:
    return tuple(None if facts.get(name) is None else str(facts[name]) for name in HOST_FACTS)


def definition_code(definition: str | None) -> int:
    """A benchmark's definition hash as 32 bits; 0 stands for unknown."""
    return (zlib.crc32(definition.encode()) or 1) if definition else 0


class Series(NamedTuple):
    identity: Identity
    unit: str
    better: Better
    exact: bool

    @classmethod
    def of(cls, result: Result) -> Self:
        """As this result alone describes it."""
        return cls(result.identity, result.unit, result.direction, result.counts_exactly)


class Statement(NamedTuple):
    """What a result says about its own reading. Few say anything."""

    floor: float | None = None
    work: Work | None = None


@dataclass(frozen=True)
class RunMatrix:
    """Runs by series. Every matrix of one `Evidence` has the same columns."""

    values: NDArray[np.float64]  # NaN where the series did not run, or failed.
    failed: NDArray[np.bool_]
    definitions: NDArray[np.uint32]  # See `definition_code`.
    commits: Sequence[str]
    hosts: Sequence[Host]

    @classmethod
    def blank(cls, commits: Sequence[str], hosts: Sequence[Host], columns: int) -> Self:
        shape = (len(commits), columns)
        return cls(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(shape, np.uint32), commits, hosts)

    def __len__(self) -> int:
        return len(self.commits)


# The full results of the columns asked for, one for each run that has the column. Loading them costs far more than
# the matrices did, so a verdict asks only for the columns that need samples or an error's text.
ResultLoader = Callable[[Sequence[int]], Mapping[int, Sequence[Result]]]


class Acceptance(NamedTuple):
    """A maintainer's word that a regression of this size is intended."""

    change: float | None  # None for an increase from zero.
    head: float | None
    note: str
    author: str = ""


@dataclass(frozen=True)
class Evidence:
    testbed: str
    suite: str
    series: Sequence[Series]  # One for each column. Those on neither side get no row.

    # Regular trunk runs up to and including the baseline, oldest first. A commit's files and shards share a row; its
    # repeats have a row each. When the base is not on trunk (a stacked pull request), this ends where it left trunk.
    history: RunMatrix
    base: RunMatrix  # The baseline's unpaired runs, laid out like `history`; empty when there is no baseline.
    head: RunMatrix  # The head's unpaired runs, a row for each shard and each repeat: their hosts differ.
    # Trunk after the base, oldest first: the next commit and the newest, with some between them left out if they are
    # many. It never includes the head's own commit or its descendants.
    later: RunMatrix
    base_results: ResultLoader
    head_results: ResultLoader

    paired: Mapping[int, Sequence[Result]] = field(default_factory=dict)  # Head results with a `baseline`, by column.
    accepted: Mapping[int, Acceptance] = field(default_factory=dict)
    base_is_exact: bool = True  # False when an older commit stands in for the base.
    head_is_complete: bool = True  # False while shards are awaited or after partial runs: then nothing is missing.
    is_new: bool = False  # The stream is an addition to those that trunk measures, so it is owed no baseline.
    later_is_current: bool = True  # False when other streams have measured many commits after the last of `later`.
    # Of the unpaired results that have one, by column. Paired results carry both sides' themselves.
    base_statements: Mapping[int, Sequence[Statement]] = field(default_factory=dict)
    head_statements: Mapping[int, Sequence[Statement]] = field(default_factory=dict)
    # Of the head's shards. The rows of the others count towards the multiplicity before they have come.
    reported_share: float = 1
