"""Pull requests, what maintainers accepted on them, and their judged comparisons."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

pulls = Table(
    "pulls",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("title", Text),
    required("state", Text, default="open"),  # open, merged or closed.
    Column("forge_head", Text),  # The head that the forge names, which outranks that of the newest run.
    required("updated", UtcTime),
    Column("forge_target", Text),  # The branch that the forge says it aims at.
    required("from_fork", Boolean, server_default=false()),  # Workers run its commits only once they are approved.
)

acceptances = Table(
    "acceptances",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("pull_number", Integer, primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("change", Double),
    Column("head", Double),
    required("note", Text),
    required("author", Text),
    required("created", UtcTime),
)

# See store/versions.py.
evidence_versions = Table(
    "evidence_versions",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("pull_number", Integer, primary_key=True),  # Negative for what is not one pull request's own.
    required("token", Text),
)

judgements = Table(
    "judgements",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("number", Integer, primary_key=True),
    required("version", Text),
    required("judged", UtcTime),
    required("is_settled", Boolean),
    required("abridged", LargeBinary),
    required("whole", LargeBinary),
)
