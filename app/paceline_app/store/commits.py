"""The first-parent graph of a project's commits.

Each commit has a position: its time in microseconds, raised where necessary to lie after its parent's (git calls
this a corrected commit date). Sorting by it follows ancestry where that is known and time elsewhere, whatever order
the uploads came in.
"""

import functools
import re
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Executable, Integer, bindparam, insert, literal, select, update

from paceline import wire
from paceline_app.errors import InvalidError
from paceline_app.store.schema import commits
from paceline_app.store.sql import IsAmong

_LANDED_FROM = re.compile(r"\(#(\d{1,9})\)\s*$|^Merge pull request #(\d{1,9})\b")


class StoredCommit(NamedTuple):
    sha: str
    parent: str | None = None
    time: datetime | None = None
    first_measured: datetime | None = None
    position: int = 0
    title: str | None = None
    pull_number: int | None = None

    @property
    def when(self) -> datetime | None:
        return self.time or self.first_measured


COLUMNS = [commits.c[name] for name in StoredCommit._fields]
_BY_SHA = select(*COLUMNS).where(commits.c.project_id == bindparam("project"), IsAmong(commits.c.sha, "shas"))
_INSERT = insert(commits)
_UPDATE = update(commits).where(commits.c.project_id == bindparam("project"), commits.c.sha == bindparam("of"))


def find_all(connection: Connection, project_id: int, shas: Collection[str]) -> dict[str, StoredCommit]:
    rows = connection.execute(_BY_SHA, {"project": project_id, "shas": shas}) if shas else ()
    return {commit.sha: commit for commit in map(StoredCommit._make, rows)}


def find(connection: Connection, project_id: int, sha: str) -> StoredCommit | None:
    return find_all(connection, project_id, [sha]).get(sha)


def first_parents(
    connection: Connection, project_id: int, sha: str, most: int, until: str | None = None
) -> list[StoredCommit]:
    """Up to `most` commits from `sha` backwards, as far as they are known, ending before `until`."""
    step = select(*COLUMNS).where(commits.c.project_id == project_id)
    line = step.add_columns(literal(1, Integer).label("depth")).where(commits.c.sha == sha).cte(recursive=True)
    onward = step.add_columns(line.c.depth + 1).join(line, commits.c.sha == line.c.parent)
    line = line.union_all(onward.where(line.c.depth < most, commits.c.sha != (until or "")))
    return [StoredCommit(*row[:-1]) for row in connection.execute(select(line).order_by(line.c.depth))]


def landing_position(connection: Connection, project_id: int, shas: Collection[str], pull_number: int) -> int | None:
    """The position of the first commit that is one of `shas`, or that landed from the pull request."""
    is_landing = commits.c.sha.in_(shas) | (commits.c.pull_number == pull_number)
    query = select(commits.c.position).where(commits.c.project_id == project_id, is_landing)
    position: int | None = connection.scalar(query.order_by(commits.c.position).limit(1))
    return position


def record(connection: Connection, project_id: int, commit: wire.Commit, measured: datetime | None) -> int:
    """Add what `commit` tells to the graph, and return the first position that this may have affected.

    What is known already stands. Needs the project's write lock.
    """
    stored = find_all(connection, project_id, commit.lineage)
    graph = _linked(stored, commit.lineage)
    graph[commit.sha] = _described(graph[commit.sha], commit, measured)
    if altered := [sha for sha, old in stored.items() if graph.get(sha, old) != old]:
        stored |= _descendants(connection, project_id, altered)
    graph = stored | graph
    outside = {each.parent for each in graph.values() if each.parent and each.parent not in graph}
    graph = _positioned(graph, find_all(connection, project_id, outside))

    if new := [each._asdict() | {"project_id": project_id} for sha, each in graph.items() if sha not in stored]:
        connection.execute(_INSERT, new)
    changed = [each for sha, each in graph.items() if stored.get(sha, each) != each]
    if changed:
        connection.execute(_UPDATE, [each._asdict() | {"project": project_id, "of": each.sha} for each in changed])
    moved_from = [stored[each.sha].position for each in changed if stored[each.sha].when]
    return min([graph[commit.sha].position, *moved_from])


def set_landed_from(connection: Connection, project_id: int, sha: str, number: int) -> None:
    """Record the forge's word on a commit's pull request. It outranks the message, whose `(#N)` may be an issue."""
    connection.execute(_UPDATE, {"project": project_id, "of": sha, "pull_number": number})


def _linked(stored: Mapping[str, StoredCommit], lineage: list[str]) -> dict[str, StoredCommit]:
    graph = {}
    for sha, parent in zip(lineage, [*lineage[1:], None], strict=True):
        known = stored.get(sha) or StoredCommit(sha)
        graph[sha] = known if known.parent else known._replace(parent=parent)
        if graph[sha].parent != parent:
            break
    return graph


def _described(known: StoredCommit, commit: wire.Commit, measured: datetime | None) -> StoredCommit:
    landed = _LANDED_FROM.search(commit.title or "")
    return known._replace(
        time=known.time or commit.time,
        first_measured=known.first_measured or measured,
        title=known.title or commit.title,
        pull_number=known.pull_number or commit.pull or (int(landed[1] or landed[2]) if landed else None),
    )


def _descendants(connection: Connection, project_id: int, shas: list[str]) -> dict[str, StoredCommit]:
    rows = connection.execute(_descendants_query(), {"project": project_id, "shas": shas})
    return {commit.sha: commit for commit in map(StoredCommit._make, rows)}


@functools.cache
def _descendants_query() -> Executable:
    children = select(*COLUMNS).where(commits.c.project_id == bindparam("project"))
    found = children.where(IsAmong(commits.c.parent, "shas")).cte(recursive=True)
    return select(found.union(children.join(found, commits.c.parent == found.c.sha)))


def _positioned(graph: Mapping[str, StoredCommit], fixed: Mapping[str, StoredCommit]) -> dict[str, StoredCommit]:
    positions = {sha: commit.position for sha, commit in fixed.items()}
    for start in graph:
        path: dict[str, StoredCommit] = {}
        sha: str | None = start
        while sha and sha not in positions:
            if sha in path:
                raise InvalidError.at("commit.parents", f"with earlier uploads, this makes {sha} its own ancestor")
            path[sha] = graph[sha]
            sha = graph[sha].parent
        for commit in reversed(path.values()):
            own = round(commit.when.timestamp() * 1e6) if commit.when else 0
            positions[commit.sha] = max(own, positions[commit.parent] + 1) if commit.parent else own
    return {
        sha: commit if commit.position == positions[sha] else commit._replace(position=positions[sha])
        for sha, commit in graph.items()
    }
