"""Looking commits up. commit_graph.py adds them, and keeps their order."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, Integer, bindparam, exists, literal, select, update

from paceline_app.store import projects
from paceline_app.store.runs import FEEDS_HISTORY
from paceline_app.store.schema import commits, runs
from paceline_app.store.sql import IsAmong


class StoredCommit(NamedTuple):
    sha: str
    parent: str | None = None
    time: datetime | None = None
    first_measured: datetime | None = None
    position: int = 0
    title: str | None = None
    pull_number: int | None = None
    other_parents: tuple[str, ...] | None = None
    tip_at: datetime | None = None
    dropped: bool = False

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent, *(self.other_parents or ())) if self.parent else ()

    @property
    def when(self) -> datetime | None:
        return self.time or self.first_measured


COLUMNS = [commits.c[name] for name in StoredCommit._fields]
_BY_SHA = select(*COLUMNS).where(commits.c.project_id == bindparam("project"), IsAmong(commits.c.sha, "shas"))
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
    """The position of the first commit that is one of `shas`, or that landed from the pull request.

    A commit that has left trunk has not landed, and nor has the tip of a branch that was only measured as such.
    """
    is_landing = commits.c.sha.in_(shas) | (commits.c.pull_number == pull_number)
    own_runs = exists().where(runs.c.project_id == project_id, runs.c.sha == commits.c.sha, FEEDS_HISTORY)
    is_tracked = runs.c.branch.in_(_tracked_branches(connection, project_id, shas))
    child = commits.alias("child")
    has_child = exists().where(child.c.project_id == project_id, child.c.parent == commits.c.sha)
    is_aside = commits.c.sha.in_(shas) & own_runs & ~own_runs.where(is_tracked) & ~has_child
    query = select(commits.c.position).where(
        commits.c.project_id == project_id, is_landing, ~commits.c.dropped, ~is_aside
    )
    position: int | None = connection.scalar(query.order_by(commits.c.position).limit(1))
    return position


def _tracked_branches(connection: Connection, project_id: int, shas: Collection[str]) -> list[str]:
    branches = select(runs.c.branch).where(runs.c.project_id == project_id, runs.c.sha.in_(shas), FEEDS_HISTORY)
    found = connection.scalars(branches.distinct()).all()
    return list(filter(projects.get(connection, project_id).settings.tracks, found)) if found else []


def set_landed_from(connection: Connection, project_id: int, sha: str, number: int) -> None:
    """Record the forge's word on a commit's pull request. It outranks the message, whose `(#N)` may be an issue."""
    connection.execute(_UPDATE, {"project": project_id, "of": sha, "pull_number": number})
