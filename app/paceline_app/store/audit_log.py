"""Who changed what in a project. An action records its entry in its own transaction."""

from typing import Literal, get_args

from sqlalchemy import Connection, insert

from paceline_app.store.database import now
from paceline_app.store.schema import audit_log

AuditKind = Literal[
    "accepted",
    "withdrawn",
    "triaged",
    "excluded",
    "included",
    "muted",
    "unmuted",
    "joined",
    "parted",
    "deleted",
    "restored",
    "approved",
    "stopped",
    "pinned",
    "renamed",
    "unpinned",
    "setting-changed",
    "member-added",
    "member-changed",
    "member-removed",
    "token-created",
    "token-revoked",
]
KINDS: tuple[AuditKind, ...] = get_args(AuditKind)


def record(
    connection: Connection,
    project_id: int,
    actor: str,
    kind: AuditKind,
    subject: str,
    *,
    note: str | None = None,
    before: str | None = None,
    after: str | None = None,
    page: str | None = None,
) -> None:
    """Add an entry, for something that did change. No argument may hold a secret.

    `subject` says what was acted on in words that last, such as a commit rather than an id, which a restore changes.
    `page` is where that is shown, as a path within the project, such as `/pull/7`.
    """
    texts = {"actor": actor, "subject": subject, "note": note or None, "before": before, "after": after, "page": page}
    connection.execute(insert(audit_log).values(project_id=project_id, time=now(connection), kind=kind, **texts))
