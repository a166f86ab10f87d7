"""Stored runs, put together again for people and programs to read."""

import contextlib
import string
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from paceline.wire import Commit, Edits, Pull, Purpose, Result, Shard, Testbed
from paceline_app.analysis.series import LocatedSeries, in_slots, split_key, streams_at
from paceline_app.errors import InvalidError, NoRunsError, NotFoundError
from paceline_app.links import Links
from paceline_app.store import catalog, results, revisions, run_contexts, runs, streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun


class RunReport(BaseModel):
    id: int
    url: str
    format: int
    key: str | None = None
    commit: Commit
    branch: str
    pull: Pull | None = None
    testbed: Testbed
    suite: str
    shard: Shard | None = None
    purpose: Purpose
    partial: bool
    paired_with: str | None
    edits: Edits | None = None
    ci_url: str | None = None
    started: datetime
    received: datetime
    excluded: bool
    result_count: int
    failed_count: int


class FullRunReport(RunReport):
    results: list[Result]


def search(
    connection: Connection,
    project: Project,
    limit: int,
    offset: int = 0,
    *,
    below: int | None = None,
    branch: str | None = None,
    commit: str | None = None,
    testbed: str | None = None,
    suite: str | None = None,
    pull: int | None = None,
) -> list[StoredRun]:
    """The last runs to arrive, newest first.

    `commit` is a SHA or any beginning of one, a pull request's own head, a tag or a branch.
    """
    spellings, beginning = (None, None) if commit is None else _commits_meant(connection, project, commit.strip())
    stream_ids = None
    if testbed or suite:
        stream_ids = [stream.id for stream in streams_at(connection, project, testbed, suite)]
    return runs.newest(
        connection,
        project.id,
        limit=limit,
        offset=offset,
        below=below,
        branch=branch,
        pull_number=pull,
        stream_ids=stream_ids,
        commits=spellings,
        or_beginning=beginning,
    )


def _commits_meant(connection: Connection, project: Project, text: str) -> tuple[set[str], str | None]:
    """Their SHAs, and the beginning of any others. A commit of just that name is the only one meant."""
    spellings = {text, revisions.canonical(connection, project.id, text)}
    if runs.newest(connection, project.id, limit=1, commits=spellings):
        return spellings, None
    with contextlib.suppress(NoRunsError, InvalidError):  # Nothing has that name, or several commits begin with it.
        spellings.add(revisions.resolve(connection, project.id, text, "commit"))
    return spellings, text.lower() if set(text) <= set(string.hexdigits) else None


def brief(connection: Connection, links: Links, found: Sequence[StoredRun]) -> list[RunReport]:
    sent = run_contexts.wire_fields(connection, [run.id for run in found])
    return [RunReport(**_fields(links, run, sent[run.id])) for run in found]


def full(connection: Connection, links: Links, run: StoredRun) -> FullRunReport:
    series = catalog.of_runs(connection, streams.get(connection, run.stream_id), [run])
    by_column = results.load(connection, series, [run], with_attachments=True)
    sent = run_contexts.wire_fields(connection, [run.id])[run.id]
    return FullRunReport(**_fields(links, run, sent), results=[each for found in by_column.values() for each in found])


def profiled_series(connection: Connection, run: StoredRun) -> list[LocatedSeries]:
    if not (slots := results.profiled_slots(connection, run.id)):
        return []
    return list(in_slots(connection, streams.get(connection, run.stream_id), slots).values())


def result_at(connection: Connection, run: StoredRun, key: str) -> Result:
    """The run's result in the series with this key, with its attachments."""
    stream_id, slot = split_key(key)
    if stream_id == run.stream_id and (
        series := in_slots(connection, streams.get(connection, stream_id), [slot]).get(slot)
    ):
        column = series.continued().column
        if found := results.load(connection, series.catalog, [run], [column], with_attachments=True).get(column):
            return found[0]
    raise NotFoundError(f"run {run.id} has no result of series {key}")


def _fields(links: Links, run: StoredRun, sent: dict[str, Any]) -> dict[str, Any]:
    return run._asdict() | sent | {"url": links.run(run.id)}
