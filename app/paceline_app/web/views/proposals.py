"""Where a pull request's runs lie on a trend: at their base, or at the commit that stands for it in their verdicts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from paceline_app.analysis.baseline import Base
from paceline_app.analysis.series import LocatedSeries
from paceline_app.store import results, run_contexts, runs
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun


class Proposal(NamedTuple):
    at: int  # An index into the trend's commits.
    head: str
    base: str
    value: float
    run: int


class Proposals(NamedTuple):
    by_series: list[list[Proposal]]
    unplaced: list[str]  # The bases of the runs that belong at none of the commits shown.


def of_stream(
    connection: Connection,
    project: Project,
    own: Sequence[LocatedSeries],
    number: int,
    commit_indices: Mapping[str, int],
) -> Proposals:
    """For series that share a stream and a catalog."""
    stream, known, _ = own[0]
    found = [run for run in runs.of_pull(connection, project.id, number) if run.stream_id == stream.id]
    values = results.matrix(connection, known, [[run] for run in found], [each.column for each in own]).values
    held = [(run, row) for run, row in zip(found, values.tolist(), strict=True) if not np.isnan(row).all()]
    newest_on = {run.pull_base: run for run, _ in held}
    places = {base: _place(connection, project, run, commit_indices) for base, run in newest_on.items()}
    by_series = [
        [
            Proposal(at, run.pull_head or run.sha, base, row[index], run.id)
            for run, row in held
            for base, at in [places[run.pull_base]]
            if at is not None and not np.isnan(row[index])
        ]
        for index in range(len(own))
    ]
    return Proposals(by_series, [base for base, at in places.values() if at is None])


def _place(
    connection: Connection, project: Project, run: StoredRun, commit_indices: Mapping[str, int]
) -> tuple[str, int | None]:
    """The run's base, and the index of that or else of its nearest measured ancestor, if one is shown."""
    sha = run.pull_base or ""
    if not sha or sha in commit_indices:
        return sha, commit_indices.get(sha)
    base = Base(connection, project, sha, run_contexts.get(connection, run.id).base_ancestors)
    lineage = [base.sha, *(each.commit.sha for each in reversed(base.side(run.stream_id).history))]
    return base.sha, next((commit_indices[each] for each in lineage if each in commit_indices), None)
