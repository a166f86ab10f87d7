"""What maintainers ask of the workers. The API, pages and bot all call these."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from paceline.comparison import Row
from paceline.jobs import is_git_sha
from paceline.policy import any_matches
from paceline.text import listed, plural, short_sha
from paceline.wire import SHORTEST_SHA, same_commit
from paceline_app import triggers
from paceline_app.analysis import pushes
from paceline_app.errors import (
    ConflictError,
    Difference,
    FieldProblem,
    InvalidError,
    NoRunsError,
    NotFoundError,
    StaleError,
)
from paceline_app.store import audit_log, commits, job_states, jobs, pulls, revisions, runs, streams, workers
from paceline_app.store.database import Connection, Database, now
from paceline_app.store.jobs import Job, PlannedJob
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.store.streams import StreamKey
from paceline_app.workers import leasing, planning
from paceline_app.workers.jobs_of_push import MOST_BENCHMARKS, PushJobs
from paceline_app.workers.pull_plans import needs_confirmation
from paceline_app.workers.pulls import compare_pull

_MOST_NAMED = 5


class Queued(NamedTuple):
    """The jobs that will do what was asked."""

    jobs: list[Job]
    earlier: list[Job]  # Those among them that had been asked for already.

    def __str__(self) -> str:
        """`queued 2 jobs`, or why it was fewer."""
        new = len(self.jobs) - len(self.earlier)
        text = f"queued {plural(new, 'job') if new else 'no job'}"
        if not self.earlier:
            return text
        ids = listed([str(job.id) for job in self.earlier], _MOST_NAMED)
        which = f"job {ids} is" if len(self.earlier) == 1 else f"jobs {ids} are"
        return f"{text}: {which} already under way for {'the rest' if new else 'that'}"


def measure_pull(
    database: Database,
    project: Project,
    number: int,
    pattern: str | None,
    author: str,
    testbed: str | None = None,
    seen_head: str | None = None,
) -> Queued:
    """Measure the newest push again, paired: the benchmarks that match, else those that got worse, else all."""
    with database.read() as connection:
        offered = _offered(connection, project, testbed)
        pull, head = _newest_push(connection, project, number)
        if seen_head and not same_commit(seen_head, head):
            raise _pushed_since(number, "head", seen_head, head)
        if not pull.is_active(now(connection)):
            raise ConflictError(f"pull request {number} is closed, or has had no news for two weeks")
        push, turn = PushJobs(connection, project, pull, head), secrets.token_hex(8)
        try:
            compared = compare_pull(connection, project, number)
            reported, rows = compared.measured_streams, compared.comparison.rows
        except NoRunsError:
            reported, rows = [], []
        chosen = _chosen([row for row in rows if (row.testbed, row.suite) in offered], pattern)
        planned_jobs = [] if reported else [push.first_run(stream_key, turn) for stream_key in sorted(offered)]
        for measured in reported:
            own = [row for row in chosen if (row.testbed, row.suite) == measured.stream_key]
            for start in range(0, len(own), MOST_BENCHMARKS):
                part = own[start : start + MOST_BENCHMARKS]
                planned_jobs.append(push.confirmation(measured, part, len(rows), f"{turn}-{start}"))
    if not (possible := [replace(planned, requested_by=author) for planned in planned_jobs if planned]):
        if reported and not chosen and pattern:
            raise ConflictError.at("pattern", f"no benchmark that a worker offers matches {pattern}")
        if reported and not chosen:
            raise ConflictError(f"no worker offers a benchmark that both sides of pull request {number} have")
        raise ConflictError(f"the runs of pull request {number} do not name their commits by git SHA")
    return _queue(database, project, possible)


def measure_commit(
    database: Database,
    project: Project,
    revision: str,
    author: str,
    testbed: str | None = None,
    suite: str | None = None,
) -> Queued:
    """Measure a trunk commit with one suite, or with all that workers offer. They check that it is on trunk."""
    with database.read() as connection:
        offered = _offered(connection, project, testbed, suite)
        try:
            sha = revisions.resolve(connection, project.id, revision, "commit")
        except NoRunsError:
            sha = revision.lower()
        is_of_pull = runs.last_at(connection, project.id, sha) and not commits.find(connection, project.id, sha)
    if not is_git_sha(sha) or is_of_pull:
        raise InvalidError.at("commit", f"{revision} is not the git SHA of a commit on {project.settings.trunk}")
    turn = secrets.token_hex(8)
    return _queue(database, project, [planning.trunk_job(project, at, sha, turn, author) for at in sorted(offered)])


def can_repeat(connection: Connection, project: Project, run: StoredRun) -> bool:
    """Whether `measure_commit` would measure what this run did."""
    is_of_trunk = run.pull_number is None and run.branch == project.settings.trunk and is_git_sha(run.sha)
    stream = streams.get(connection, run.stream_id)
    return is_of_trunk and (stream.testbed, stream.suite) in workers.offered_streams(
        workers.of_project(connection, project.id)
    )


class Approved(NamedTuple):
    head: str  # In full.
    is_new: bool
    freed: int  # The jobs that waited for it.


def approve(database: Database, project: Project, number: int, sha: str, author: str) -> Approved:
    """Let workers run a pull request's newest head, which `sha` must name."""
    with database.write(project.id) as connection:
        _, head = _newest_push(connection, project, number)
        if len(sha) < SHORTEST_SHA or not head.startswith(sha.lower()):
            raise _pushed_since(number, "commit", sha, head)
        if workers.is_approved(connection, project.id, head):
            return Approved(head, False, 0)
        freed = sum(job.approval_of == head for job in jobs.open_of_pull(connection, project.id, number))
        workers.approve(connection, project.id, head, author)
        subject = f"{short_sha(head)} of pull request {number} for workers"
        audit_log.record(connection, project.id, author, "approved", subject, page=f"/pull/{number}")
        triggers.pull_changed(connection, project, number)
    return Approved(head, True, freed)


def retry(database: Database, project: Project, job_id: int) -> None:
    with database.write(project.id) as connection:
        job = jobs.get(connection, project.id, job_id)
        if job.state != "failed":
            raise ConflictError(f"job {job.id} is {job.state}; only one that failed or was stopped can be tried again")
        job_states.retry(connection, job)
        leasing.job_changed(connection, project, job)


def stop(database: Database, project: Project, job_id: int, author: str) -> None:
    """End an open job. It counts as failed, so that it is not planned again."""
    with database.write(project.id) as connection:
        job = jobs.get(connection, project.id, job_id)
        if not job.is_open:
            raise ConflictError(f"job {job.id} is {job.shown_state} already")
        job_states.stop(connection, job, author)
        subject = f"the {job.task.kind} job of {short_sha(job.task.head)} on {job.testbed}/{job.task.suite}"
        page = "/workers" if job.task.pull_number is None else f"/pull/{job.task.pull_number}"  # Jobs are not kept.
        audit_log.record(connection, project.id, author, "stopped", subject, page=page)
        leasing.job_changed(connection, project, job)


def _offered(connection: Connection, project: Project, testbed: str | None, suite: str | None = None) -> set[StreamKey]:
    known = workers.offered_streams(workers.of_project(connection, project.id))
    if offered := {key for key in known if testbed in (None, key[0]) and suite in (None, key[1])}:
        return offered
    wanted = (f" of {testbed}" if testbed else "") + (f" with the suite {suite}" if suite else "")
    raise ConflictError(f"no `paceline worker`{wanted} has been running for this project")


def _pushed_since(number: int, field: str, seen: str, head: str) -> StaleError:
    message = f"the newest push of pull request {number} is {head}, not {seen}"
    error = StaleError(message, [Difference("The newest push", short_sha(seen), short_sha(head))])
    error.fields = [FieldProblem(field, message)]
    return error


def _newest_push(connection: Connection, project: Project, number: int) -> tuple[pulls.StoredPull, str]:
    pull = pulls.find(connection, project.id, number)
    head = pushes.newest_head(connection, project, number, runs.of_pull(connection, project.id, number))
    if not pull or not head:
        raise NotFoundError(f"nothing is known of pull request {number}")
    return pull, head


def _chosen(rows: Sequence[Row], pattern: str | None) -> list[Row]:
    # A pair needs both sides.
    rows = [row for row in rows if row.verdict not in ("added", "missing") or needs_confirmation(row)]
    if not pattern:
        return [row for row in rows if needs_confirmation(row) or row.verdict in ("regression", "failure")] or rows
    for wanted in (pattern, f"*{pattern[:1000]}*"):
        if matching := [row for row in rows if any_matches([wanted], row.testbed, row.suite, row.identity)]:
            return matching
    return []


def _queue(database: Database, project: Project, planned_jobs: Sequence[PlannedJob]) -> Queued:
    """Queue the jobs, except those that a person has asked for already: pressing a button twice gives one job."""
    queued = Queued([], [])
    with database.write(project.id) as connection:
        waiting = jobs.open_requested(connection, project.id)
        for planned in planned_jobs:
            job = next((job for job in waiting if _asks_the_same(job, planned)), None)
            if job:
                queued.earlier.append(job)
            else:
                job_states.enqueue(connection, project.id, planned)
                job = jobs.with_key(connection, project.id, planned.key)
                leasing.job_changed(connection, project, job)
            queued.jobs.append(job)
    return queued


def _asks_the_same(job: Job, planned: PlannedJob) -> bool:
    return (job.testbed, job.task) == (planned.testbed, planned.task)
