"""The runs that a comparison rests on in one stream, and reading them as evidence."""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paceline.comparison import Row
from paceline.evidence import Acceptance, Evidence, RunMatrix, Statement
from paceline.wire import Result, same_commit
from paceline_app.analysis.baseline import BaseSide, awaited_shards
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store import catalog, results, runs, slot_sets, trunk
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import Stream, StreamKey
from paceline_app.store.trunk import MeasuredCommit


@dataclass(frozen=True)
class Sources:
    """The runs behind one stream's rows."""

    stream: Stream
    catalog: Catalog
    base: BaseSide
    head_runs: list[StoredRun]
    later: Sequence[MeasuredCommit]
    accepted: Mapping[int, Acceptance] = field(default_factory=dict)  # By slot.
    is_new: bool = False  # See `Evidence`, as for the next.
    later_is_current: bool = True
    other_bases: Collection[str] = ()  # Those that the push's runs in turn named instead of the base.

    @classmethod
    def of(
        cls,
        connection: Connection,
        stream: Stream,
        base: BaseSide,
        head_runs: list[StoredRun],
        later: Sequence[MeasuredCommit] = (),
    ) -> Self:
        sides = [*base.runs, *head_runs, *(run for each in later for run in each.runs)]
        slots = slot_sets.union(run.slots for run in sides)
        # Of the rest, only an error that recurs can bear on a row. Throw-away names would widen every matrix.
        slots |= catalog.recurring(connection, stream, (each.runs for each in base.history))
        return cls(stream, catalog.of_slots(connection, stream, slots), base, head_runs, later)

    @property
    def key(self) -> StreamKey:
        return self.stream.testbed, self.stream.suite

    def locate(self, row: Row) -> LocatedSeries:
        return LocatedSeries(self.stream, self.catalog, self.catalog.column_of(row.identity, row.unit))

    def is_paired(self, run: StoredRun) -> bool:
        """Whether the run's own baselines stand for the base."""
        return any(same_commit(run.paired_with or "", sha) for sha in (self.base.commit, *self.other_bases) if sha)

    @property
    def paired_head(self) -> str | None:
        """The commit whose lines the causes name. In CI it may be a merge commit, and not the pull request's head."""
        paired = [run for run in self.head_runs if self.is_paired(run)]
        return max(reversed(paired), key=lambda run: run.trusted).sha if paired else None

    @property
    def place(self) -> str:
        return "/".join(self.key)


def evidence_of(connection: Connection, sources: Sources) -> Evidence:
    """Read the results of these runs. The evidence's loaders work only inside this transaction."""
    series, side, head = sources.catalog, sources.base, sources.head_runs
    paired_runs = [run for run in head if sources.is_paired(run)]
    # A bisection's runs count only as a pair with this very base; a confirmation's only where they are paired.
    single_runs = [
        run for run in head if run.purpose == "regular" or (run.purpose == "confirm" and not run.paired_with)
    ]
    by_host = runs.by_host(single_runs)
    head_matrix = results.matrix(connection, series, by_host)
    awaited, shards = awaited_shards(head)
    return Evidence(
        testbed=sources.stream.testbed,
        suite=sources.stream.suite,
        series=series.series,
        history=results.matrix(connection, series, trunk.rounds(side.history)),
        base=results.matrix(connection, series, runs.rounds(side.runs)),
        head=head_matrix,
        later=results.matrix(connection, series, trunk.rounds(sources.later)),
        base_results=functools.partial(results.load, connection, series, side.runs),
        head_results=functools.partial(results.load, connection, series, single_runs),
        paired=_paired(connection, series, paired_runs, by_host, head_matrix),
        accepted={int(series.columns[own]): each for own, each in series.by_column(sources.accepted).items()},
        base_is_exact=side.exact,
        later_is_current=sources.later_is_current,
        head_is_complete=any(run.purpose == "regular" and not run.partial for run in head) and not awaited,
        is_new=sources.is_new,
        base_statements=_statements(connection, series, side.runs),
        head_statements=_statements(connection, series, single_runs),
        reported_share=1 - awaited / shards if awaited else 1,
    )


def _statements(connection: Connection, series: Catalog, side: Sequence[StoredRun]) -> dict[int, list[Statement]]:
    found = defaultdict(list)
    for _, column, statement in results.statements(connection, series, [side]):
        found[column].append(statement)
    return dict(found)


def _paired(
    connection: Connection,
    series: Catalog,
    paired: Sequence[StoredRun],
    single: Sequence[Sequence[StoredRun]],
    head: RunMatrix,
) -> dict[int, list[Result]]:
    """The paired results by column. Those of regular runs are also taken out of `head`, so none counts twice."""
    found: dict[int, list[Result]] = defaultdict(list)
    vouched: dict[int, list[Result]] = defaultdict(list)  # Pairs that anyone could send are not pooled with these.
    row_of = {run.id: row for row, group in enumerate(single) for run in group}
    for run in paired:
        for column, (result, *_) in results.load(connection, series, [run]).items():
            if not result.baseline:
                continue
            found[column].append(result)
            if result.baseline.samples and (run.trusted or run.purpose != "regular"):
                vouched[column].append(result)
            if run.id in row_of:
                head.values[row_of[run.id], column] = np.nan
                head.failed[row_of[run.id], column] = False
    return {**found, **vouched}


def lacks_baseline(evidence: Evidence) -> bool:
    """Whether the head has unpaired results, and the base itself has none to set against them."""
    is_all_paired = bool(evidence.paired) and not np.isfinite(evidence.head.values).any()
    return not evidence.base_is_exact and not is_all_paired
