"""Adding to the graph of commits, and keeping what follows from it current: positions, and what has left trunk.

Everything here needs the project's write lock.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, insert, select, update

from paceline import wire
from paceline_app.store import commits as commit_store
from paceline_app.store import trunk
from paceline_app.store.ancestry import Ancestry, Sighting
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import now
from paceline_app.store.dropped import dropped
from paceline_app.store.positions import positions
from paceline_app.store.projects import Project
from paceline_app.store.runs import FEEDS_HISTORY
from paceline_app.store.schema import commits, runs
from paceline_app.store.sql import IsAmong
from paceline_app.store.streams import EVERYTHING

_LANDED_FROM = re.compile(r"\(#(\d{1,9})\)\s*$|^Merge pull request #(\d{1,9})\b")
_CONTEXT = 10  # The measured commits before a change that are looked at with it.

_IN_PROJECT = commits.c.project_id == bindparam("project")
_FROM_POSITION = select(*commit_store.COLUMNS).where(_IN_PROJECT, commits.c.position >= bindparam("start"))
_INSERT = insert(commits)
_UPDATE = update(commits).where(_IN_PROJECT, commits.c.sha == bindparam("of"))
_AT_COMMITS = (runs.c.project_id == bindparam("project")) & IsAmong(runs.c.sha, "shas")
_ON_TRUNK = FEEDS_HISTORY & (runs.c.branch == bindparam("trunk"))
_LIVE_ON_TRUNK = _ON_TRUNK & ~runs.c.key.startswith(wire.IMPORTED_KEY)
_SIGHTINGS = (
    select(
        runs.c.sha,
        func.min(runs.c.id),
        func.min(runs.c.received),
        func.count(case((_ON_TRUNK, 1))) > 0,
        *(func.min(case((_LIVE_ON_TRUNK, time))) for time in (runs.c.started, runs.c.received)),
    )
    .where(_AT_COMMITS, runs.c.pull_number.is_(None))
    .group_by(runs.c.sha)
)
_TWO_LIVE_RUNS = select(runs.c.id).where(_AT_COMMITS, _LIVE_ON_TRUNK).limit(2)
_STREAMS = select(runs.c.stream_id).where(_AT_COMMITS, FEEDS_HISTORY).distinct()

Graph = dict[str, StoredCommit]


class Reordering(NamedTuple):
    """What a change to the graph did to the histories that were stored before it."""

    position: int  # The first that it may have affected.
    stream_ids: Sequence[int] = ()  # Those in which a commit moved, left trunk, or came back.


def record(connection: Connection, project: Project, commit: wire.Commit, measured: datetime | None) -> Reordering:
    """Add what the commit of a run that has just been stored tells. What is known already stands."""
    stored = commit_store.find_all(connection, project.id, commit.lineage)
    news = _differing(_told(stored, commit, measured), stored)
    wanted = {"project": project.id, "trunk": project.settings.trunk, "shas": [commit.sha]}
    if not news and len(connection.execute(_TWO_LIVE_RUNS, wanted).all()) == 2:
        return Reordering(stored[commit.sha].position)
    return _save(connection, project, _settled(connection, project, stored, news, commit.sha), commit.sha)


def record_trunk(
    connection: Connection, project: Project, new: Sequence[wire.Commit], tip: str, read: datetime
) -> Reordering | None:
    """Add the forge's word that trunk stood at `tip` at the time `read`. None if that changes nothing."""
    stored = commit_store.find_all(connection, project.id, {tip, *(sha for commit in new for sha in commit.lineage)})
    graph = dict(stored)
    for commit in new:
        graph |= _told(graph, commit, None)
    graph[tip] = graph[tip]._replace(tip_at=read)
    settled = _settled(connection, project, stored, _differing(graph, stored), tip)
    if not new and not settled.moved(None):
        return None  # Most readings confirm what is known, and a write would make every comparison stale.
    return _save(connection, project, settled, tip)


def reconsider(connection: Connection, project: Project) -> Reordering:
    """Order all commits afresh, after runs were excluded or deleted."""
    return _save(connection, project, _settled_from(connection, project, EVERYTHING, {}), None)


def forget_tips(connection: Connection, project_id: int) -> None:
    """Forget where the forge said that trunk stood, now that another branch is trunk."""
    connection.execute(update(commits).filter_by(project_id=project_id).values(tip_at=None))


def rebuild(connection: Connection, project: Project) -> Reordering:
    """`reconsider` for a graph that an earlier release may have stored: its runs alone know merges' other parents."""
    parents = runs.c.context["commit"]["parents"]
    merges = select(runs.c.sha, parents).where(
        runs.c.project_id == project.id, runs.c.pull_number.is_(None), parents[1].as_string().is_not(None)
    )
    told = {sha: tuple(own[1:]) for sha, own in connection.execute(merges.order_by(runs.c.id.desc()))}
    stored = commit_store.find_all(connection, project.id, told)
    news = {sha: each._replace(other_parents=told[sha]) for sha, each in stored.items() if not each.other_parents}
    return _save(connection, project, _settled_from(connection, project, EVERYTHING, news), None)


def _differing(graph: Graph, stored: Graph) -> Graph:
    return {sha: commit for sha, commit in graph.items() if stored.get(sha) != commit}


def _told(stored: Mapping[str, StoredCommit], commit: wire.Commit, measured: datetime | None) -> Graph:
    """The commit and its ancestors, as far as they agree with what is stored."""
    graph, lineage = {}, commit.lineage
    merges = (commit.merges or {}) | {commit.sha: commit.parents[1:]}
    for sha, parent in zip(lineage, [*lineage[1:], None], strict=True):
        known = stored.get(sha) or StoredCommit(sha)
        if merges.get(sha) and not known.other_parents:
            known = known._replace(other_parents=tuple(merges[sha]))
        graph[sha] = known if known.parent else known._replace(parent=parent)
        if graph[sha].parent != parent:
            break
    known, landed = graph[commit.sha], _LANDED_FROM.search(commit.title or "")
    graph[commit.sha] = known._replace(
        time=known.time or commit.time,
        first_measured=known.first_measured or measured,
        title=known.title or commit.title,
        pull_number=known.pull_number or commit.pull or (int(landed[1] or landed[2]) if landed else None),
    )
    return graph


class _Settled(NamedTuple):
    before: Graph
    after: Graph
    ancestry: Ancestry

    def moved(self, subject: str | None) -> list[str]:
        """The measured commits, other than `subject`, whose place is not the one that is stored."""
        return [
            sha
            for sha, old in self.before.items()
            if (old.position, old.dropped) != (self.after[sha].position, self.after[sha].dropped)
            and sha in self.ancestry.sightings
            and sha != subject
        ]


def _settled(connection: Connection, project: Project, stored: Graph, news: Graph, subject: str) -> _Settled:
    """The graph with `news` in it: its end where that is enough, as for a commit on top of trunk, else all of it."""
    changed = {subject: (stored | news)[subject]} | news
    near = {sha for each in changed.values() for sha in (each.sha, *each.parents)}
    touched = [each.position for each in commit_store.find_all(connection, project.id, near).values()]
    touched += [round(each.when.timestamp() * 1e6) for each in changed.values() if each.when]
    context = trunk.newest_commits(connection, project, 1, _CONTEXT, before=min(touched, default=None))
    if context:
        start = context[0]
        end = _settled_from(connection, project, start.position, news)
        roots = {end.ancestry.root[sha] for sha, each in end.after.items() if each.tip_at or end.ancestry.on_trunk(sha)}
        forks_earlier = any(end.after[root].parent for root in roots - {start.sha})
        has_dropped = any(each.dropped for each in (*end.before.values(), *end.after.values()))
        if not (forks_earlier or has_dropped or end.moved(subject)):
            return end
    return _settled_from(connection, project, EVERYTHING, news)


def _settled_from(connection: Connection, project: Project, start: int, news: Graph) -> _Settled:
    rows = connection.execute(_FROM_POSITION, {"project": project.id, "start": start})
    before = {commit.sha: commit for commit in map(StoredCommit._make, rows)}
    graph = dict(sorted((before | news).items()))
    rows = connection.execute(_SIGHTINGS, {"project": project.id, "trunk": project.settings.trunk, "shas": graph})
    ancestry = Ancestry(graph, {sha: Sighting(*told) for sha, *told in rows}, now(connection))
    outside = commit_store.find_all(connection, project.id, _parents_outside(graph))
    gone = dropped(ancestry)
    places = positions(ancestry, gone, {sha: commit.position for sha, commit in outside.items()})
    after = {sha: commit._replace(position=places[sha], dropped=sha in gone) for sha, commit in graph.items()}
    return _Settled(before, after, ancestry)


def _parents_outside(graph: Graph) -> Collection[str]:
    return {parent for each in graph.values() for parent in each.parents} - graph.keys()


def _save(connection: Connection, project: Project, settled: _Settled, subject: str | None) -> Reordering:
    before, after, _ = settled
    differing = _differing(after, before).values()
    if new := [each._asdict() | {"project_id": project.id} for each in differing if each.sha not in before]:
        connection.execute(_INSERT, new)
    if changed := [
        each._asdict() | {"project": project.id, "of": each.sha} for each in differing if each.sha in before
    ]:
        connection.execute(_UPDATE, changed)
    # A commit that gets its first run was in no history, wherever it stood.
    moved = settled.moved(None if subject in before and before[subject].first_measured else subject)
    affected = [graph[sha].position for sha in moved for graph in (before, after)]
    stream_ids = connection.scalars(_STREAMS, {"project": project.id, "shas": moved}).all() if moved else ()
    return Reordering(min([*affected, after[subject].position] if subject else affected, default=0), stream_ids)
