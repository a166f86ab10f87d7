"""Keeping the workers' queue in step with what pull requests and trunk need."""

from collections.abc import Iterator

from paceline.jobs import Task, is_git_sha
from paceline_app import triggers
from paceline_app.analysis import judged
from paceline_app.errors import NoRunsError
from paceline_app.store import (
    changes,
    commits,
    forges,
    job_states,
    jobs,
    judgements,
    projects,
    ratios,
    streams,
    trunk,
    workers,
)
from paceline_app.store.changes import Bisection
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection, Database
from paceline_app.store.jobs import PlannedJob
from paceline_app.store.projects import Project
from paceline_app.store.streams import StreamKey
from paceline_app.workers import bisecting
from paceline_app.workers.pull_plans import JobPlan
from paceline_app.workers.pulls import compare_pull, plan_without_runs, waits_until

_MOST_NEW_COMMITS = 20  # After a long pause, the older ones are left to bisection.


def plan_pull(database: Database, project: Project, number: int) -> None:
    """Judge the pull request and store that, queue what it needs, and cancel what it no longer does."""
    with database.read() as connection:
        project = projects.get(connection, project.id)
        version = judged.versions_of(connection, project, [number])[number]
        stamp = judgements.stamps(connection, project.id, [number]).get(number)
        try:
            compared = compare_pull(connection, project, number)
            plan = compared.plan
        except NoRunsError:
            compared, plan = None, plan_without_runs(connection, project, number)
        # Only the jobs of the same moment as the comparison: a later push may have its own by now.
        open_jobs = jobs.open_of_pull(connection, project.id, number)
    wanted = {planned.key for planned in plan.planned_jobs}
    if stale := [job.id for job in open_jobs if job.key not in wanted]:
        with database.write(project.id) as connection:
            job_states.cancel(connection, stale, "The pull request has moved on, or needs this no more.")
    queue_planned(database, project, plan)
    if not stamp or stamp.version != version:
        judgement = judged.to_store(version, compared.judged if compared else None)
        with database.write(project.id) as connection:
            if judged.store(connection, project.id, number, judgement):
                triggers.comparison_changed(connection, project, number)
    if compared and compared.comparison.optional:
        with database.write(project.id) as connection:
            triggers.wait_ends(connection, project, number, waits_until(compared.push))


def queue_planned(database: Database, project: Project, plan: JobPlan) -> None:
    if unqueued := plan.unqueued:
        with database.write(project.id) as connection:
            for planned in unqueued:
                job_states.enqueue(connection, project.id, planned)


def plan_trunk(database: Database, project: Project) -> None:
    """Queue the next measurement of each bisection, store the conclusions of those that ended, and follow trunk."""
    with database.read() as connection:
        if not (offered := workers.offered_streams(workers.of_project(connection, project.id))):
            return
        project = projects.get(connection, project.id)
        open_jobs = jobs.open_of_trunk(connection, project.id)
        planned_jobs, conclusions = bisecting.advance(connection, project, offered)
        if project.settings.workers.measure_trunk:
            planned_jobs += _new_commits(connection, project, offered)
        if project.settings.workers.measure_trunk_in_turn:
            planned_jobs += _new_pairs(connection, project, offered)
    wanted = {planned.key for planned in planned_jobs}
    stale = [
        job.id for job in open_jobs if job.key not in wanted and not (job.requested_by and job.task.kind == "trunk")
    ]
    unqueued = JobPlan(planned_jobs, open_jobs).unqueued
    if not (stale or unqueued or conclusions):
        return
    with database.write(project.id) as connection:
        job_states.cancel(connection, stale, "Trunk needs this no more.")
        for planned in unqueued:
            job_states.enqueue(connection, project.id, planned)
        for stream_id, change in conclusions:
            changes.set_bisection(connection, project.id, stream_id, change)
        ended = [Bisection.model_validate(change.bisection) for _, change in conclusions]
        for sha in {bisection.commit for bisection in ended if bisection.outcome == "found"}:
            triggers.culprit_found(connection, project, sha)


def trunk_job(
    project: Project, stream_key: StreamKey, sha: str, turn: str = "", author: str | None = None
) -> PlannedJob:
    task = Task(kind="trunk", suite=stream_key[1], head=sha, branch=project.settings.trunk)
    return PlannedJob(
        key=repr(("trunk", sha, *stream_key, turn)), testbed=stream_key[0], task=task, subject=sha, requested_by=author
    )


def _newest_line(connection: Connection, project: Project) -> list[StoredCommit]:
    """Trunk's last commits, newest first, up to the forge's tip or else the newest that any stream has measured."""
    link = forges.find(connection, project.id)
    tip = link.trunk_tip if link else None
    if not tip:
        tip = next((commit.sha for commit in trunk.newest_commits(connection, project, 1)), None)
    return commits.first_parents(connection, project.id, tip, _MOST_NEW_COMMITS) if tip else []


def _new_commits(connection: Connection, project: Project, offered: set[StreamKey]) -> Iterator[PlannedJob]:
    """Jobs for trunk's unmeasured commits."""
    line = _newest_line(connection, project)
    for stream_key in sorted(offered):
        stream = streams.find(connection, project.id, *stream_key)
        # From where this stream began, so that a new testbed does not go back through history.
        known = trunk.measured(connection, project, stream.id, last=_MOST_NEW_COMMITS + 1) if stream else []
        measured = {each.commit.sha for each in known}
        new = [commit for commit in line if commit.position > known[0].commit.position] if known else line[:1]
        for commit in reversed(new):
            if commit.sha not in measured and is_git_sha(commit.sha):
                yield trunk_job(project, stream_key, commit.sha)


def _new_pairs(connection: Connection, project: Project, offered: set[StreamKey]) -> Iterator[PlannedJob]:
    """Jobs for trunk's commits that have not been measured in turn with their parents."""
    line = _newest_line(connection, project)
    for testbed, suite in sorted(offered):
        stream = streams.find(connection, project.id, testbed, suite)
        paired = ratios.paired_on_trunk(connection, project, stream.id) if stream else []
        points = trunk.measured(connection, project, stream.id, first=1) if stream else []
        done = {
            one.commit.sha
            for one in paired
            if one.previous == one.commit.parent and not all(run.partial for run in one.runs)
        }
        began = min([one.commit.position for one in points] + [one.commit.position for one in paired[:1]], default=None)
        for commit in reversed(line):
            is_new = commit == line[0] or (began is not None and commit.position > began)
            if is_new and commit.sha not in done and is_git_sha(commit.sha) and is_git_sha(commit.parent):
                task = Task(
                    kind="parent", suite=suite, head=commit.sha, base=commit.parent, branch=project.settings.trunk
                )
                key = repr(("parent", commit.sha, testbed, suite))
                yield PlannedJob(key=key, testbed=testbed, task=task, subject=commit.sha)
