"""The jobs that bring stored conclusions up to date."""

from paceline_app.analysis import trunk_analysis
from paceline_app.fleet import planning
from paceline_app.jobs import triggers
from paceline_app.service import Service
from paceline_app.store import pulls
from paceline_app.store.projects import Project


def refresh_project(service: Service, project: Project, _subject: str) -> None:
    trunk_analysis.bring_up_to_date(service.database, project)
    planning.plan_trunk(service.database, project)
    with service.database.write(project.id) as connection:
        for number in pulls.active(connection, project.id, only_unsettled=True):
            triggers.pull_changed(connection, project, number)


def refresh_pull(service: Service, project: Project, number: str) -> None:
    compared = planning.plan_pull(service.database, project, int(number))
    comparison = compared.comparison if compared else None
    with service.database.write(project.id) as connection:
        pulls.save_outcome(connection, project.id, int(number), comparison)


def refresh_trunk_jobs(service: Service, project: Project, _subject: str) -> None:
    planning.plan_trunk(service.database, project)
