"""Stored runs, put together again for people and programs to read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from paceline.wire import Commit, Pull, Purpose, Result, Shard, Testbed
from paceline_app.links import Links
from paceline_app.store import catalog, results, runs, streams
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
    ci_url: str | None = None
    started: datetime
    received: datetime
    excluded: bool
    result_count: int
    failed_count: int


class FullRunReport(RunReport):
    results: list[Result]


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
