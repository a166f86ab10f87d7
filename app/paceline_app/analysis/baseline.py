"""Choosing the runs that stand for a comparison's base, and the trunk history behind them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from paceline_app.store import commits, revisions, run_contexts, runs, trunk
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.trunk import MeasuredCommit

HISTORY_COMMITS = 100
_NEXT_COMMITS, _NEWEST_COMMITS = 5, 20  # Of those after the base.
_LAST_COMMITS = 10
_DENSE_SHARE = 0.75  # A stream is dense if it measured this share of its last commits right after the one before.
_DEEPEST_STACK = 50


@dataclass(frozen=True)
class BaseSide:
    """What stands for the base in one stream."""

    commit: str  # The base itself.
    runs: list[StoredRun]  # Of the base or its nearest measured ancestor; empty when there is neither.
    history: list[MeasuredCommit]

    @property
    def sha(self) -> str | None:
        return self.runs[0].sha if self.runs else None

    @property
    def exact(self) -> bool:
        return self.sha == self.commit

    @property
    def is_dense(self) -> bool:
        """Whether the stream measures about every commit, as one that runs on each push does."""
        last = [each.commit for each in self.history[-_LAST_COMMITS:]]
        follows = [commit.parent == before.sha for before, commit in itertools.pairwise(last)]
        return len(follows) > 1 and sum(follows) >= _DENSE_SHARE * len(follows)


class Base:
    """One base commit, and what leads up to it in each stream."""

    def __init__(self, connection: Connection, project: Project, sha: str, ancestors: Sequence[str] = ()) -> None:
        self._connection = connection
        self._project = project
        self.sha = revisions.canonical(connection, project.id, sha)
        self._route = trunk.route(connection, project, [self.sha, *ancestors])
        if not self._route.junction and self._of_pulls:
            self._route = trunk.route(connection, project, [self.sha, *self._ancestors_through_stack()])
        approach, junction = self._route
        self._measured = trunk.measured_on(connection, project, [*approach, junction] if junction else approach)

    @property
    def is_placed(self) -> bool:
        """Whether anything tells where the base lies in relation to trunk."""
        return self._route.junction is not None

    def side(self, stream_id: int, for_pull: int | None = None) -> BaseSide:
        off_trunk = self._measured.get(stream_id, [])
        history = self._history(stream_id, off_trunk)
        ancestors = off_trunk or history
        nearest = ancestors[-1].runs if ancestors else []
        if not nearest or nearest[0].sha != self.sha:
            below = [run for run in self._of_pulls if run.stream_id == stream_id and run.pull_number != for_pull]
            nearest = [run for run in below if run.sha == below[-1].sha] or nearest
        return BaseSide(self.sha, nearest, history)

    def steps_from(self, ancestor: str) -> int | None:
        """How many commits the base is ahead of this one, if it is on the way to trunk."""
        approach, junction = self._route
        line = [commit.sha for commit in (*approach, junction) if commit]
        return line.index(ancestor) if ancestor in line else None

    def later(self, stream_id: int, branch: str, head_shas: Sequence[str], pull_number: int) -> list[MeasuredCommit]:
        """The branch after the base and before the head landed on it: from there on, a step would be the head's own."""
        approach, start = self._route
        if branch != self._project.settings.trunk and approach:
            start = commits.find(self._connection, self._project.id, self.sha)
        if start is None:
            return []
        bounds = [trunk.after(start)]
        end = commits.landing_position(self._connection, self._project.id, head_shas, pull_number)
        if end is not None:
            bounds.append(trunk.before(end))
        measured = partial(trunk.measured, self._connection, self._project, stream_id, *bounds, branch=branch)
        found = measured(first=_NEXT_COMMITS + _NEWEST_COMMITS)
        if len(found) < _NEXT_COMMITS + _NEWEST_COMMITS:
            return found
        return [*found[:_NEXT_COMMITS], *measured(last=_NEWEST_COMMITS)]

    def _history(self, stream_id: int, off_trunk: Sequence[MeasuredCommit]) -> list[MeasuredCommit]:
        junction, settings = self._route.junction, self._project.settings
        history = []
        if junction:
            history = trunk.measured(
                self._connection, self._project, stream_id, trunk.up_to(junction), last=HISTORY_COMMITS
            )
        on_trunk = {each.commit.sha for each in history}
        for commit, its_runs in off_trunk:
            tracked = [run for run in its_runs if settings.tracks(run.branch)]
            if tracked and commit.sha not in on_trunk:
                history.append(MeasuredCommit(commit, tracked))
        return history[-HISTORY_COMMITS:]

    @cached_property
    def _of_pulls(self) -> list[StoredRun]:
        """The runs of the pull request whose head is this base, as in a stack."""
        return self._pull_runs(self.sha) if self._route.approach else []

    def _pull_runs(self, sha: str) -> list[StoredRun]:
        # A token that may only speak for its pull request must not set another's baseline.
        found = runs.at_pull_head(self._connection, self._project.id, sha)
        return [run for run in found if run.trusted and run.purpose == "regular"]

    def _ancestors_through_stack(self) -> list[str]:
        ancestors: list[str] = []
        below = self._of_pulls
        while below and len(ancestors) < _DEEPEST_STACK:
            base = below[-1].pull_base
            if not base or base in ancestors:
                break
            ancestors += [base, *run_contexts.get(self._connection, below[-1].id).base_ancestors]
            below = self._pull_runs(base)
        return ancestors


def awaited_shards(head: Sequence[StoredRun]) -> tuple[int, int]:
    """How many shards of the newest sharded upload have yet to report, and how many it has."""
    sharded = [run for run in head if run.shard_count and run.purpose == "regular"]
    if not sharded:
        return 0, 0
    count = sharded[-1].shard_count or 0
    return count - len({run.shard_index for run in sharded if run.shard_count == count}), count
