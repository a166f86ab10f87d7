"""Pull requests, and what maintainers accepted on them."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    Integer,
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
    # Of the comparison when a background task last made it, for lists. Null until then.
    Column("status", Text),
    Column("counts", JSON),
    Column("baselines_exact", Boolean),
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
