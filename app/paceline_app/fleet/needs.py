"""What a pull request needs measured, and what its comparison waits for meanwhile.

Both follow from the comparison and the jobs so far, whether or not anything has been queued yet. So a comparison is
pending from the moment that its run is stored.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlalchemy import Connection

from paceline.comparison import Comparison, Row
from paceline.jobs import BenchmarkName, Task, is_git_sha
from paceline_app.store import pulls, runs, worker_jobs, workers
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.schema import worker_jobs as jobs_table
from paceline_app.store.worker_jobs import Job, Order
from paceline_app.store.workers import Place

MOST_BENCHMARKS = 100  # In one confirmation. The rest follow in the next.
_FULL_SHA = 40


class Measured(NamedTuple):
    """What one stream has of the push that is being judged."""

    place: Place
    runs: Sequence[StoredRun]  # Against one base.
    newest: StoredRun
    lacks_baseline: bool  # It has unpaired results, and the base itself has none.
    has_stand_in: bool  # An older commit's results serve meanwhile.


@dataclass
class Needs:
    orders: list[Order] = field(default_factory=list)  # Every job that should be open now.
    jobs: list[Job] = field(default_factory=list)  # The pull request's jobs when this was worked out.
    unapproved: str | None = None  # The commit that workers may not run yet.

    @property
    def unplaced(self) -> list[Order]:
        """The orders that the queue does not hold as they stand."""
        known = {job.key: job for job in self.jobs}
        return [order for order in self.orders if not _stands(order, known.get(order.key))]


def _stands(order: Order, job: Job | None) -> bool:
    if not job or job.state == "cancelled":
        return False
    return job.state != "queued" or (job.task, job.approval_of) == (order.task, order.approval_of)


def is_doubtful(row: Row) -> bool:
    return not row.excused and (row.verdict == "suspect" or (row.verdict == "regression" and not row.paired))


def has_time_left(connection: Connection, project: Project) -> bool:
    return worker_jobs.seconds_today(connection, project.id) < project.settings.workers.daily_minutes * 60


class Push:
    """The newest head of a pull request, and the orders that can be made for it."""

    def __init__(self, connection: Connection, project: Project, pull: pulls.Pull, head: str) -> None:
        self._connection, self._project, self._pull, self.head = connection, project, pull, head

    def confirmation(self, measured: Measured, rows: Sequence[Row], all_rows: int, turn: str) -> Order | None:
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
            suite=measured.place[1],
            head=run.sha,
            base=run.pull_base,
            branch=self._target(run),
            vouched=[run.sha, run.pull_base] if is_vouched else [self.head],
            pull_number=self._pull.number,
            benchmarks=[BenchmarkName.of(identity) for identity in identities],
            other_rows=max(0, all_rows - len(identities)),
        )
        return self._order(measured.place, task, subject_of(measured), turn, None if is_vouched else self.head)

    def baseline(self, measured: Measured) -> Order | None:
        base, branch = measured.newest.pull_base, self._target(measured.newest)
        if not (base and is_git_sha(base) and self._project.settings.tracks(branch)):
            return None
        # Nothing is vouched for: the run joins the branch's history, so the worker must find the commit on it.
        task = Task(kind="baseline", suite=measured.place[1], head=base, branch=branch, pull_number=self._pull.number)
        return self._order(measured.place, task, base, "", None)

    def first_run(self, place: Place, turn: str = "") -> Order | None:
        """Only for the head that the forge names, since the forge also says whose it is."""
        if self.head != self._pull.forge_head or not is_git_sha(self.head):
            return None
        branch, number = self._usable(self._pull.forge_target, trusted=True), self._pull.number
        task = Task(kind="pull", suite=place[1], head=self.head, branch=branch, vouched=[self.head], pull_number=number)
        return self._order(place, task, self.head, turn, self.head if self._pull.from_fork else None)

    def _order(self, place: Place, task: Task, subject: str, turn: str, approval_of: str | None) -> Order:
        key = repr((task.kind, self._pull.number, subject, *place, turn))
        return Order(
            key=key, testbed=place[0], task=task, subject=subject, pull_head=self.head, approval_of=approval_of
        )

    def _target(self, run: StoredRun) -> str:
        target: str | None = runs.contexts(self._connection, [run.id])[run.id]["pull"].get("target")
        return self._usable(target, run.trusted)

    def _usable(self, target: str | None, trusted: bool) -> str:
        # Whoever may only speak for a pull request must not choose which branch's commits count as safe.
        is_usable = target and (self._project.settings.tracks(target) or (trusted and not self._pull.from_fork))
        return target if target and is_usable else self._project.settings.trunk


def subject_of(measured: Measured) -> str:
    return f"{measured.newest.pull_base}..{measured.newest.sha}"


def with_needs(
    connection: Connection, project: Project, pull: pulls.Pull, comparison: Comparison, streams: Sequence[Measured]
) -> tuple[Comparison, Needs]:
    """The comparison of a pull request's newest head as it stands while workers measure, and what they are to do."""
    if not (known := workers.of_project(connection, project.id)):
        return comparison, Needs()
    jobs = worker_jobs.where(connection, project.id, jobs_table.c.pull_number == pull.number)
    survey = _Survey(connection, project, Push(connection, project, pull, comparison.head), jobs, known)
    offered = workers.places(known)
    for measured in streams:
        if measured.place in offered:
            rows = [row for row in comparison.rows if (row.testbed, row.suite) == measured.place]
            survey.confirm(measured, rows, len(comparison.rows))
            survey.fill_baseline(measured)
    for place in sorted(offered - {measured.place for measured in streams}):
        survey.measure_first(place)
    held = Comparison.of(
        comparison.base,
        comparison.head,
        [_as_suspect(row) if id(row) in survey.held else row for row in comparison.rows],
        baselines=comparison.baselines,
        awaiting=[*comparison.awaiting, *dict.fromkeys(survey.awaiting)],
        notes=[*comparison.notes, *dict.fromkeys(survey.notes)],
    )
    return held, survey.needs


def _as_suspect(row: Row) -> Row:
    return replace(row, verdict="suspect", reason=f"{row.reason}; a worker is measuring it again")


class _Survey:
    def __init__(
        self, connection: Connection, project: Project, push: Push, jobs: list[Job], known: list[workers.Worker]
    ) -> None:
        self._connection, self._project, self._push = connection, project, push
        self._settings = project.settings.workers
        self._live = workers.places(known, live=True)
        self.needs = Needs(jobs=jobs)
        self.held: set[int] = set()  # Rows, by `id`.
        self.awaiting: list[str] = []
        self.notes: list[str] = []

    def confirm(self, measured: Measured, rows: Sequence[Row], all_rows: int) -> None:
        where = "/".join(measured.place)
        jobs = self._jobs("confirm", measured.place, subject_of(measured))
        requested = [job for job in jobs if job.requested_by and job.is_open]
        for job in requested:
            if self._want(job, f"a worker's confirmation on {where}"):
                named = {each.identity for each in job.task.benchmarks}
                blamed = (row for row in rows if row.verdict in ("suspect", "regression") and not row.excused)
                self.held |= {id(row) for row in blamed if row.identity in named}
        ended = [job for job in jobs if job.state in ("done", "failed")]
        if ended and ended[-1].state == "failed":
            if any(map(is_doubtful, rows)) and not requested:
                self.notes.append(f"On {where}, job {ended[-1].id} could not confirm: {_gist(ended[-1].problem)}")
            return
        tries = Counter(each.identity for job in ended for each in job.task.benchmarks)
        asked = {each.identity for job in requested for each in job.task.benchmarks}
        owed = [row for row in rows if is_doubtful(row) and row.identity not in asked]
        owed = [row for row in owed if tries[row.identity] < self._settings.confirmations]
        owed.sort(key=lambda row: (tries[row.identity], -abs(row.change or 0)))
        turn = str(sum(not job.requested_by for job in ended))
        order = self._push.confirmation(measured, owed, all_rows, turn) if owed else None
        if order and self._want(order, f"a worker's confirmation on {where}"):
            self.held |= set(map(id, owed))

    def fill_baseline(self, measured: Measured) -> None:
        order = self._push.baseline(measured) if measured.lacks_baseline and self._settings.baselines else None
        if order and not self._has_ended(order):
            # Against a stand-in, whatever moved is a suspect, and the wait is for its confirmation.
            self._want(order, None if measured.has_stand_in else f"a worker's baseline on {'/'.join(measured.place)}")

    def measure_first(self, place: Place) -> None:
        orders: list[Order] = [job for job in self._jobs("pull", place, self._push.head) if job.is_open]
        if not orders and self._settings.measure_pulls and (order := self._push.first_run(place)):
            orders = [] if self._has_ended(order) else [order]
        for order in orders:
            if order.requested_by or self._settings.measure_pulls:
                self._want(order, f"a worker's run of {'/'.join(place)}")

    def _jobs(self, kind: str, place: Place, subject: str) -> list[Job]:
        return [job for job in self.needs.jobs if (job.task.kind, job.place, job.subject) == (kind, place, subject)]

    def _has_ended(self, order: Order) -> bool:
        return any(job.key == order.key and job.state in ("done", "failed") for job in self.needs.jobs)

    def _want(self, order: Order, awaited: str | None) -> bool:
        """Returns whether a live worker will see to it."""
        self.needs.orders.append(order)
        if order.approval_of and not workers.is_approved(self._connection, self._project.id, order.approval_of):
            self.needs.unapproved = order.approval_of
            return False
        if not awaited or order.place not in self._live:
            return False
        is_running = any(job.key == order.key and job.state == "running" for job in self.needs.jobs)
        if not is_running and not has_time_left(self._connection, self._project):
            self.notes.append("The workers' time for today is spent, so nothing is being measured again.")
            return False
        self.awaiting.append(awaited)
        return True


def _gist(problem: str | None) -> str:
    return (problem or "").partition("\n")[0][:200].rstrip(".") + "."
