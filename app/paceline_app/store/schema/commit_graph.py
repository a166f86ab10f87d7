"""The graph of commits, and their tags."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    Table,
    Text,
    false,
)

from paceline_app.store.schema.columns import UtcTime, Words, metadata, owner, required

# Written only by runs that are not a pull request's, so that a pull request can never reorder trunk.
commits = Table(
    "commits",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("sha", Text, primary_key=True),
    Column("parent", Text),  # The first parent, which always has a row too.
    Column("time", UtcTime),
    Column("first_measured", UtcTime),  # Stands in for `time` when no upload gave one.
    required("position", BigInteger),  # Sorts by ancestry, then by time: see store/positions.py.
    Column("title", Text),
    Column("pull_number", Integer),  # The pull request that it landed from.
    Column("other_parents", Words),  # Those of a merge, which need not have rows.
    Column("tip_at", UtcTime),  # When the forge named it as trunk's tip.
    required("dropped", Boolean, server_default=false()),  # It has left trunk: see store/dropped.py.
    Index(None, "project_id", "parent"),
    Index(None, "project_id", "position"),
    Index(None, "project_id", "pull_number"),
)

tags = Table(
    "tags",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("name", Text, primary_key=True),
    required("lineage", Words),  # Its commit, then first parents as far as trunk. They need not be in `commits`.
)
