"""What the bot knows of a forge."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Integer,
    Table,
    Text,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

# Written only by `paceline forge`, never through the API. It names the variables that hold secrets, not the secrets.
forges = Table(
    "forges",
    metadata,
    owner("project_id", "projects", primary_key=True),
    required("settings", JSON),
    required("problems", JSON),  # By kind of work, what went wrong when it was last tried.
    required("checked", UtcTime),
    required("faults", Integer),  # Outages and rate limits in a row.
    Column("paused_until", UtcTime),
    Column("trunk_tip", Text),  # How far trunk's commits have been read.
)

# The check or commit status on each commit that needs one.
checks = Table(
    "checks",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("pull_number", Integer, primary_key=True),
    Column("sha", Text, primary_key=True),
    Column("queued", UtcTime),  # When a merge queue made the commit.
    Column("reported", Text),
    Column("other_jobs", JSON),  # The commit's other CI jobs, classified.
)

# Commands in comments. Each stays after it is done, so that a webhook delivered twice runs it once.
comment_commands = Table(
    "comment_commands",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("pull_number", Integer, primary_key=True),
    Column("comment_id", BigInteger, primary_key=True),
    required("author", Text),
    required("author_id", BigInteger),
    required("name", Text),
    required("argument", Text),
    required("received", UtcTime),
    Column("outcome", Text),
)
