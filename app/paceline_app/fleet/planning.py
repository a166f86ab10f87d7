"""Keeping the workers' queue in step with what pull requests and trunk need."""

from collections.abc import Iterator

from sqlalchemy import Connection

from paceline.jobs import Task, is_git_sha
from paceline_app.analysis import comparisons
from paceline_app.analysis.comparisons import Compared
from paceline_app.fleet import bisecting
from paceline_app.fleet.needs import Needs
from paceline_app.jobs import triggers
from paceline_app.refusals import NoRunsError
from paceline_app.store import changes, commits, forges, projects, streams, trunk, worker_jobs, workers
from paceline_app.store.changes import Bisection
from paceline_app.store.database import Database
from paceline_app.store.projects import Project
from paceline_app.store.schema import worker_jobs as jobs_table
from paceline_app.store.worker_jobs import Order
from paceline_app.store.workers import Place

_MOST_NEW_COMMITS = 20  # After a long pause, the older ones are left to bisection.


def plan_pull(database: Database, project: Project, number: int) -> Compared | None:
    """Queue what the pull request needs, and cancel what it no longer does. Returns its comparison, if it has runs."""
    with database.read() as connection:
        try:
            compared = comparisons.of_pull(connection, project, number)
            needs = compared.needs
        except NoRunsError:
            compared, needs = None, comparisons.needs_without_runs(connection, project, number)
        # Only the jobs of the same moment as the comparison: a later push may have its own by now.
        open_jobs = worker_jobs.where(connection, project.id, jobs_table.c.pull_number == number, worker_jobs.OPEN)
    wanted = {order.key for order in needs.orders}
    if stale := [job.id for job in open_jobs if job.key not in wanted]:
        with database.write(project.id) as connection:
            worker_jobs.cancel(connection, stale, "The pull request has moved on, or needs this no more.")
    place_orders(database, project, needs)
    return compared


def place_orders(database: Database, project: Project, needs: Needs) -> None:
    if unplaced := needs.unplaced:
        with database.write(project.id) as connection:
            for order in unplaced:
                worker_jobs.place(connection, project.id, order)


def plan_trunk(database: Database, project: Project) -> None:
    """Queue the next measurement of each bisection, store the conclusions of those that ended, and follow trunk."""
    with database.read() as connection:
        if not (offered := workers.places(workers.of_project(connection, project.id))):
            return
        project = projects.get(connection, project.id)
        open_jobs = worker_jobs.where(connection, project.id, jobs_table.c.pull_number.is_(None), worker_jobs.OPEN)
        orders, conclusions = bisecting.advance(connection, project, offered)
        if project.settings.workers.measure_trunk:
            orders += _new_commits(connection, project, offered)
    wanted = {order.key for order in orders}
    stale = [
        job.id for job in open_jobs if job.key not in wanted and not (job.requested_by and job.task.kind == "trunk")
    ]
    unplaced = Needs(orders, open_jobs).unplaced
    if not (stale or unplaced or conclusions):
        return
    with database.write(project.id) as connection:
        worker_jobs.cancel(connection, stale, "Trunk needs this no more.")
        for order in unplaced:
            worker_jobs.place(connection, project.id, order)
        for stream_id, change in conclusions:
            changes.set_bisection(connection, project.id, stream_id, change)
        ended = [Bisection.model_validate(change.bisection) for _, change in conclusions]
        for sha in {bisection.commit for bisection in ended if bisection.outcome == "found"}:
            triggers.culprit_found(connection, project, sha)


def trunk_order(project: Project, place: Place, sha: str, turn: str = "", author: str | None = None) -> Order:
    task = Task(kind="trunk", suite=place[1], head=sha, branch=project.settings.trunk)
    return Order(key=repr(("trunk", sha, *place, turn)), testbed=place[0], task=task, subject=sha, requested_by=author)


def _new_commits(connection: Connection, project: Project, offered: set[Place]) -> Iterator[Order]:
    """Trunk's tip is the one that the forge names, else the newest commit that any stream has measured."""
    link = forges.find(connection, project.id)
    tip = (link and link.trunk_tip) or next((c.sha for c in trunk.newest_commits(connection, project, 1)), None)
    line = commits.first_parents(connection, project.id, tip, _MOST_NEW_COMMITS) if tip else []
    for place in sorted(offered):
        stream = streams.find(connection, project.id, *place)
        # From where this stream began, so that a new testbed does not go back through history.
        known = trunk.measured(connection, project, stream.id, last=_MOST_NEW_COMMITS + 1) if stream else []
        start, measured = known[0].commit.position if known else None, {each.commit.sha for each in known}
        new = line[:1] if start is None else [commit for commit in line if commit.position > start]
        for commit in reversed(new):
            if commit.sha not in measured and is_git_sha(commit.sha):
                yield trunk_order(project, place, commit.sha)
