"""Why trunk's steps are slower, from the paired runs that bisected or proved them. Nothing of it is stored twice."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from paceline.wire import Cause, same_commit
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store import commits, results, runs
from paceline_app.store.changes import StoredChange
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun

Ends = tuple[str, str]


class CauseSource(BaseModel):
    """The paired run in which a change's causes were found."""

    run: int
    key: str = Field(description="Names the series among the run's profiles.")
    base: str
    head: str = Field(description="The commit whose lines the causes name.")
    is_range: bool = Field(description="Whether other commits lie between the two, so that a cause may be theirs.")


class Explanation(NamedTuple):
    causes: list[Cause]
    source: CauseSource


def explanations(
    connection: Connection, project: Project, found: Sequence[tuple[LocatedSeries, StoredChange]]
) -> list[Explanation | None]:
    """For each change, from its own ends measured in turn, or else from the narrowest probe that spans them."""
    groups: dict[tuple[int, Ends, Ends], dict[int, LocatedSeries]] = defaultdict(dict)
    for index, (series, change) in enumerate(found):
        is_reproduced = change.in_turn or (change.bisection and change.bisection["outcome"] != "not-reproduced")
        if change.regression and is_reproduced:
            groups[series.stream.id, change.ends, (change.previous_sha, change.sha)][index] = series
    explained: dict[int, Explanation] = {}
    for (stream_id, ends, searched), members in groups.items():
        for run in _covering_runs(connection, project, stream_id, ends, searched):
            explained |= _explained_in(connection, project, run, members)
            if not (members := {index: series for index, series in members.items() if index not in explained}):
                break
    return [explained.get(index) for index in range(len(found))]


def _covering_runs(
    connection: Connection, project: Project, stream_id: int, ends: Ends, searched: Ends
) -> Iterator[StoredRun]:
    """The narrowest first, and of those the newest."""
    for run in reversed(runs.at_commit(connection, project.id, ends[1])):
        if run.stream_id == stream_id and run.trusted and same_commit(run.paired_with or "", ends[0]):
            yield run
    if ends == searched:
        return
    probes = runs.probes(connection, project.id, stream_id)
    shas = {*ends, *searched, *(sha for run in probes for sha in (run.sha, run.paired_with) if sha)}
    at = {sha: commit.position for sha, commit in commits.find_all(connection, project.id, shas).items()}
    if not {*ends, *searched} <= at.keys():
        return
    spans = {
        run.id: at[run.sha] - at[base]
        for run in probes
        if (base := run.paired_with or "") in at and run.sha in at and (base, run.sha) != ends
        if at[searched[0]] <= at[base] <= at[ends[0]] and at[ends[1]] <= at[run.sha] <= at[searched[1]]
    }
    yield from sorted((run for run in reversed(probes) if run.id in spans), key=lambda run: spans[run.id])


def _explained_in(
    connection: Connection, project: Project, run: StoredRun, members: Mapping[int, LocatedSeries]
) -> dict[int, Explanation]:
    catalog = next(iter(members.values())).catalog
    by_column = results.load(connection, catalog, [run], [series.column for series in members.values()])
    head, base = commits.find(connection, project.id, run.sha), run.paired_with or ""
    is_range = not (head and head.parent and same_commit(head.parent, base))
    return {
        index: Explanation(
            result.causes, CauseSource(run=run.id, key=series.key, base=base, head=run.sha, is_range=is_range)
        )
        for index, series in members.items()
        for result in by_column.get(series.column, ())
        if result.causes is not None
    }
