"""A cheap test of whether anything that a comparison rests on has changed."""

from collections.abc import Hashable

from sqlalchemy import Connection, func, select

from paceline_app.store import streams, workers
from paceline_app.store.projects import Project
from paceline_app.store.schema import acceptances, approvals, pulls, runs, worker_jobs

_NEWEST_PULLS = 200


def of_comparisons(connection: Connection, project: Project) -> Hashable:
    """A value that differs after an upload, an exclusion, an acceptance, a join, new settings or any other news."""
    every = streams.of_project(connection, project.id)
    of_project = runs.c.project_id == project.id
    news = select(pulls.c.number, pulls.c.forge_head, pulls.c.status).where(pulls.c.project_id == project.id)
    accepted = select(func.count(), func.max(acceptances.c.created))
    jobs = select(worker_jobs.c.id, worker_jobs.c.state).where(worker_jobs.c.project_id == project.id)
    bases = select(runs.c.pull_base).where(of_project).order_by(runs.c.id.desc())  # The forge may correct them.
    return (
        tuple(connection.scalars(bases.limit(_NEWEST_PULLS))),
        frozenset(workers.offered_streams(workers.of_project(connection, project.id), live=True)),
        frozenset(map(tuple, connection.execute(jobs.order_by(worker_jobs.c.updated.desc()).limit(_NEWEST_PULLS)))),
        connection.scalar(select(func.count()).where(approvals.c.project_id == project.id)),
        project.settings.model_dump_json(),
        tuple((stream.catalog_version, stream.revision) for stream in every),
        connection.scalar(select(func.max(runs.c.id)).where(of_project)),
        frozenset(connection.scalars(select(runs.c.id).where(of_project, runs.c.excluded))),
        tuple(connection.execute(accepted.where(acceptances.c.stream_id.in_([stream.id for stream in every]))).one()),
        frozenset(map(tuple, connection.execute(news.order_by(pulls.c.updated.desc()).limit(_NEWEST_PULLS)))),
    )
