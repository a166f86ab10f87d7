"""Making up for webhooks that were lost and work that was refused."""

from paceline_app.jobs import triggers
from paceline_app.service import Service
from paceline_app.store import forges, pulls
from paceline_app.store.jobs import NotYetError
from paceline_app.store.projects import Project


def reconcile(service: Service, project: Project, _subject: str) -> None:
    """Comes round again for as long as the service posts for the project."""
    with service.database.write(project.id) as connection:
        link = forges.find(connection, project.id)
        if not link or not link.settings.posts:
            return
        triggers.ask_forge(connection, project, triggers.SYNC_TRUNK)
        for number in pulls.active(connection, project.id):
            triggers.ask_forge(connection, project, triggers.SYNC_PULL, str(number))
    raise NotYetError(service.settings.reconcile_seconds)
