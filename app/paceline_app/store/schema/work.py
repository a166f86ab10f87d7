"""Workers and their jobs, and the service's own background tasks."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from paceline_app.store.schema.columns import UtcTime, metadata, owner, required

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
