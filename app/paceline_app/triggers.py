"""What becomes out of date when something is stored. Each is called inside the transaction that stores it."""

from paceline_app.store import commit_graph, forges, notifiers, pulls, streams, tasks
from paceline_app.store.commit_graph import Reordering
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project

ANALYSE = tasks.ANALYSE
REFRESH_PULL = "refresh-pull"
PLAN_TRUNK = "plan-trunk"
WATCH_WORKERS = "watch-workers"
SYNC_PULL = "sync-pull"
SYNC_TRUNK = "sync-trunk"
RECONCILE = "reconcile"
ANNOUNCE = "announce"
TELL_CULPRIT = "tell-culprit"
PRUNE = "prune"
QUIET_SECONDS = 2  # Shards and imports come in bursts; wait for a pause.


def trunk_changed(connection: Connection, project: Project, stream_id: int, position: int = streams.EVERYTHING) -> None:
    """A stream's trunk history changed at the commit with this position, or later."""
    streams.mark_stale(connection, stream_id, position)
    project_changed(connection, project)


def commits_reordered(connection: Connection, project: Project, reordering: Reordering) -> None:
    """Commits moved, left trunk or came back, in whichever streams have measured them."""
    for stream_id in reordering.stream_ids:
        streams.mark_stale(connection, stream_id, reordering.position)
    if reordering.stream_ids:
        project_changed(connection, project)


def trunk_runs_changed(connection: Connection, project: Project) -> None:
    """Which of the stored runs count as trunk's has changed, and so perhaps where trunk stands."""
    commits_reordered(connection, project, commit_graph.reconsider(connection, project))


def project_changed(connection: Connection, project: Project) -> None:
    """Something that events or pull requests' baselines rest on has changed."""
    tasks.enqueue(connection, project.id, ANALYSE, delay=QUIET_SECONDS)
    ask_forge(connection, project, SYNC_TRUNK)


def pull_changed(connection: Connection, project: Project, number: int) -> None:
    """A pull request's comparison may have changed."""
    outcome_changed(connection, project, number)
    ask_forge(connection, project, SYNC_PULL, str(number))


def outcome_changed(connection: Connection, project: Project, number: int) -> None:
    """As `pull_changed`, for the task that is itself about to tell the forge."""
    tasks.enqueue(connection, project.id, REFRESH_PULL, str(number), delay=QUIET_SECONDS)


def trunk_jobs_changed(connection: Connection, project: Project) -> None:
    """What workers should do for trunk may have changed, though its history has not."""
    tasks.enqueue(connection, project.id, PLAN_TRUNK, delay=QUIET_SECONDS)


def events_changed(connection: Connection, project: Project) -> None:
    """Analysis found, moved or withdrew changes on trunk."""
    if notifiers.find(connection, project.id):
        tasks.enqueue(connection, project.id, ANNOUNCE, delay=QUIET_SECONDS)


def culprit_found(connection: Connection, project: Project, sha: str) -> None:
    ask_forge(connection, project, TELL_CULPRIT, sha)


def forge_connected(connection: Connection, project: Project) -> None:
    ask_forge(connection, project, RECONCILE)
    ask_forge(connection, project, SYNC_TRUNK)
    for number in pulls.active(connection, project.id):
        ask_forge(connection, project, SYNC_PULL, str(number))


def ask_forge(connection: Connection, project: Project, kind: str, subject: str = "") -> None:
    """Ask for a task that needs a forge's credentials, if the service has them."""
    if (link := forges.find(connection, project.id)) and link.settings.posts:
        tasks.enqueue(connection, project.id, kind, subject, delay=QUIET_SECONDS)
