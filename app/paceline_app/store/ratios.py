"""Ratios: what a series measured at a trunk commit, in turn with its first parent or the last measured commit."""

import functools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from paceline.wire import same_commit
from paceline_app.store import commits as commit_store
from paceline_app.store import runs as run_store
from paceline_app.store import trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import paired_commits, ratios, runs
from paceline_app.store.sql import IsAmong

_LONGEST_RANGE = 500


class Ratio(NamedTuple):
    slot: int
    sha: str
    run_id: int  # The newest of the runs whose pairs are pooled.
    base: float
    head: float
    low: float | None  # The 95% interval of `change`.
    high: float | None
    pairs: int
    has_failures: bool
    proof: str | None  # Why it is a step, if it is one.

    @property
    def change(self) -> float | None:
        change = self.head / self.base - 1 if self.base else math.nan
        return change if math.isfinite(change) else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)


class PairedCommit(NamedTuple):
    commit: StoredCommit
    runs: list[StoredRun]  # Of one stream, in the order in which they started.
    previous: str  # What they were measured in turn with.


# A bisection's runs are chosen by their own outcomes, and workers/bisecting.py allows for that in judging them.
_PAIRED_RUNS = run_store.USABLE.where(
    runs.c.stream_id == bindparam("stream"),
    runs.c.branch == bindparam("trunk"),
    runs.c.paired_with.is_not(None),
    runs.c.pull_number.is_(None),
    runs.c.purpose != "bisect",
    runs.c.trusted,
)
_OF_STREAM = select(*(ratios.c[name] for name in Ratio._fields)).where(ratios.c.stream_id == bindparam("stream"))
_PROVEN = _OF_STREAM.where(ratios.c.proof.is_not(None))
_IN_SLOTS = _OF_STREAM.where(IsAmong(ratios.c.slot, "slots"))


def paired_on_trunk(connection: Connection, project: Project, stream_id: int) -> list[PairedCommit]:
    """The commits that trusted runs on trunk measured in turn, oldest first.

    The other side is the first parent, or else an ancestor with nothing measured in between. So no step counts twice,
    and none that the points have placed is widened into a range.
    """
    wanted = {"project": project.id, "stream": stream_id, "trunk": project.settings.trunk}
    found = run_store.read_in_order(connection, _PAIRED_RUNS, **wanted)
    graph = commit_store.find_all(connection, project.id, {run.sha for run in found})
    by_commit = defaultdict(list)
    for run in found:
        if graph[run.sha].parent and not graph[run.sha].dropped:
            by_commit[graph[run.sha]].append(run)
    points = functools.cache(lambda: {each.commit.sha for each in trunk.measured(connection, project, stream_id)})
    paired: dict[str, PairedCommit] = {}
    for commit in sorted(by_commit, key=lambda commit: (commit.position, commit.sha)):
        for previous in _ancestors(connection, project, commit):
            if own := [run for run in by_commit[commit] if same_commit(run.paired_with or "", previous)]:
                paired[commit.sha] = PairedCommit(commit, own, previous)
            if own or previous in paired or previous in points():
                break
    return list(paired.values())


def _ancestors(connection: Connection, project: Project, commit: StoredCommit) -> Iterator[str]:
    """Nearest first. Most runs are paired with the parent, which costs no query."""
    yield commit.parent or ""
    line = commit_store.first_parents(connection, project.id, commit.parent or "", _LONGEST_RANGE)
    yield from (each.parent for each in line if each.parent)


def bases(connection: Connection, stream_id: int) -> dict[str, int]:
    """By commit, the hash of what its stored ratios were judged from."""
    query = select(paired_commits.c.sha, paired_commits.c.basis).filter_by(stream_id=stream_id)
    return {row.sha: row.basis for row in connection.execute(query)}


def proven(connection: Connection, stream_id: int) -> list[Ratio]:
    return [Ratio(*row) for row in connection.execute(_PROVEN, {"stream": stream_id})]


def in_slots(connection: Connection, stream_id: int, slots: Collection[int]) -> list[Ratio]:
    return [Ratio(*row) for row in connection.execute(_IN_SLOTS, {"stream": stream_id, "slots": slots})]


def at_commits(connection: Connection, stream_id: int, slot: int, shas: Collection[str]) -> list[Ratio]:
    query = _OF_STREAM.where(ratios.c.slot == slot, IsAmong(ratios.c.sha, "shas"))
    return [Ratio(*row) for row in connection.execute(query, {"stream": stream_id, "shas": shas})]


def replace(
    connection: Connection, stream_id: int, shas: Collection[str], judged_from: Mapping[str, int], new: Sequence[Ratio]
) -> None:
    """Forget these commits, and store the `new` ratios of those among them that `judged_from` gives a basis."""
    for table in (ratios, paired_commits):
        own = delete(table).where(table.c.stream_id == stream_id, IsAmong(table.c.sha, "shas"))
        connection.execute(own, {"shas": shas})
    if rows := [{"stream_id": stream_id, "sha": sha, "basis": judged_from[sha]} for sha in shas if sha in judged_from]:
        connection.execute(insert(paired_commits), rows)
    if new:
        connection.execute(insert(ratios), [ratio._asdict() | {"stream_id": stream_id} for ratio in new])
