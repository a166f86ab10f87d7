"""What becomes out of date when something is stored. Each is called inside the transaction that stores it.

Comparisons need no call: store/versions.py notices by itself when their evidence is written.
"""

from collections.abc import Iterable
from datetime import datetime

from paceline_app.store import commit_graph, forges, notifiers, pulls, streams, tasks, versions
from paceline_app.store.commit_graph import Reordering
from paceline_app.store.database import Connection, now
from paceline_app.store.projects import Project
from paceline_app.store.tasks import QUIET_SECONDS

ANALYSE = tasks.ANALYSE
REFRESH_PULL = versions.REFRESH_PULL
REFRESH_STALE_PULLS = versions.REFRESH_STALE_PULLS
END_WAIT = "end-wait"
PLAN_TRUNK = "plan-trunk"
WATCH_WORKERS = "watch-workers"
SYNC_PULL = "sync-pull"
SYNC_TRUNK = "sync-trunk"
RECONCILE = "reconcile"
ANNOUNCE = "announce"
TELL_CULPRIT = "tell-culprit"
PRUNE = "prune"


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
    """A pull request has news, or what workers do for it may have changed."""
    tasks.enqueue(connection, project.id, REFRESH_PULL, str(number), delay=QUIET_SECONDS)
    ask_forge(connection, project, SYNC_PULL, str(number))


def comparison_changed(connection: Connection, project: Project, number: int) -> None:
    """A pull request was judged again, with another result."""
    if (pull := pulls.find(connection, project.id, number)) and pull.state == "open":
        ask_forge(connection, project, SYNC_PULL, str(number), delay=0)


def found_stale(connection: Connection, project: Project, numbers: Iterable[int]) -> None:
    """A reader wanted these pull requests' judgements. Asking twice would put a task off."""
    for subject in set(map(str, numbers)) - set(tasks.outstanding(connection, project.id, REFRESH_PULL)):
        tasks.enqueue(connection, project.id, REFRESH_PULL, subject)


def wait_ends(connection: Connection, project: Project, number: int, at: datetime) -> None:
    """A pull request stops being pending at this time, whatever arrives."""
    ask_forge(connection, project, END_WAIT, str(number), delay=(at - now(connection)).total_seconds())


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


def ask_forge(
    connection: Connection, project: Project, kind: str, subject: str = "", delay: float = QUIET_SECONDS
) -> None:
    """Ask for a task that needs a forge's credentials, if the service has them."""
    if (link := forges.find(connection, project.id)) and link.settings.posts:
        tasks.enqueue(connection, project.id, kind, subject, delay=delay)
