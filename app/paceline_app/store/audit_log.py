"""Who changed what in a project. An action records its entry in its own transaction."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, get_args

from pydantic import BaseModel, Field
from sqlalchemy import Connection, insert, or_, select

from paceline.secrets import redact
from paceline_app.store.database import now
from paceline_app.store.schema import audit_log

OPERATOR = "command line"  # The actor for whoever works on the database itself, and so has no name here.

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
_MOST_WORDS = 20
_KINDS_FOR_ALL = tuple(kind for kind in KINDS if not kind.startswith(("member-", "token-")))


class AuditEntry(BaseModel):
    time: datetime
    actor: str = Field(description="A member's handle, a token's name, a login on the forge, or `command line`.")
    kind: AuditKind
    subject: str
    note: str | None
    before: str | None
    after: str | None
    page: str | None = Field(description="Where the dashboard shows the subject, below the project's address.")


def readable_kinds(is_admin: bool) -> tuple[AuditKind, ...]:
    """Only admins may see members and tokens."""
    return KINDS if is_admin else _KINDS_FOR_ALL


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
    """Add an entry, for something that did change. Whatever is shaped like a secret is left out.

    `subject` says what was acted on in words that last, such as a commit rather than an id, which a restore changes.
    `page` is where that is shown, as a path within the project, such as `/pull/7`.
    """
    texts = {"actor": actor, "subject": subject, "note": note or None, "before": before, "after": after, "page": page}
    safe = {name: text and redact(text) for name, text in texts.items()}
    connection.execute(insert(audit_log).values(project_id=project_id, time=now(connection), kind=kind, **safe))


def newest(
    connection: Connection,
    project_id: int,
    kinds: Collection[AuditKind],
    search: str = "",
    *,
    limit: int,
    offset: int = 0,
) -> list[AuditEntry]:
    """Entries of these kinds whose texts have each word of `search`, the newest first."""
    own = audit_log.c
    query = select(audit_log).where(own.project_id == project_id, own.kind.in_(kinds))
    for word in search.split()[:_MOST_WORDS]:
        texts = (own.actor, own.subject, own.note, own.before, own.after)
        query = query.where(or_(*(text.icontains(word, autoescape=True) for text in texts)))
    query = query.order_by(own.time.desc(), own.id.desc()).limit(limit).offset(offset)  # A restore adds older ones.
    return [AuditEntry.model_validate(row) for row in connection.execute(query).mappings()]
