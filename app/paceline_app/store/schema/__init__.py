"""The tables. docs/architecture.md explains the layout; a change here needs a migration."""

from paceline_app.store.schema.access import audit_log, members, projects, pull_tokens, session_tokens, sessions, tokens
from paceline_app.store.schema.bot import checks, comment_commands, forges
from paceline_app.store.schema.columns import UtcTime, metadata
from paceline_app.store.schema.commit_graph import commits, tags
from paceline_app.store.schema.measurements import attachments, runs, samples, series, streams, summaries
from paceline_app.store.schema.pull_requests import acceptances, evidence_versions, judgements, pulls
from paceline_app.store.schema.trunk import (
    announcements,
    changes,
    events,
    notifiers,
    paired_commits,
    ratios,
    triaged_changes,
)
from paceline_app.store.schema.work import approvals, jobs, worker_jobs, workers

__all__ = [
    "UtcTime",
    "acceptances",
    "announcements",
    "approvals",
    "attachments",
    "audit_log",
    "changes",
    "checks",
    "comment_commands",
    "commits",
    "events",
    "evidence_versions",
    "forges",
    "jobs",
    "judgements",
    "members",
    "metadata",
    "notifiers",
    "paired_commits",
    "projects",
    "pull_tokens",
    "pulls",
    "ratios",
    "runs",
    "samples",
    "series",
    "session_tokens",
    "sessions",
    "streams",
    "summaries",
    "tags",
    "tokens",
    "triaged_changes",
    "worker_jobs",
    "workers",
]
