"""Triaging trunk's events."""

from paceline_app import triggers
from paceline_app.store.database import Database
from paceline_app.store.events import EventState
from paceline_app.store.projects import Project
from paceline_app.store.triage import set_triage


def triage(
    database: Database, project: Project, event_id: int, state: EventState, note: str | None, author: str
) -> None:
    """Set an event's state. Without a note, the earlier one stays."""
    with database.write(project.id) as connection:
        set_triage(connection, project.id, event_id, state, note, author)
        triggers.trunk_jobs_changed(connection, project)
