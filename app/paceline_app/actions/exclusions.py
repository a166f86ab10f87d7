"""Setting a run aside, so that no verdict rests on it."""

from urllib.parse import urlencode

from paceline.text import short_sha
from paceline_app import triggers
from paceline_app.store import audit_log, runs, streams
from paceline_app.store.database import Database
from paceline_app.store.projects import Project


def set_excluded(database: Database, project: Project, run_id: int, excluded: bool, actor: str) -> bool:
    """Returns whether the run was not so already."""
    with database.write(project.id) as connection:
        run = runs.get(connection, project.id, run_id)
        if run.excluded == excluded:
            return False
        runs.set_excluded(connection, run.id, excluded)
        if run.pull_number is None:
            triggers.trunk_changed(connection, project, run.stream_id)
            triggers.trunk_runs_changed(connection, project)
        stream = streams.get(connection, run.stream_id)
        subject = f"a run of {short_sha(run.sha)} on {stream.testbed}/{stream.suite}"
        page = f"/runs?{urlencode({'commit': run.sha})}"
        audit_log.record(connection, project.id, actor, "excluded" if excluded else "included", subject, page=page)
    return True
