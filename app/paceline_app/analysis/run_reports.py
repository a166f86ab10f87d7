"""Stored runs, put together again for people and programs to read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from paceline.wire import Commit, Pull, Purpose, Result, Shard, Testbed
from paceline_app.analysis.series import streams_at
from paceline_app.links import Links
from paceline_app.store import catalog, results, revisions, runs, streams
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import runs as runs_table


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
    """The last runs to arrive, newest first. `commit` may be short, and may be a pull request's own head."""
    wanted = {runs_table.c.branch: branch, runs_table.c.pull_number: pull}
    conditions = [column == value for column, value in wanted.items() if value is not None]
    if commit is not None:
        sha = revisions.canonical(connection, project.id, commit)
        conditions.append(runs_table.c.sha.in_([commit, sha]) | (runs_table.c.pull_head == sha))
    if below is not None:
        conditions.append(runs_table.c.id < below)
    if testbed or suite:
        matching = streams_at(connection, project, testbed, suite)
        conditions.append(runs_table.c.stream_id.in_([stream.id for stream in matching]))
    return runs.newest(connection, project.id, *conditions, limit=limit, offset=offset)


def brief(connection: Connection, links: Links, found: Sequence[StoredRun]) -> list[RunReport]:
    contexts = runs.contexts(connection, [run.id for run in found])
    return [RunReport(**_fields(links, run, contexts[run.id])) for run in found]


def full(connection: Connection, links: Links, run: StoredRun) -> FullRunReport:
    series = catalog.load(connection, streams.get(connection, run.stream_id))
    by_column = results.load(connection, series, [run], with_attachments=True)
    context = runs.contexts(connection, [run.id])[run.id]
    return FullRunReport(
        **_fields(links, run, context), results=[each for found in by_column.values() for each in found]
    )


def _fields(links: Links, run: StoredRun, context: dict[str, Any]) -> dict[str, Any]:
    return run._asdict() | context | {"url": links.run(run.id)}
