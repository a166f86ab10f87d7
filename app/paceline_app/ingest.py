"""Storing a run: all of it, once, in one transaction, with no wait for a forge or for analysis."""

import hashlib
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection

from paceline.evidence import host_of
from paceline.wire import Run
from paceline_app import triggers
from paceline_app.errors import ConflictError
from paceline_app.store import catalog, commits, pulls, results, runs, streams
from paceline_app.store.database import Database
from paceline_app.store.projects import Project
from paceline_app.store.schema import runs as runs_table


class IngestedRun(NamedTuple):
    run_id: int
    is_new: bool


def store_run(
    database: Database, project: Project, run: Run, *, trusted: bool = True, max_series: int | None = None
) -> IngestedRun:
    digest = _digest(run)  # Before the lock, since it takes a while.
    with database.write(project.id) as connection:
        return _store(connection, project, run, digest, trusted, max_series)


def store_in(
    connection: Connection, project: Project, run: Run, *, trusted: bool, max_series: int | None
) -> IngestedRun:
    """As part of a transaction that holds the project's write lock."""
    return _store(connection, project, run, _digest(run), trusted, max_series)


def _store(
    connection: Connection, project: Project, run: Run, digest: bytes, trusted: bool, max_series: int | None
) -> IngestedRun:
    key = run.key or digest.hex()
    if run.key and not trusted:
        key = f"untrusted/{key}"  # CI's keys can be guessed, and trunk's must not be taken in advance.
    if earlier := runs.with_key(connection, project.id, key):
        if earlier[1] != digest:
            message = f"run {earlier[0]} has the key {key!r} and other contents; give each run its own key"
            raise ConflictError.at("key", message)
        return IngestedRun(earlier[0], is_new=False)
    values = {"key": key, "digest": digest, "trusted": trusted}
    return IngestedRun(_insert(connection, project, run, values, max_series), is_new=True)


def _digest(run: Run) -> bytes:
    # Of the content, not of the bytes, so that spacing and the order of fields do not matter. Leaving defaults out
    # keeps it the same when a later release adds a field.
    return hashlib.sha256(Run.__pydantic_serializer__.to_json(run, exclude_defaults=True)).digest()[:20]


def _insert(connection: Connection, project: Project, run: Run, values: dict[str, Any], max_series: int | None) -> int:
    received = datetime.now(UTC)
    started = run.started or received
    if not values["trusted"]:
        started = min(started, received)  # A run from the future would stay the newest head for good.
    place = project.id, run.testbed.name, run.suite
    stream = streams.find(connection, *place) or streams.create(connection, *place)
    slots = catalog.assign_slots(connection, stream, run.results, from_pull=run.pull is not None, max_series=max_series)
    values |= columns_of(run) | {
        "project_id": project.id,
        "stream_id": stream.id,
        "started": started,
        "received": received,
    }
    if run.pull:
        if (head := _head_of(connection, project, run)) != values["pull_head"]:
            values["pull_head"] = values["context"]["pull"]["head"] = head
        values["context"]["pull"]["base_ancestors"] = _unknown_ancestry(connection, project, run)
    run_id = runs.add(connection, values)
    results.store(connection, run_id, slots, run.results)
    if run.pull:
        pulls.touch(connection, project.id, run.pull.number, run.pull.title, bool(run.pull.from_fork))
        triggers.pull_changed(connection, project, run.pull.number)
    else:
        position = commits.record(connection, project.id, run.commit, started if run.purpose == "regular" else None)
        if run.branch == project.settings.trunk and run.purpose == "regular":
            triggers.trunk_changed(connection, project, stream.id, position)
        elif run.purpose != "bisect":
            triggers.project_changed(connection, project)
    return run_id


def columns_of(run: Run) -> dict[str, Any]:
    """The columns of `runs` that follow from the run alone."""
    pull, shard = run.pull, run.shard
    is_paired = any(result.baseline for result in run.results)
    return {
        "sha": run.commit.sha,
        "branch": run.branch,
        "pull_number": pull and pull.number,
        "pull_head": pull and (pull.head or run.commit.sha),
        "pull_base": pull and pull.base,
        "paired_with": (run.paired_with or (pull and pull.base)) if is_paired else None,
        "purpose": run.purpose,
        "shard_index": shard and shard.index,
        "shard_count": shard and shard.count,
        "partial": run.partial,
        "result_count": len(run.results),
        "failed_count": sum(result.error is not None for result in run.results),
        "host": host_of(run.testbed.facts),
        "context": run.model_dump(mode="json", exclude={"results": True, "commit": {"ancestors"}}, exclude_none=True),
    }


def _head_of(connection: Connection, project: Project, run: Run) -> str:
    """A merge commit that is measured again, away from CI, still belongs to the push that CI made it for."""
    assert run.pull
    if run.pull.head:
        return run.pull.head
    same = (runs_table.c.sha == run.commit.sha) & (runs_table.c.pull_number == run.pull.number)
    earlier = runs.newest(connection, project.id, same, limit=1)
    return (earlier and earlier[0].pull_head) or run.commit.sha


def _unknown_ancestry(connection: Connection, project: Project, run: Run) -> list[str]:
    """The base's ancestors, as far as they add to the graph: past the last gap in it, the graph knows the way."""
    assert run.pull
    lineage = run.commit.lineage
    ancestors = run.pull.base_ancestors or (
        lineage[lineage.index(run.pull.base) + 1 :] if run.pull.base in lineage else []
    )
    known = commits.find_all(connection, project.id, [run.pull.base, *ancestors])
    for count, sha in enumerate([run.pull.base, *ancestors]):
        if sha in known and known[sha].first_measured:
            return ancestors[:count]
    return ancestors
