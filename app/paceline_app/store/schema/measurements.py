"""Streams, their series, and runs with their results."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
    text,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

_IS_JOINED = text("joined_to IS NOT NULL")

streams = Table(
    "streams",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    required("testbed", Text),
    required("suite", Text),
    required("catalog_version", Text),  # Random, and new whenever this stream's `series` rows change.
    required("revision", Integer, default=0),  # Counts changes to its trunk history.
    required("analysed_revision", Integer, default=0),
    Column("stale_from", BigInteger),  # The first commit position whose analysis is out of date.
    required("slot_count", Integer, server_default="0"),  # The next series' slot: none is ever used again.
    required("vouched", LargeBinary, server_default=""),  # The slots that trusted runs have held.
    UniqueConstraint("project_id", "testbed", "suite"),
    sqlite_autoincrement=True,  # A deleted series' address never leads to another.
)

series = Table(
    "series",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("slot", Integer, primary_key=True),  # From 0, with gaps where series were deleted.
    required("name", Text),
    required("params", JSON),
    required("metric", Text),
    required("unit", Text),
    required("better", Text),
    required("exact", Boolean),
    required("standing", Integer),  # See catalog.Standing.
    Column("joined_to", Integer),  # The slot that continues this series under a new name.
    required("code", BigInteger, server_default="0"),  # See catalog.code_of.
    Index(None, "stream_id", "code", "slot"),
    Index(None, "stream_id", "joined_to", sqlite_where=_IS_JOINED, postgresql_where=_IS_JOINED),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    owner("stream_id", "streams"),
    required("key", Text),
    required("digest", LargeBinary),
    required("sha", Text),
    required("branch", Text),
    Column("pull_number", Integer),
    Column("pull_head", Text),
    Column("pull_base", Text),
    Column("paired_with", Text),  # Set when results carry the samples of a baseline.
    required("purpose", Text),
    Column("shard_index", Integer),
    Column("shard_count", Integer),
    required("partial", Boolean),
    required("trusted", Boolean),  # False when sent with a token that may only speak for pull requests.
    required("excluded", Boolean, default=False),
    required("started", UtcTime),
    required("received", UtcTime),
    required("result_count", Integer),
    required("failed_count", Integer),
    required("host", JSON),  # See paceline.evidence.Host.
    required("context", JSON),  # The run as it was sent, less its results and the ancestry that `commits` holds.
    required("slots", LargeBinary, server_default=""),  # Those of its results: see store/slot_sets.py.
    required("has_statements", Boolean, server_default=false()),  # Else nobody need read its details for them.
    UniqueConstraint("project_id", "key"),
    Index(None, "project_id", "id"),
    Index(None, "project_id", "sha", "stream_id"),
    Index(None, "project_id", "pull_number"),
    Index(None, "project_id", "pull_head"),
    Index(None, "project_id", "pull_base"),
    Index(None, "project_id", "branch"),
    Index(None, "stream_id", "id"),
    sqlite_autoincrement=True,  # A deleted run's address never leads to another run.
)

# A run's results, in blocks of neighbouring slots: see store/packing.py.
summaries = Table(
    "summaries",
    metadata,
    owner("run_id", "runs", primary_key=True),
    Column("block", Integer, primary_key=True),
    required("data", LargeBinary),
)

samples = Table(
    "samples",
    metadata,
    owner("run_id", "runs", primary_key=True),
    Column("block", Integer, primary_key=True),
    required("counts", LargeBinary),
    required("data", LargeBinary),
    Column("details", LargeBinary),
)

attachments = Table(
    "attachments",
    metadata,
    owner("run_id", "runs", primary_key=True),
    Column("slot", Integer, primary_key=True),
    required("data", LargeBinary),
    required("has_profile", Boolean, server_default=false()),  # So that retention need not unpack the others.
)
