"""Changes on trunk, the events that group them, and what its commits measured against their parents."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKeyConstraint,
    Index,
    Integer,
    Table,
    Text,
    text,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

_IS_PROVEN = text("proof IS NOT NULL")

# An event outlives its changes, so that it keeps its address, and its triage if a later analysis finds them again.
# One commit has several where ranges differ, or changes came after triage.
events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    required("sha", Text),
    required("kind", Text),  # step or drift.
    required("triage", Text, default="new"),
    Column("note", Text),
    Column("triaged_by", Text),
    Column("triaged", UtcTime),
    required("created", UtcTime),
    Index(None, "project_id", "sha"),
)

changes = Table(
    "changes",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("slot", Integer, primary_key=True),
    owner("event_id", "events", primary_key=True, index=True),
    required("previous_sha", Text),  # The last measured commit at the old level.
    required("before", Double),
    required("after", Double),
    required("regression", Boolean),  # For the worse, and neither muted nor caused by editing the benchmark.
    required("confidence", Double),
    required("facts_changed", JSON),  # Testbed facts that changed with it: {name: [before, after]}.
    Column("recovered_sha", Text),  # Where the level returned.
    Column("bisection", JSON(none_as_null=True)),  # What workers found: see changes.Bisection.
    Column("in_turn", JSON(none_as_null=True)),  # Set for a step that a paired run proved: see changes.Proof.
)

# The next two follow from the runs, so exports leave them out. They spare each analysis the judging of every pair.
paired_commits = Table(
    "paired_commits",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("sha", Text, primary_key=True),
    required("basis", BigInteger),  # A hash of the runs and settings from which its ratios were judged.
)

ratios = Table(
    "ratios",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("slot", Integer, primary_key=True),
    Column("sha", Text, primary_key=True),
    required("run_id", Integer),  # No foreign key: the next analysis drops what a deleted run leaves.
    required("base", Double),
    required("head", Double),
    Column("low", Double),
    Column("high", Double),
    required("pairs", Integer),
    required("has_failures", Boolean),
    Column("proof", Text),  # The verdict's reason, if that is a regression or an improvement.
    Index(None, "stream_id", "sha"),
    Index("ix_ratios_proven", "stream_id", sqlite_where=_IS_PROVEN, postgresql_where=_IS_PROVEN),
)

# What each triage was given for: the event's changes as they were then. Analysis never removes one.
triaged_changes = Table(
    "triaged_changes",
    metadata,
    Column("stream_id", Integer, primary_key=True),
    Column("slot", Integer, primary_key=True),
    owner("event_id", "events", primary_key=True, index=True),
    required("previous_sha", Text),
    required("sha", Text),
    required("before", Double),
    required("after", Double),
    required("better", Text),  # Restating it turns an improvement into a regression that nobody has seen.
    required("triaged", UtcTime),
    ForeignKeyConstraint(["stream_id", "slot"], ["series.stream_id", "series.slot"], ondelete="CASCADE"),
)

notifiers = Table(
    "notifiers",
    metadata,
    owner("project_id", "projects", primary_key=True),
    required("variable", Text),  # The environment variable that holds the webhook's address.
    Column("problem", Text),
)

announcements = Table(
    "announcements",
    metadata,
    owner("event_id", "events", primary_key=True),
    Column("size", Double),  # Of the largest regression that was told, as a log ratio. 0.1.0 did not keep it.
)
