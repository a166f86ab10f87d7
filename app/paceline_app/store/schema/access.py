"""Projects, who may use them, and what they did."""

from sqlalchemy import (
    JSON,
    Column,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

projects = Table(
    "projects",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Text, unique=True),
    required("settings", JSON),
    required("created", UtcTime),
    sqlite_autoincrement=True,  # Nothing that was under way for a deleted project reaches another.
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects", index=True),
    required("digest", LargeBinary, unique=True),
    required("name", Text),
    required("prefix", Text),  # Enough of the secret for its holder to recognise it.
    required("scopes", JSON),
    required("created", UtcTime),
    Column("revoked", UtcTime),
)

members = Table(
    "members",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    required("handle", Text, index=True),  # An e-mail address, `github:LOGIN`, or `@DOMAIN`.
    required("role", Text),
    Column("account", Text, index=True),  # The provider's lasting id of whoever first signed in with the handle.
    required("created", UtcTime),
    UniqueConstraint("project_id", "handle"),
)

# A signed-in browser. `account` and `handle` are null when it has only shown tokens.
sessions = Table(
    "sessions",
    metadata,
    Column("id", Integer, primary_key=True),
    required("digest", LargeBinary, unique=True),
    Column("account", Text),
    Column("handle", Text),
    required("expires", UtcTime, index=True),
)

session_tokens = Table(
    "session_tokens",
    metadata,
    owner("session_id", "sessions", primary_key=True),
    owner("token_id", "tokens", primary_key=True),
)

# Short-lived tokens that can upload for one head of one pull request.
pull_tokens = Table(
    "pull_tokens",
    metadata,
    Column("digest", LargeBinary, primary_key=True),
    owner("project_id", "projects"),
    required("pull_number", Integer),
    required("head", Text),
    required("expires", UtcTime, index=True),
)

# Who changed what. It names things in words, so that an entry outlives them.
audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects", index=True),
    required("time", UtcTime),
    required("actor", Text),
    required("kind", Text),
    required("subject", Text),
    Column("note", Text),
    Column("before", Text),
    Column("after", Text),
    Column("page", Text),
)
