"""Storing and finding runs. Their results are in results.py, and what they said of themselves in run_contexts.py."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, and_, bindparam, func, insert, or_, select, update

from paceline.evidence import Host, host_of
from paceline.verdicts.statements import statements_in
from paceline.wire import Purpose, Run
from paceline_app.errors import NotFoundError
from paceline_app.store import slot_sets
from paceline_app.store.schema import runs, summaries
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.sql import IsAmong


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
    slots: bytes  # Those of its results, packed: see slot_sets.py.
    has_statements: bool  # Whether any of its results states a floor or its work.


_OWN_ANCESTORS = 100
_MOST_SHARED = 0.25  # A run is a repeat once more than this share of its series has been measured.
COLUMNS = [runs.c[name] for name in StoredRun._fields]
NOT_EXCLUDED = ~runs.c.excluded
FEEDS_HISTORY = and_(runs.c.pull_number.is_(None), runs.c.purpose == "regular", NOT_EXCLUDED)
USABLE = select(*COLUMNS).where(runs.c.project_id == bindparam("project"), NOT_EXCLUDED)  # For `read_in_order`.
# Given `packing.blocks_of` some series, this leaves out the files that cannot hold them.
_OWN_BLOCKS = select(summaries.c.block).where(summaries.c.run_id == runs.c.id, IsAmong(summaries.c.block, "blocks"))
HAS_BLOCKS = _OWN_BLOCKS.limit(1).scalar_subquery().is_not(None)  # Not EXISTS, which Postgres would make a join.
_OF_PULL = USABLE.where(runs.c.pull_number == bindparam("number"))
_AT_COMMIT = USABLE.where(runs.c.sha == bindparam("sha"))
_AT_PULL_HEAD = USABLE.where(runs.c.pull_head == bindparam("sha"))
_BY_KEY = select(runs.c.id, runs.c.digest).where(
    runs.c.project_id == bindparam("project"), runs.c.key == bindparam("key")
)
_INSERT = insert(runs).returning(runs.c.id)


class Arrival(NamedTuple):
    """What the service, and not the uploader, records about a run."""

    key: str
    digest: bytes
    trusted: bool
    started: datetime
    received: datetime
    excluded: bool = False


def add(
    connection: Connection, project_id: int, stream_id: int, run: Run, arrival: Arrival, slots: Sequence[int]
) -> int:
    """Store a run without its results, and return its id."""
    pull, shard = run.pull, run.shard
    is_paired = any(result.baseline for result in run.results)
    values: dict[str, Any] = {
        **arrival._asdict(),
        "project_id": project_id,
        "stream_id": stream_id,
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
        "has_statements": bool(statements_in(run.results)),
        "host": host_of(run.testbed.facts),
        "slots": slot_sets.pack(slot_sets.of(slots)),
        "context": run.model_dump(
            mode="json", exclude={"results": True, "commit": {"ancestors", "merges"}}, exclude_none=True
        ),
    }
    if pull and (own := list(itertools.takewhile(lambda sha: sha != pull.base, run.commit.ancestors))):
        values["context"]["commit"]["ancestors"] = own[:_OWN_ANCESTORS]  # They order the pull request's pushes.
    run_id: int = connection.execute(_INSERT, values).scalar_one()
    return run_id


def with_key(connection: Connection, project_id: int, key: str) -> tuple[int, bytes] | None:
    """The id and the body's digest of the run that has this key."""
    row = connection.execute(_BY_KEY, {"project": project_id, "key": key}).first()
    return (row.id, row.digest) if row else None


def get(connection: Connection, project_id: int, run_id: int) -> StoredRun:
    row = connection.execute(select(*COLUMNS).filter_by(project_id=project_id, id=run_id)).first()
    if not row:
        raise NotFoundError(f"the project has no run {run_id}")
    return StoredRun(*row)


def newest(
    connection: Connection,
    project_id: int,
    *,
    limit: int,
    offset: int = 0,
    below: int | None = None,
    branch: str | None = None,
    pull_number: int | None = None,
    stream_ids: Collection[int] | None = None,
    commits: Collection[str] | None = None,
    or_beginning: str | None = None,
) -> list[StoredRun]:
    """The last runs to arrive, newest first, excluded ones too.

    `commits`, and the hexadecimal digits that others may begin with, also match a pull request's own head.
    """
    query = select(*COLUMNS).where(runs.c.project_id == project_id).order_by(runs.c.id.desc())
    if below is not None:
        query = query.where(runs.c.id < below)
    if branch is not None:
        query = query.where(runs.c.branch == branch)
    if pull_number is not None:
        query = query.where(runs.c.pull_number == pull_number)
    if stream_ids is not None:
        query = query.where(runs.c.stream_id.in_(stream_ids))
    if commits is not None:
        shas = runs.c.sha, runs.c.pull_head
        begun = [sha.startswith(or_beginning) for sha in shas] if or_beginning else []
        query = query.where(or_(*(sha.in_(commits) for sha in shas), *begun))
    return [StoredRun(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def last_of_commits(
    connection: Connection, project_id: int, stream_ids: Collection[int], limit: int
) -> list[StoredRun]:
    """Among the last runs that feed these streams' histories, one for each commit and stream, in order."""
    recent = select(runs.c.id, runs.c.sha, runs.c.stream_id).where(runs.c.stream_id.in_(stream_ids), FEEDS_HISTORY)
    among = recent.order_by(runs.c.id.desc()).limit(limit).subquery()
    last = select(func.max(among.c.id)).group_by(among.c.sha, among.c.stream_id)
    return read_in_order(connection, USABLE.where(runs.c.id.in_(last)), project=project_id)


def last_at(connection: Connection, project_id: int, sha: str, pull_number: int | None = None) -> StoredRun | None:
    """The last run to arrive for a commit, even if it is excluded. With a number, only one of that pull request."""
    query = select(*COLUMNS).filter_by(project_id=project_id, sha=sha).order_by(runs.c.id.desc()).limit(1)
    if pull_number is not None:
        query = query.where(runs.c.pull_number == pull_number)
    row = connection.execute(query).first()
    return StoredRun(*row) if row else None


def arrived_after(connection: Connection, project_id: int, run_id: int, limit: int) -> list[StoredRun]:
    query = select(*COLUMNS).where(runs.c.project_id == project_id, runs.c.id > run_id).order_by(runs.c.id)
    return [StoredRun(*row) for row in connection.execute(query.limit(limit))]


def of_pull(connection: Connection, project_id: int, number: int) -> list[StoredRun]:
    """A pull request's runs. As with the next three, they come in the order of starting, less the excluded ones."""
    return read_in_order(connection, _OF_PULL, project=project_id, number=number)


def at_commit(connection: Connection, project_id: int, sha: str) -> list[StoredRun]:
    return read_in_order(connection, _AT_COMMIT, project=project_id, sha=sha)


def at_pull_head(connection: Connection, project_id: int, sha: str) -> list[StoredRun]:
    """The runs of the push with this head, whichever merge commit CI measured for it."""
    return read_in_order(connection, _AT_PULL_HEAD, project=project_id, sha=sha)


def probes(connection: Connection, project_id: int, stream_id: int) -> list[StoredRun]:
    """The runs that bisections had measured in a stream."""
    query = USABLE.where(runs.c.stream_id == stream_id, runs.c.purpose == "bisect", runs.c.trusted)
    return read_in_order(connection, query, project=project_id)


def with_ids(connection: Connection, project_id: int, run_ids: Collection[int]) -> list[StoredRun]:
    return read_in_order(connection, USABLE.where(runs.c.id.in_(run_ids)), project=project_id)


def read_in_order(connection: Connection, query: Executable, **parameters: object) -> list[StoredRun]:
    """Run a query that narrows `USABLE`. For the store's own modules."""
    return in_order(map(StoredRun._make, connection.execute(query, parameters)))


def in_order(found: Iterable[StoredRun]) -> list[StoredRun]:
    return sorted(found, key=lambda run: (run.started, run.id))


def set_excluded(connection: Connection, run_id: int, excluded: bool) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(excluded=excluded))


def host_of_all(group: Sequence[StoredRun]) -> Host:
    """The host of runs that share a row of a matrix: each fact as the first to report it did."""
    return functools.reduce(_completed, dict.fromkeys(tuple(run.host) for run in group))


def _completed(host: Host, by: Host) -> Host:
    return tuple(other if fact is None else fact for fact, other in zip(host, by, strict=True))


@dataclass
class _Group:
    runs: list[StoredRun]
    slots: SlotSet
    host: Host
    has_failures: bool

    def takes(self, run: StoredRun, slots: SlotSet, host: Host) -> bool:
        # A series that each file has is averaged, which would hide that it failed in some.
        allowed = 0 if self.has_failures or run.failed_count else _MOST_SHARED * run.result_count
        if (slots & self.slots).bit_count() > allowed:
            return False
        return host == self.host or _completed(host, self.host) == _completed(self.host, host)


def by_host(of_one_commit: Sequence[StoredRun]) -> list[list[StoredRun]]:
    """The runs of one commit in groups that one host measured in one go, as far as anything tells.

    Runs with few or no series in common, such as the files of one upload, are a group unless their hosts' facts
    conflict. Each shard and each repeat is another.
    """
    found = []
    by_origin: dict[Hashable, list[_Group]] = {}
    for run in of_one_commit:
        slots, host = slot_sets.unpack(run.slots), tuple(run.host)
        groups = by_origin.setdefault((run.sha, run.purpose, run.trusted, run.shard_count, run.shard_index), [])
        for group in groups:
            if group.takes(run, slots, host):
                group.runs.append(run)
                group.slots |= slots
                group.has_failures |= run.failed_count > 0
                group.host = host if host == group.host else _completed(group.host, host)
                break
        else:
            groups.append(_Group([run], slots, host, run.failed_count > 0))
            found.append(groups[-1].runs)
    return found


def rounds(of_one_commit: Sequence[StoredRun]) -> list[list[StoredRun]]:
    """The runs of one commit as rounds of measuring: files and shards share a round, and a repeat starts another."""
    if len(of_one_commit) == 1:
        return [list(of_one_commit)]
    times_seen: Counter[tuple[int | None, int | None]] = Counter()
    by_turn: dict[tuple[int | None, int], list[StoredRun]] = {}
    for group in by_host(of_one_commit):
        shard = group[0].shard_count, group[0].shard_index
        times_seen[shard] += 1
        by_turn.setdefault((group[0].shard_count, times_seen[shard]), []).extend(group)
    return list(by_turn.values())
