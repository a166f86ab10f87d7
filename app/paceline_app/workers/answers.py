"""Taking a worker's answer. A worker runs other people's code, so it can say nothing beyond what its job asked."""

import secrets

from paceline.jobs import PAIRED_KINDS, PURPOSES, Failure
from paceline.text import last_line
from paceline.wire import Commit, Pull, Result, Run
from paceline_app import ingest
from paceline_app.errors import InvalidError
from paceline_app.ingest import IngestedRun
from paceline_app.service import Service
from paceline_app.store import job_states, jobs, runs
from paceline_app.store.database import Connection, Database
from paceline_app.store.job_states import AttemptEnd
from paceline_app.store.jobs import Job
from paceline_app.store.projects import Project
from paceline_app.workers import leasing


def take_run(service: Service, project: Project, job_id: int, secret: str, run: Run) -> IngestedRun:
    """Store the run and end the job in one transaction, so that one attempt alone can ever count."""
    with service.database.write(project.id) as connection:
        job = jobs.get(connection, project.id, job_id)
        if job.run_id is not None and leasing.holds(job, secret):
            return IngestedRun(job.run_id, is_new=False)  # Our first reply was lost.
        job = leasing.held(connection, project, job_id, secret)
        _check(job, run)
        stored = ingest.store_in(
            connection,
            project,
            _filed(connection, project, job, run),
            trusted=job.approval_of is None,
            max_series=service.settings.max_series,
        )
        job_states.finish(connection, job, stored.run_id)
        leasing.job_changed(connection, project, job)
    return stored


def take_failure(database: Database, project: Project, job_id: int, secret: str, failure: Failure) -> None:
    with database.write(project.id) as connection:
        job = leasing.held(connection, project, job_id, secret)
        if failure.broken and failure.broken not in (job.task.head, job.task.base):
            raise InvalidError.at("broken", f"job {job.id} is not about {failure.broken}")
        problem, final = failure.problem.replace("\x00", ""), failure.final or bool(failure.broken)
        leasing.end_attempt(connection, project, job, AttemptEnd(problem, final, failure.broken, is_reported=True))


def _check(job: Job, run: Run) -> None:
    task = job.task
    is_paired = task.kind in PAIRED_KINDS
    agreements = {
        "commit.sha": (run.commit.sha.startswith(task.head), task.head),
        "paired_with": (
            bool(run.paired_with and run.paired_with.startswith(task.base or "")) if is_paired else not run.paired_with,
            task.base or ("a merge base" if is_paired else "no baseline"),
        ),
        "testbed.name": (run.testbed.name == job.testbed, job.testbed),
        "suite": (run.suite == task.suite, task.suite),
        "purpose": (run.purpose == PURPOSES[task.kind], PURPOSES[task.kind]),
    }
    for field, (agrees, asked) in agreements.items():
        if not agrees:
            raise InvalidError.at(field, f"job {job.id} asked for {asked}")
    named = {each.identity.benchmark for each in task.benchmarks}
    for index, result in enumerate(run.results):
        if named and result.identity.benchmark not in named:
            raise InvalidError.at(f"results[{index}]", f"job {job.id} did not ask for {result.identity}")
        if bool(result.baseline) != is_paired:
            raise InvalidError.at(f"results[{index}].baseline", f"job {job.id} is {'' if is_paired else 'not '}paired")


def _filed(connection: Connection, project: Project, job: Job, run: Run) -> Run:
    """The worker's commit, facts and results. The job alone decides where they go."""
    task = job.task
    commit = run.commit
    if task.kind in PAIRED_KINDS and commit.sha != task.head:
        commit = Commit(sha=task.head, time=commit.time, title=commit.title)  # As abbreviated as the uploads had it.
    branch, pull = task.branch, None
    if task.kind in ("confirm", "pull"):
        assert task.pull_number is not None
        earlier = runs.last_at(connection, project.id, task.head, task.pull_number)
        branch = earlier.branch if earlier else f"pull/{task.pull_number}"
        pull = Pull(
            number=task.pull_number, base=task.base or run.paired_with or "", head=job.pull_head, target=task.branch
        )
    return Run(
        key=f"job-{job.id}-{secrets.token_hex(8)}",
        commit=commit,
        branch=branch,
        pull=pull,
        testbed=run.testbed,
        suite=task.suite,
        purpose=run.purpose,
        partial=bool(task.benchmarks),
        started=job.leased,
        paired_with=task.base or run.paired_with,
        results=_confirming(run.results) if task.kind == "confirm" else run.results,
    )


def _confirming(results: list[Result]) -> list[Result]:
    """The results that ran at the base too. A failure there is the worker's, and must not wipe out a regression."""
    if usable := [result for result in results if result.baseline and result.baseline.samples]:
        return usable
    cause = last_line(results[0].baseline.error if results[0].baseline else None)
    raise InvalidError.at("results", f"every benchmark fails at the base on this worker: {cause}")
