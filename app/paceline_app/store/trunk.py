"""Measured commits in trunk order, and the way from any commit back to trunk."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, Executable, Integer, and_, bindparam, exists, literal, select

from paceline_app.store import commits as commit_store
from paceline_app.store import runs as run_store
from paceline_app.store.commits import Commit
from paceline_app.store.membership import IsAmong
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import MAX_ID, commits, runs

_LONGEST_WALK = 20_000

# Only these runs feed a history.
REGULAR = and_(runs.c.pull_number.is_(None), runs.c.purpose == "regular", run_store.COUNTED)
_RUN_OF_COMMIT = and_(runs.c.project_id == commits.c.project_id, runs.c.sha == commits.c.sha)
_IN_PROJECT = commits.c.project_id == bindparam("project")
_ON_BRANCH = and_(REGULAR, runs.c.branch == bindparam("branch"))
_RUNS_AT = run_store.counted_where(REGULAR, IsAmong(runs.c.sha, "shas"))

Bound = Mapping[str, int | str]  # From `up_to`, `after` or `before`.
_UNBOUNDED: Bound = {"after": -(2**62), "up_to": 2**62, "up_to_sha": ""}


class Measured(NamedTuple):
    commit: Commit
    runs: list[StoredRun]  # Of one stream, in the order in which they started.


def measured(
    connection: Connection,
    project: Project,
    stream_id: int,
    *bounds: Bound,
    branch: str | None = None,
    last: int | None = None,
    first: int | None = None,
) -> list[Measured]:
    """The commits with regular runs on `branch` (default: trunk), oldest first: all, the `last` few, or the `first`."""
    limit = first if last is None else last
    wanted = {"project": project.id, "stream": stream_id, "branch": branch or project.settings.trunk}
    for bound in (_UNBOUNDED, *bounds, {"limit": MAX_ID if limit is None else limit}):
        wanted |= bound
    found: dict[str, Measured] = {}
    split = len(commit_store.COLUMNS)
    for row in connection.execute(_measured_query(from_newest=last is not None), wanted).all():
        run = StoredRun._make(row[split:])
        if run.sha in found:
            found[run.sha].runs.append(run)
        else:
            found[run.sha] = Measured(Commit._make(row[:split]), [run])
    ordered = sorted(found.values(), key=lambda each: (each.commit.position, each.commit.sha))
    return [each._replace(runs=run_store.in_order(each.runs)) if len(each.runs) > 1 else each for each in ordered]


@functools.cache
def _measured_query(*, from_newest: bool) -> Executable:
    of_stream = and_(_ON_BRANCH, runs.c.stream_id == bindparam("stream"))
    position, end = commits.c.position, bindparam("up_to", type_=BigInteger)
    within = (
        position > bindparam("after"),
        position <= end,
        (position < end) | (commits.c.sha == bindparam("up_to_sha")),
    )
    chosen = (
        select(*commit_store.COLUMNS)
        .where(_IN_PROJECT, exists().where(_RUN_OF_COMMIT, of_stream), *within)
        .order_by(*(column.desc() if from_newest else column for column in (position, commits.c.sha)))
        .limit(bindparam("limit", type_=Integer))
        .subquery()
    )
    its_runs = and_(runs.c.project_id == bindparam("project"), runs.c.sha == chosen.c.sha, of_stream)
    return select(chosen, *run_store.COLUMNS).join(runs, its_runs)


def newest_commits(connection: Connection, project: Project, limit: int, offset: int = 0) -> list[Commit]:
    """Trunk's commits that any stream measured, newest first."""
    is_measured = exists().where(_RUN_OF_COMMIT, REGULAR, runs.c.branch == project.settings.trunk)
    query = select(*commit_store.COLUMNS).where(commits.c.project_id == project.id, is_measured)
    query = query.order_by(commits.c.position.desc(), commits.c.sha.desc()).limit(limit).offset(offset)
    return [Commit(*row) for row in connection.execute(query)]


def up_to(commit: Commit) -> Bound:
    """For `measured`: this commit and those before it."""
    return {"up_to": commit.position, "up_to_sha": commit.sha}


def before(position: int) -> Bound:
    return {"up_to": position}


def after(commit: Commit) -> Bound:
    return {"after": commit.position}


def rounds(history: Iterable[Measured]) -> list[list[StoredRun]]:
    return [round_ for each in history for round_ in run_store.rounds(each.runs)]


class Route(NamedTuple):
    """The way from a commit back to trunk."""

    approach: list[Commit]  # The commit and its ancestors that trunk has not measured, nearest first.
    junction: Commit | None  # Where trunk's history takes over; None when nothing places the commit.


def route(connection: Connection, project: Project, lineage: Sequence[str]) -> Route:
    """The route from `lineage[0]`, whose known first-parent ancestors are the rest of `lineage`."""
    known = commit_store.find_all(connection, project.id, lineage)
    approach: dict[str, Commit] = {}
    for sha in lineage:
        if sha not in approach:
            for commit, on_trunk in _walk(connection, project, sha) if sha in known else [(Commit(sha), False)]:
                if on_trunk:
                    return Route(list(approach.values()), commit)
                approach[commit.sha] = commit
    return Route(list(approach.values()), _placed_by_time(connection, project, list(approach.values())))


def measured_on(connection: Connection, project: Project, approach: Sequence[Commit]) -> dict[int, list[Measured]]:
    """By stream, the regular runs at these commits, on whichever branch, oldest commit first."""
    by_stream: dict[int, dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    if approach:
        for run in _RUNS_AT(connection, project.id, shas=[commit.sha for commit in approach]):
            by_stream[run.stream_id][run.sha].append(run)
    return {
        stream_id: [Measured(commit, by_sha[commit.sha]) for commit in reversed(approach) if commit.sha in by_sha]
        for stream_id, by_sha in by_stream.items()
    }


def _walk(connection: Connection, project: Project, sha: str) -> list[tuple[Commit, bool]]:
    """First parents from `sha`, each with whether trunk measured it, ending at the first that it did."""
    rows = connection.execute(_walk_query(), {"project": project.id, "branch": project.settings.trunk, "sha": sha})
    return [(Commit(*row[:-2]), row.on_trunk) for row in rows]


@functools.cache
def _walk_query() -> Executable:
    step = select(*commit_store.COLUMNS, exists().where(_RUN_OF_COMMIT, _ON_BRANCH).label("on_trunk")).where(
        _IN_PROJECT
    )
    start = step.add_columns(literal(0, Integer).label("depth")).where(commits.c.sha == bindparam("sha"))
    path = start.cte(recursive=True)
    path = path.union_all(
        step.add_columns(path.c.depth + 1)
        .join(path, commits.c.sha == path.c.parent)
        .where(~path.c.on_trunk, path.c.depth < _LONGEST_WALK)
    )
    return select(path).order_by(path.c.depth)


def _placed_by_time(connection: Connection, project: Project, approach: Sequence[Commit]) -> Commit | None:
    """With no ancestry that reaches trunk, the oldest dated commit of the approach marks the place, else a child."""
    if dated := [commit for commit in approach if commit.when]:
        return dated[-1]
    children = select(commits.c.position).where(
        commits.c.project_id == project.id, commits.c.parent == approach[0].sha, commits.c.time.is_not(None)
    )
    position = connection.scalar(children.order_by(commits.c.position).limit(1))
    return None if position is None else Commit(approach[0].sha, position=position - 1)
