"""Measured commits in trunk order, and the way from any commit back to trunk."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Connection,
    Executable,
    Integer,
    Row,
    Select,
    and_,
    bindparam,
    exists,
    func,
    literal,
    select,
)

from paceline_app.store import commits as commit_store
from paceline_app.store import runs as run_store
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import MAX_ID
from paceline_app.store.packing import blocks_of
from paceline_app.store.projects import Project
from paceline_app.store.runs import FEEDS_HISTORY, StoredRun
from paceline_app.store.schema import commits, runs
from paceline_app.store.sql import IsAmong

_LONGEST_WALK = 20_000

_RUN_OF_COMMIT = and_(runs.c.project_id == commits.c.project_id, runs.c.sha == commits.c.sha)
_IN_PROJECT = commits.c.project_id == bindparam("project")
_ON_BRANCH = and_(FEEDS_HISTORY, runs.c.branch == bindparam("branch"))
_HAS_NOT_LEFT = ~commits.c.dropped | bindparam("off_trunk", type_=Boolean)  # A release branch may still hold it.
_OF_STREAM = and_(_ON_BRANCH, runs.c.stream_id == bindparam("stream"))
_AT_COMMITS = IsAmong(runs.c.sha, "shas")
_RUNS_AT = run_store.USABLE.where(FEEDS_HISTORY, _AT_COMMITS)
_RUNS_ON_BRANCH = run_store.USABLE.where(_OF_STREAM, _AT_COMMITS)
_RUNS_HOLDING = _RUNS_ON_BRANCH.where(run_store.HAS_BLOCKS)
_COMMITS = select(*commit_store.COLUMNS)
_STARTED = select(func.max(runs.c.started)).where(_RUN_OF_COMMIT).scalar_subquery()
_OUTLINES = select(commits.c.sha, commits.c.title, func.coalesce(commits.c.time, commits.c.first_measured, _STARTED))
_RUN_IDS = (
    select(runs.c.sha, runs.c.id)
    .where(runs.c.project_id == bindparam("project"), _OF_STREAM, _AT_COMMITS, run_store.HAS_BLOCKS)
    .order_by(runs.c.started, runs.c.id)
)

Bound = Mapping[str, int | str]  # From `up_to`, `after` or `before`.
_UNBOUNDED: Bound = {"after": -(2**62), "up_to": 2**62, "up_to_sha": ""}


class MeasuredCommit(NamedTuple):
    commit: StoredCommit
    runs: list[StoredRun]  # Of one stream, in the order in which they started.


def measured(
    connection: Connection,
    project: Project,
    stream_id: int,
    *bounds: Bound,
    branch: str | None = None,
    last: int | None = None,
    first: int | None = None,
    slots: Sequence[int] | None = None,
) -> list[MeasuredCommit]:
    """The commits with regular runs on `branch` (default: trunk), oldest first: all, the `last` few, or the `first`.

    With `slots`, a commit has only the runs that may hold them, and so perhaps none.
    """
    found = _chosen(connection, _COMMITS, project, stream_id, bounds, branch, last, first)
    ordered = [StoredCommit._make(row) for row in found]
    by_sha = defaultdict(list)
    wanted = {"stream": stream_id, "branch": branch or project.settings.trunk, "shas": [each.sha for each in ordered]}
    query, blocks = _RUNS_ON_BRANCH if slots is None else _RUNS_HOLDING, blocks_of(slots or ())
    for run in (
        run_store.read_in_order(connection, query, project=project.id, blocks=blocks, **wanted) if ordered else ()
    ):
        by_sha[run.sha].append(run)
    return [MeasuredCommit(commit, by_sha[commit.sha]) for commit in ordered]


class Outline(NamedTuple):
    """As little of a measured commit as a history shows."""

    sha: str
    title: str | None
    when: datetime
    run_ids: list[int]


def outline(
    connection: Connection, project: Project, stream_id: int, slots: Sequence[int], last: int | None = None
) -> list[Outline]:
    """What a history shows of trunk's commits, oldest first. `measured` would make that request a quarter slower."""
    found = _chosen(connection, _OUTLINES, project, stream_id, (), None, last, None)
    by_sha = {sha: Outline(sha, title, when, []) for sha, title, when in found}
    wanted = {"project": project.id, "stream": stream_id, "branch": project.settings.trunk, "shas": by_sha}
    for sha, run_id in connection.execute(_RUN_IDS, wanted | {"blocks": blocks_of(slots)}).all():
        by_sha[sha].run_ids.append(run_id)
    return list(by_sha.values())


def _chosen(
    connection: Connection,
    columns: Select[*tuple[Any, ...]],
    project: Project,
    stream_id: int,
    bounds: Sequence[Bound],
    branch: str | None,
    last: int | None,
    first: int | None,
) -> Sequence[Row[*tuple[Any, ...]]]:
    limit = first if last is None else last
    wanted = {"project": project.id, "stream": stream_id, "branch": branch or project.settings.trunk}
    wanted["off_trunk"] = wanted["branch"] != project.settings.trunk
    for bound in (_UNBOUNDED, *bounds, {"limit": MAX_ID if limit is None else limit}):
        wanted |= bound
    rows = connection.execute(_chosen_query(columns, from_newest=last is not None), wanted).all()
    return rows if last is None else rows[::-1]


@functools.cache
def _chosen_query(columns: Select[*tuple[Any, ...]], *, from_newest: bool) -> Executable:
    position, end = commits.c.position, bindparam("up_to", type_=BigInteger)
    within = (
        position > bindparam("after"),
        position <= end,
        (position < end) | (commits.c.sha == bindparam("up_to_sha")),
    )
    return (
        columns.where(_IN_PROJECT, _HAS_NOT_LEFT, _has_run(_OF_STREAM), *within)
        .order_by(*(column.desc() if from_newest else column for column in (position, commits.c.sha)))
        .limit(bindparam("limit", type_=Integer))
    )


def _has_run(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    # Postgres turns EXISTS into a join, which is slow for a project that its statistics have not met yet.
    return select(runs.c.id).where(_RUN_OF_COMMIT, *conditions).limit(1).scalar_subquery().is_not(None)


_NEWEST = (
    _COMMITS.where(_IN_PROJECT, ~commits.c.dropped, commits.c.position < bindparam("before"), _has_run(_ON_BRANCH))
    .order_by(commits.c.position.desc(), commits.c.sha.desc())
    .limit(bindparam("limit", type_=Integer))
    .offset(bindparam("offset", type_=BigInteger))
)


def newest_commits(
    connection: Connection, project: Project, limit: int, offset: int = 0, *, before: int | None = None
) -> list[StoredCommit]:
    """Trunk's commits that any stream measured, newest first: all, or those `before` a position."""
    wanted = {"project": project.id, "branch": project.settings.trunk, "before": 2**62 if before is None else before}
    return [StoredCommit(*row) for row in connection.execute(_NEWEST, wanted | {"limit": limit, "offset": offset})]


def up_to(commit: StoredCommit) -> Bound:
    """For `measured`: this commit and those before it."""
    return {"up_to": commit.position, "up_to_sha": commit.sha}


def before(position: int) -> Bound:
    return {"up_to": position}


def after(commit: StoredCommit) -> Bound:
    return {"after": commit.position}


def rounds(history: Iterable[MeasuredCommit]) -> list[list[StoredRun]]:
    return [round_ for each in history for round_ in run_store.rounds(each.runs)]


class PathToTrunk(NamedTuple):
    """The way from a commit back to trunk."""

    approach: list[StoredCommit]  # The commit and its ancestors that trunk has not measured, nearest first.
    junction: StoredCommit | None  # Where trunk's history takes over; None when nothing places the commit.


def route(connection: Connection, project: Project, lineage: Sequence[str]) -> PathToTrunk:
    """The route from `lineage[0]`, whose known first-parent ancestors are the rest of `lineage`."""
    known = commit_store.find_all(connection, project.id, lineage)
    approach: dict[str, StoredCommit] = {}
    for sha in lineage:
        if sha not in approach:
            steps = _walk(connection, project, sha) if sha in known else [(StoredCommit(sha), False)]
            for commit, on_trunk in steps:
                if on_trunk:
                    return PathToTrunk(list(approach.values()), commit)
                approach[commit.sha] = commit
    return PathToTrunk(list(approach.values()), _placed_by_time(connection, project, list(approach.values())))


def measured_on(
    connection: Connection, project: Project, approach: Sequence[StoredCommit]
) -> dict[int, list[MeasuredCommit]]:
    """By stream, the regular runs at these commits, on whichever branch, oldest commit first."""
    by_stream: dict[int, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    shas = [commit.sha for commit in approach]
    if shas:
        for run in run_store.read_in_order(connection, _RUNS_AT, project=project.id, shas=shas):
            by_stream[run.stream_id][run.sha].append(run)
    return {
        stream_id: [MeasuredCommit(commit, by_sha[commit.sha]) for commit in reversed(approach) if commit.sha in by_sha]
        for stream_id, by_sha in by_stream.items()
    }


def _walk(connection: Connection, project: Project, sha: str) -> list[tuple[StoredCommit, bool]]:
    """First parents from `sha`, each with whether trunk measured it, ending at the first that it did."""
    rows = connection.execute(_walk_query(), {"project": project.id, "branch": project.settings.trunk, "sha": sha})
    return [(StoredCommit(*row[:-2]), row.on_trunk) for row in rows]


@functools.cache
def _walk_query() -> Executable:
    on_trunk = ~commits.c.dropped & exists().where(_RUN_OF_COMMIT, _ON_BRANCH)
    step = select(*commit_store.COLUMNS, on_trunk.label("on_trunk")).where(_IN_PROJECT)
    start = step.add_columns(literal(0, Integer).label("depth")).where(commits.c.sha == bindparam("sha"))
    path = start.cte(recursive=True)
    path = path.union_all(
        step.add_columns(path.c.depth + 1)
        .join(path, commits.c.sha == path.c.parent)
        .where(~path.c.on_trunk, path.c.depth < _LONGEST_WALK)
    )
    return select(path).order_by(path.c.depth)


def _placed_by_time(connection: Connection, project: Project, approach: Sequence[StoredCommit]) -> StoredCommit | None:
    """With no ancestry that reaches trunk, the oldest dated commit of the approach marks the place, else a child."""
    if dated := [commit for commit in approach if commit.when]:
        return dated[-1]
    children = select(commits.c.position).where(
        commits.c.project_id == project.id, commits.c.parent == approach[0].sha, commits.c.time.is_not(None)
    )
    position = connection.scalar(children.order_by(commits.c.position).limit(1))
    return None if position is None else StoredCommit(approach[0].sha, position=position - 1)
