"""The jobs that can be asked of workers for one push to a pull request, and which of its commits they may run."""

from collections.abc import Sequence
from typing import NamedTuple

from paceline.comparison import Row
from paceline.jobs import BenchmarkName, Task, is_git_sha
from paceline_app.store import pulls, run_contexts
from paceline_app.store.database import Connection
from paceline_app.store.jobs import PlannedJob
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import StreamKey

MOST_BENCHMARKS = 100  # In one confirmation. The rest follow in the next.
_FULL_SHA = 40


class StreamRuns(NamedTuple):
    """What one stream has of the push that is being judged."""

    stream_key: StreamKey
    runs: Sequence[StoredRun]  # Against one base, unless they were measured in turn.
    newest: StoredRun
    lacks_baseline: bool  # It has unpaired results, and the base itself has none.
    has_stand_in: bool  # An older commit's results serve meanwhile.


class PushJobs:
    """The newest head of a pull request, and the jobs that can be planned for it."""

    def __init__(self, connection: Connection, project: Project, pull: pulls.StoredPull, head: str) -> None:
        self._connection, self._project, self._pull, self.head = connection, project, pull, head

    def confirmation(self, measured: StreamRuns, rows: Sequence[Row], all_rows: int, turn: str) -> PlannedJob | None:
        run = measured.newest
        if not (is_git_sha(run.sha) and is_git_sha(run.pull_base) and run.pull_base):
            return None
        is_trusted = any(each.trusted and each.sha == run.sha and each.purpose == "regular" for each in measured.runs)
        is_vouched = is_trusted and not self._pull.from_fork
        if not is_vouched and not (is_git_sha(self.head) and len(self.head) >= _FULL_SHA):
            return None  # A short SHA could come to mean another commit after it was approved.
        identities = list(dict.fromkeys(row.identity for row in rows))[:MOST_BENCHMARKS]
        task = Task(
            kind="confirm",
            suite=measured.stream_key[1],
            head=run.sha,
            base=run.pull_base,
            branch=self._target(run),
            vouched=[run.sha, run.pull_base] if is_vouched else [self.head],
            pull_number=self._pull.number,
            benchmarks=[BenchmarkName.of(identity) for identity in identities],
            other_rows=max(0, all_rows - len(identities)),
        )
        return self._planned(measured.stream_key, task, subject_of(measured), turn, None if is_vouched else self.head)

    def baseline(self, measured: StreamRuns) -> PlannedJob | None:
        base, branch = measured.newest.pull_base, self._target(measured.newest)
        if not (base and is_git_sha(base) and self._project.settings.tracks(branch)):
            return None
        # Nothing is vouched for: the run joins the branch's history, so the worker must find the commit on it.
        task = Task(
            kind="baseline", suite=measured.stream_key[1], head=base, branch=branch, pull_number=self._pull.number
        )
        return self._planned(measured.stream_key, task, base, "", None)

    def first_run(self, stream_key: StreamKey, turn: str = "") -> PlannedJob | None:
        """The job for a head without runs. Only for the head that the forge names, since it also says whose that is."""
        if self.head != self._pull.forge_head or not is_git_sha(self.head):
            return None
        branch, number = self._usable(self._pull.forge_target, trusted=True), self._pull.number
        task = Task(
            kind="pull", suite=stream_key[1], head=self.head, branch=branch, vouched=[self.head], pull_number=number
        )
        return self._planned(stream_key, task, self.head, turn, self.head if self._pull.from_fork else None)

    def _planned(
        self, stream_key: StreamKey, task: Task, subject: str, turn: str, approval_of: str | None
    ) -> PlannedJob:
        key = repr((task.kind, self._pull.number, subject, *stream_key, turn))
        return PlannedJob(
            key=key, testbed=stream_key[0], task=task, subject=subject, pull_head=self.head, approval_of=approval_of
        )

    def _target(self, run: StoredRun) -> str:
        return self._usable(run_contexts.get(self._connection, run.id).pull_target, run.trusted)

    def _usable(self, target: str | None, trusted: bool) -> str:
        # Whoever may only speak for a pull request must not choose which branch's commits count as safe.
        is_usable = target and (self._project.settings.tracks(target) or (trusted and not self._pull.from_fork))
        return target if target and is_usable else self._project.settings.trunk


def subject_of(measured: StreamRuns) -> str:
    return f"{measured.newest.pull_base}..{measured.newest.sha}"
