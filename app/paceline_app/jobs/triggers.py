"""What becomes out of date when something is stored. Each is called inside the transaction that stores it."""

from sqlalchemy import Connection

from paceline_app.store import jobs, streams
from paceline_app.store.projects import Project

ANALYSE = "analyse"

_QUIET_SECONDS = 2  # Shards and imports come in bursts; wait for a pause.


def trunk_changed(connection: Connection, project: Project, stream_id: int, position: int = streams.EVERYTHING) -> None:
    """A stream's trunk history changed at the commit with this position, or later."""
    streams.mark_stale(connection, stream_id, position)
    jobs.enqueue(connection, project.id, ANALYSE, delay=_QUIET_SECONDS)


def pull_changed(connection: Connection, project: Project, number: int) -> None:
    """A pull request's comparison may have changed."""
