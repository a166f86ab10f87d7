"""The tables. docs/architecture.md explains the layout; a change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

# SQLite can only alter a constraint that has a name.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
    }
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no time zone, so times go in as UTC and get their zone back on the way out."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def owner(name: str, table: str, **options: Any) -> Column[int]:
    """A reference to the row that this one belongs to, and is deleted with."""
    return Column(name, Integer, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


projects = Table(
    "projects",
    metadata,
    Column("id", Integer, primary_key=True),
    required("name", Text, unique=True),
    required("settings", JSON),
    required("created", UtcTime),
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

# Written only by runs that are not a pull request's, so that a pull request can never reorder trunk.
commits = Table(
    "commits",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("sha", Text, primary_key=True),
    Column("parent", Text),  # The first parent, which always has a row too.
    Column("time", UtcTime),
    Column("first_measured", UtcTime),  # Stands in for `time` when no upload gave one.
    required("position", BigInteger),  # Sorts by ancestry, then by time: see store/commits.py.
    Column("title", Text),
    Column("pull_number", Integer),  # The pull request that it landed from.
    Index(None, "project_id", "parent"),
    Index(None, "project_id", "position"),
    Index(None, "project_id", "pull_number"),
)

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
    UniqueConstraint("project_id", "testbed", "suite"),
)

series = Table(
    "series",
    metadata,
    owner("stream_id", "streams", primary_key=True),
    Column("slot", Integer, primary_key=True),  # From 0 without gaps: the series' column in a matrix of runs.
    required("name", Text),
    required("params", JSON),
    required("metric", Text),
    required("unit", Text),
    required("better", Text),
    required("exact", Boolean),
    required("standing", Integer),  # See catalog.Standing.
    Column("joined_to", Integer),  # The slot that continues this series under a new name.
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
    UniqueConstraint("project_id", "key"),
    Index(None, "project_id", "id"),
    Index(None, "project_id", "sha", "stream_id"),
    Index(None, "project_id", "pull_number"),
    Index(None, "project_id", "pull_head"),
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
)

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

workers = Table(
    "workers",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("id", Text, primary_key=True),  # Known only to the worker itself.
    required("name", Text),
    required("testbed", Text),
    required("suites", JSON),
    required("heard", UtcTime),
    Column("live_until", UtcTime),
)

worker_jobs = Table(
    "worker_jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    required("key", Text),
    required("testbed", Text),
    required("task", JSON),  # See paceline.jobs.Task. The next three repeat fields of it, for queries.
    required("kind", Text),
    required("suite", Text),
    Column("pull_number", Integer),
    required("subject", Text),
    Column("pull_head", Text),
    Column("approval_of", Text),
    Column("requested_by", Text),
    required("state", Text),
    required("attempts", Integer, default=0),
    Column("lease", Text),
    Column("worker_id", Text),
    Column("worker_name", Text),
    Column("leased", UtcTime),
    required("seconds", Double, default=0),
    Column("problem", Text),
    Column("broken", Text),  # The commit that did not build.
    Column("run_id", Integer),  # No foreign key: retention may drop the run.
    required("created", UtcTime),
    required("updated", UtcTime),
    required("earlier_log", Text, default=""),
    required("log", Text, default=""),
    UniqueConstraint("project_id", "key"),
    Index(None, "project_id", "state"),
    Index(None, "project_id", "pull_number"),
    Index(None, "project_id", "subject"),
    Index(None, "project_id", "updated"),
    sqlite_autoincrement=True,
)

# The commits of forks and of pull-only tokens that workers may run.
approvals = Table(
    "approvals",
    metadata,
    owner("project_id", "projects", primary_key=True),
    Column("sha", Text, primary_key=True),
    required("author", Text),
    required("created", UtcTime),
)

# Background tasks, a row for each that is outstanding; asking again before it is done only raises `generation`.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    owner("project_id", "projects"),
    required("kind", Text),
    required("subject", Text),
    required("generation", Integer),
    required("due", UtcTime, index=True),
    required("deadline", UtcTime),  # A burst of requests cannot put it off past this.
    required("attempts", Integer),
    Column("lease", Text),
    Column("held_until", UtcTime),  # The end of the lease, or of the wait before a retry.
    Column("error", Text),
    UniqueConstraint("project_id", "kind", "subject"),
)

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

notifiers = Table(
    "notifiers",
    metadata,
    owner("project_id", "projects", primary_key=True),
    required("variable", Text),  # The environment variable that holds the webhook's address.
    Column("problem", Text),
)

announcements = Table("announcements", metadata, owner("event_id", "events", primary_key=True))
