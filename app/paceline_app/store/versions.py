"""The version of what comparisons rest on.

Nobody has to say that evidence changed. Each write transaction is watched, and one that wrote to any table that is not
listed here as harmless renews a random token and asks for the stale comparisons to be judged again.
"""

import contextlib
import functools
import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, event, select
from sqlalchemy.sql.dml import UpdateBase

from paceline_app.store import schema, tasks
from paceline_app.store.schema import evidence_versions, projects
from paceline_app.store.sql import IsAmong, upsert_in

REFRESH_PULL = "refresh-pull"
REFRESH_STALE_PULLS = "refresh-stale-pulls"
NO_EVIDENCE: dict[str, Any] = {"is_evidence": False}  # Execution options for a statement that no comparison can feel.

_SHARED = -1  # In place of a pull request's number: what all of them rest on.
_ANY = -2  # Renewed with every other token, for comparisons of any two commits.
_HARMLESS = {
    table.name
    for group in (
        (schema.tokens, schema.members, schema.sessions, schema.session_tokens, schema.pull_tokens),
        (schema.forges, schema.checks, schema.comment_commands, schema.audit_log),
        (schema.events, schema.changes, schema.triaged_changes, schema.notifiers, schema.announcements),
        (schema.paired_commits, schema.ratios),
        (schema.workers, schema.worker_jobs, schema.approvals, schema.jobs),
        (schema.judgements, evidence_versions),
    )
    for table in group
}
_TOKENS = select(evidence_versions.c.pull_number, evidence_versions.c.token).where(
    evidence_versions.c.project_id == bindparam("project"), IsAmong(evidence_versions.c.pull_number, "numbers")
)


def of_pulls(connection: Connection, project_id: int, numbers: Collection[int]) -> dict[int, str]:
    """For each pull request, a text that differs once anything that its comparison rests on has changed."""
    tokens = _tokens(connection, project_id, [_SHARED, *numbers])
    return {number: f"{tokens.get(_SHARED)}/{tokens.get(number)}" for number in numbers}


def of_project(connection: Connection, project_id: int) -> str:
    """A text that differs once any evidence of the project has changed."""
    return _tokens(connection, project_id, [_ANY]).get(_ANY, "")


def _tokens(connection: Connection, project_id: int, numbers: list[int]) -> dict[int, str]:
    found = connection.execute(_TOKENS, {"project": project_id, "numbers": numbers})
    return {row.pull_number: row.token for row in found}


@dataclass
class _Watch:
    subject: int = _SHARED  # Whose evidence is being written now.
    changed: set[int] = field(default_factory=set)
    wrote_projects: bool = False

    def see(self, _connection: Connection, statement: Executable, *_: object) -> None:
        if not isinstance(statement, UpdateBase) or not statement.get_execution_options().get("is_evidence", True):
            return
        if (name := statement.table.description) not in _HARMLESS:
            self.changed.add(self.subject)
            self.wrote_projects |= name == projects.name


@contextlib.contextmanager
def watching(connection: Connection, project_id: int | None) -> Iterator[None]:
    """Around the body of a write transaction."""
    watch = connection.info["watch"] = _Watch()
    event.listen(connection, "before_execute", watch.see)
    yield
    if not watch.changed:
        return
    concerned = [] if project_id is None else [project_id]
    if not concerned or watch.wrote_projects:  # The project may be gone.
        concerned = [each for each in connection.scalars(select(projects.c.id)) if project_id in (None, each)]
    for each in concerned:
        _renew(connection, each, watch.changed)


@contextlib.contextmanager
def confined_to(connection: Connection, pull_number: int) -> Iterator[None]:
    """Around writes that no other pull request's comparison can feel."""
    watch: _Watch = connection.info["watch"]
    watch.subject = pull_number
    try:
        yield
    finally:
        watch.subject = _SHARED


def _renew(connection: Connection, project_id: int, changed: Collection[int]) -> None:
    token = secrets.token_hex(8)  # Not a count, so that it names one state in whichever database.
    rows = [{"project_id": project_id, "pull_number": number, "token": token} for number in (_ANY, *changed)]
    connection.execute(_renewal(connection.dialect.name), rows)
    for number in changed:
        kind, subject = (REFRESH_STALE_PULLS, "") if number == _SHARED else (REFRESH_PULL, str(number))
        tasks.enqueue(connection, project_id, kind, subject, delay=tasks.QUIET_SECONDS)


@functools.cache
def _renewal(dialect: str) -> Executable:
    statement = upsert_in(dialect, evidence_versions)
    return statement.on_conflict_do_update(
        index_elements=["project_id", "pull_number"], set_={"token": statement.excluded.token}
    )
