"""Which jobs a pull request needs, and what its comparison waits for meanwhile.

Both follow from the comparison and the jobs so far, whether or not anything has been queued yet. So a comparison is
pending from the moment that its run is stored.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from paceline.comparison import Comparison, Row
from paceline_app.store import jobs, pulls, workers
from paceline_app.store.database import Connection
from paceline_app.store.jobs import Job, PlannedJob
from paceline_app.store.projects import Project
from paceline_app.store.streams import StreamKey
from paceline_app.workers.jobs_of_push import PushJobs, StreamRuns, subject_of


@dataclass
class JobPlan:
    planned_jobs: list[PlannedJob] = field(default_factory=list)  # Every job that should be open now.
    jobs: list[Job] = field(default_factory=list)  # The pull request's jobs when this was worked out.
    unapproved: str | None = None  # The commit that workers may not run yet.
    rows_in_hand: set[int] = field(default_factory=set)  # By `id`, the rows that a live worker will measure again.
    awaiting: list[str] = field(default_factory=list)  # With the next two, for the comparison.
    optional: list[str] = field(default_factory=list)  # Waits for jobs that only lift a doubt.
    notes: list[str] = field(default_factory=list)

    @property
    def unqueued(self) -> list[PlannedJob]:
        """The planned jobs that the queue does not hold as they stand."""
        known = {job.key: job for job in self.jobs}
        return [planned for planned in self.planned_jobs if not _stands(planned, known.get(planned.key))]


def _stands(planned: PlannedJob, job: Job | None) -> bool:
    if not job or job.state == "cancelled":
        return False
    return job.state != "queued" or (job.task, job.approval_of) == (planned.task, planned.approval_of)


def needs_confirmation(row: Row) -> bool:
    """Whether measuring in turn would settle the row: it looks worse, or its change could not be seen."""
    is_unseen = row.doubt not in (None, "error") or row.required
    if row.counts_as == "suspect" or row.doubt == "unsettled":
        return True
    return not row.paired and not row.excused and (_looks_worse(row) or is_unseen)


def _looks_worse(row: Row) -> bool:
    return row.counts_as in ("suspect", "regression")


def has_time_left(connection: Connection, project: Project) -> bool:
    return jobs.seconds_today(connection, project.id) < project.settings.workers.daily_minutes * 60


def plan_for(
    connection: Connection,
    project: Project,
    pull: pulls.StoredPull,
    comparison: Comparison,
    streams: Sequence[StreamRuns],
    absent: Collection[StreamKey],
) -> JobPlan:
    """What workers are to measure for a pull request's newest head, whose comparison this is."""
    known = workers.of_project(connection, project.id)
    if not known:
        return JobPlan()
    existing = jobs.of_pull(connection, project.id, pull.number)
    planner = _Planner(connection, project, PushJobs(connection, project, pull, comparison.head), existing, known)
    offered = workers.offered_streams(known)
    for measured in streams:
        if measured.stream_key in offered:
            rows = [row for row in comparison.rows if (row.testbed, row.suite) == measured.stream_key]
            baseline = planner.baseline(measured)
            rest = [row for row in rows if not (baseline and row.doubt == "no baseline")]
            planner.confirm(measured, rest, sum(comparison.counts.values()))
            if baseline:
                planner.fill(baseline, measured)
    for stream_key in sorted(offered - {measured.stream_key for measured in streams}):
        planner.measure_first(stream_key, is_usual=stream_key in absent)
    return planner.plan


class _Planner:
    def __init__(
        self,
        connection: Connection,
        project: Project,
        push: PushJobs,
        jobs: list[Job],
        known: list[workers.StoredWorker],
    ) -> None:
        self._connection, self._project, self._push = connection, project, push
        self._settings = project.settings.workers
        self._live = workers.offered_streams(known, live=True)
        self.plan = JobPlan(jobs=jobs)

    def confirm(self, measured: StreamRuns, rows: Sequence[Row], all_rows: int) -> None:
        where = "/".join(measured.stream_key)
        jobs = self._jobs("confirm", measured.stream_key, subject_of(measured))
        requested = [job for job in jobs if job.requested_by and job.is_open]
        for job in requested:
            if self._want(job, f"a worker's confirmation on {where}"):
                named = {each.identity for each in job.task.benchmarks}
                self.plan.rows_in_hand |= {id(row) for row in rows if _looks_worse(row) and row.identity in named}
        ended = [job for job in jobs if job.state in ("done", "failed")]
        if ended and ended[-1].state == "failed":
            if any(map(needs_confirmation, rows)) and not requested:
                self.plan.notes.append(f"On {where}, job {ended[-1].id} {_why_unconfirmed(ended[-1])}")
            return
        tries = Counter(each.identity for job in ended for each in job.task.benchmarks)
        asked = {each.identity for job in requested for each in job.task.benchmarks}
        unconfirmed = [row for row in rows if needs_confirmation(row) and row.identity not in asked]
        unconfirmed = [row for row in unconfirmed if tries[row.identity] < self._settings.confirmations]
        unconfirmed.sort(key=lambda row: (not _looks_worse(row), tries[row.identity], -abs(row.change or 0)))
        turn = str(sum(not job.requested_by for job in ended))
        planned = self._push.confirmation(measured, unconfirmed, all_rows, turn) if unconfirmed else None
        worse = list(filter(_looks_worse, unconfirmed))
        if planned and self._want(planned, f"a worker's confirmation on {where}", is_optional=not worse):
            self.plan.rows_in_hand |= set(map(id, worse))

    def baseline(self, measured: StreamRuns) -> PlannedJob | None:
        """The job that would measure the stream's base, if one is needed and has not been tried."""
        planned = self._push.baseline(measured) if measured.lacks_baseline and self._settings.baselines else None
        return planned if planned and not self._has_ended(planned) else None

    def fill(self, baseline: PlannedJob, measured: StreamRuns) -> None:
        # Against a stand-in, whatever moved is a suspect, and the wait is for its confirmation.
        where = "/".join(measured.stream_key)
        self._want(baseline, None if measured.has_stand_in else f"a worker's baseline on {where}")

    def measure_first(self, stream_key: StreamKey, is_usual: bool) -> None:
        is_wanted = self._settings.measure_pulls or is_usual
        planned_jobs: list[PlannedJob] = [job for job in self._jobs("pull", stream_key, self._push.head) if job.is_open]
        if not planned_jobs and is_wanted and (planned := self._push.first_run(stream_key)):
            planned_jobs = [] if self._has_ended(planned) else [planned]
        for planned in planned_jobs:
            if (is_asked := bool(planned.requested_by or self._settings.measure_pulls)) or is_usual:
                self._want(planned, f"a worker's run of {'/'.join(stream_key)}", is_optional=not is_asked)

    def _jobs(self, kind: str, stream_key: StreamKey, subject: str) -> list[Job]:
        return [
            job for job in self.plan.jobs if (job.task.kind, job.stream_key, job.subject) == (kind, stream_key, subject)
        ]

    def _has_ended(self, planned: PlannedJob) -> bool:
        return any(job.key == planned.key and job.state in ("done", "failed") for job in self.plan.jobs)

    def _want(self, planned: PlannedJob, awaited: str | None, *, is_optional: bool = False) -> bool:
        """Add a job to the plan, and return whether a live worker will see to it."""
        self.plan.planned_jobs.append(planned)
        if planned.approval_of and not workers.is_approved(self._connection, self._project.id, planned.approval_of):
            self.plan.unapproved = planned.approval_of
            return False
        if not awaited or planned.stream_key not in self._live:
            return False
        is_running = any(job.key == planned.key and job.state == "running" for job in self.plan.jobs)
        if not is_running and not has_time_left(self._connection, self._project):
            self.plan.notes.append("The workers' time for today is spent, so nothing is being measured again.")
            return False
        (self.plan.optional if is_optional else self.plan.awaiting).append(awaited)
        return True


def _why_unconfirmed(job: Job) -> str:
    if job.stopped_by:
        return f"was stopped by {job.stopped_by}, so it confirmed nothing."
    return "could not confirm: " + (job.problem or "").partition("\n")[0][:200].rstrip(".") + "."
