"""Finding runs. Their results are in store/results.py."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, update

from paceline.wire import Purpose
from paceline_app.errors import NotFoundError
from paceline_app.store.schema import runs


class StoredRun(NamedTuple):
    id: int
    stream_id: int
    sha: str
    branch: str
    pull_number: int | None
    pull_head: str | None
    pull_base: str | None
    paired_with: str | None
    purpose: Purpose
    shard_index: int | None
    shard_count: int | None
    partial: bool
    trusted: bool
    excluded: bool
    started: datetime
    received: datetime
    result_count: int
    failed_count: int
    host: list[str | None]


COLUMNS = [runs.c[name] for name in StoredRun._fields]
COUNTED = ~runs.c.excluded
_BY_KEY = select(runs.c.id, runs.c.digest).where(
    runs.c.project_id == bindparam("project"), runs.c.key == bindparam("key")
)
_INSERT = insert(runs).returning(runs.c.id)


def add(connection: Connection, values: dict[str, Any]) -> int:
    run_id: int = connection.execute(_INSERT, values).scalar_one()
    return run_id


def with_key(connection: Connection, project_id: int, key: str) -> tuple[int, bytes] | None:
    """The id and the body's digest of the run that has this key."""
    row = connection.execute(_BY_KEY, {"project": project_id, "key": key}).first()
    return (row.id, row.digest) if row else None


def get(connection: Connection, project_id: int, run_id: int) -> StoredRun:
    if found := newest(connection, project_id, runs.c.id == run_id, limit=1):
        return found[0]
    raise NotFoundError(f"the project has no run {run_id}")


def newest(
    connection: Connection, project_id: int, *conditions: ColumnElement[bool], limit: int, offset: int = 0
) -> list[StoredRun]:
    """The last runs to arrive that meet the conditions, newest first, excluded ones too."""
    query = select(*COLUMNS).where(runs.c.project_id == project_id, *conditions).order_by(runs.c.id.desc())
    return [StoredRun(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def arrived_after(connection: Connection, project_id: int, run_id: int, limit: int) -> list[StoredRun]:
    query = select(*COLUMNS).where(runs.c.project_id == project_id, runs.c.id > run_id).order_by(runs.c.id)
    return [StoredRun(*row) for row in connection.execute(query.limit(limit))]


def counted(connection: Connection, project_id: int, *conditions: ColumnElement[bool]) -> list[StoredRun]:
    """The runs that meet the conditions and are not excluded, in the order in which they started."""
    return counted_where(*conditions)(connection, project_id)


def counted_where(*conditions: ColumnElement[bool]) -> Callable[..., list[StoredRun]]:
    """`counted` with its statement built once, which takes longer than running it. Keywords fill its parameters."""
    query = select(*COLUMNS).where(runs.c.project_id == bindparam("project"), COUNTED, *conditions)

    def find(connection: Connection, project_id: int, **values: object) -> list[StoredRun]:
        return in_order(map(StoredRun._make, connection.execute(query, {"project": project_id, **values})))

    return find


def in_order(found: Iterable[StoredRun]) -> list[StoredRun]:
    return sorted(found, key=lambda run: (run.started, run.id))


def contexts(connection: Connection, run_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
    """What each run said about itself: its commit, pull request, testbed facts and CI link."""
    query = select(runs.c.id, runs.c.context).where(runs.c.id.in_(run_ids))
    return {row.id: row.context for row in connection.execute(query)}


def set_excluded(connection: Connection, run_id: int, excluded: bool) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(excluded=excluded))


def set_base(connection: Connection, run_ids: Sequence[int], sha: str) -> None:
    for run_id, context in contexts(connection, run_ids).items():
        context["pull"] |= {"base": sha, "base_ancestors": []}
        connection.execute(update(runs).where(runs.c.id == run_id).values(pull_base=sha, context=context))


def rounds(of_one_commit: Sequence[StoredRun]) -> list[list[StoredRun]]:
    """The runs of one commit as rounds of measuring: shards share a round, and a repeat starts another."""
    if len(of_one_commit) == 1:
        return [list(of_one_commit)]
    found: list[list[StoredRun]] = []
    times_seen: dict[tuple[int | None, int | None], int] = {}
    by_turn: dict[tuple[int | None, int], list[StoredRun]] = {}
    for run in of_one_commit:
        shard = run.shard_count, run.shard_index
        times_seen[shard] = times_seen.get(shard, 0) + 1
        turn = run.shard_count, times_seen[shard]
        if turn not in by_turn:
            found.append(by_turn.setdefault(turn, []))
        by_turn[turn].append(run)
    return found
