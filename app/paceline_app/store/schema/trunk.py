"""Changes on trunk, and the events that group them."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

# An event outlives its changes, so that its triage is still there if a later analysis finds them again.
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
    UniqueConstraint("project_id", "sha", "kind"),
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
)

notifiers = Table(
    "notifiers",
    metadata,
    owner("project_id", "projects", primary_key=True),
    required("variable", Text),  # The environment variable that holds the webhook's address.
    Column("problem", Text),
)

announcements = Table("announcements", metadata, owner("event_id", "events", primary_key=True))
