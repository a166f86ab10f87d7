"""Bringing one pull request up to date on the forge.

Webhooks and uploads only ask for this task. It reads the truth from the forge and the database each time, so their
order and their repeats do not matter, and the task's lease lets one replica at a time write to a pull request.
"""

import functools
import hashlib
from datetime import datetime, timedelta

from paceline.comparison import Comparison, Status
from paceline.forges import queued_pull
from paceline.forges.annotations import annotations_of
from paceline.forges.forge import CHECK_PREFIX, Check, ForgePull
from paceline.forges.http import ForgeError, ForgeUnavailableError, unless_absent
from paceline.forges.posting import put_comment
from paceline_app.bot import commands
from paceline_app.bot.comment import comment_in, comment_on_pull
from paceline_app.bot.comment.stored_context import StoredContext
from paceline_app.bot.forge_access import ForgeSession, with_forge
from paceline_app.bot.other_jobs import classify_ci_jobs
from paceline_app.service import Service
from paceline_app.store import checks, pulls, run_contexts, runs
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun
from paceline_app.workers.pulls import compare_pull
from paceline_report.comment.headline import headline

_STILL_WATCHED = timedelta(days=1)  # Results often arrive after a quick merge; an import of old ones should be silent.


def sync_pull(service: Service, project: Project, number: str) -> None:
    with_forge(service, project, "pulls", functools.partial(_sync, number=int(number)))


def _sync(session: ForgeSession, number: int) -> None:
    database, project = session.service.database, session.project
    pull = _read_pull(session, number)
    with database.read() as connection:
        its_runs = runs.of_pull(connection, project.id, number)
    if its_runs:
        _correct_bases(session, pull, its_runs)
    commands.run_waiting(session, number)
    if its_runs:
        _note_other_jobs(session, pull, its_runs)
    with database.read() as connection:
        verdict = _verdict(connection, session, pull, its_runs)
    if not verdict:
        _report_checks(session, pull, None, its_runs)
        return
    comparison, body = verdict
    # A refused comment, as in a locked conversation, must not hold up a required check; nor the reverse.
    try:
        put_comment(session.forge, number, project.name, body, may_create=_is_watched(pull, session.service.now()))
    except ForgeError as error:
        if not isinstance(error, ForgeUnavailableError):
            _report_checks(session, pull, comparison, its_runs)
        raise
    _report_checks(session, pull, comparison, its_runs)


def _verdict(
    connection: Connection, session: ForgeSession, pull: ForgePull, its_runs: list[StoredRun]
) -> tuple[Comparison, str] | None:
    """The comparison and its comment. None for a pull request that was never measured."""
    project, number = session.project, pull.number
    if its_runs:
        compared = compare_pull(connection, project, number, pull.head)
        return compared.comparison, comment_on_pull(connection, project, compared, number, session.links)
    if not (excluded := runs.newest(connection, project.id, limit=1, pull_number=number)):
        return None
    # Or the forge would go on showing the verdict of runs that no longer count.
    waiting = Comparison.of(excluded[0].pull_base or "", pull.head, [], awaiting=["a run that is not excluded"])
    return waiting, comment_in(StoredContext(connection, project, {}, session.links, number), waiting)


def _is_watched(pull: ForgePull, at: datetime) -> bool:
    return pull.state == "open" or (pull.closed is not None and at - pull.closed < _STILL_WATCHED)


def _read_pull(session: ForgeSession, number: int) -> ForgePull:
    """Ask the forge about a pull request, and store its answer, or that there was none."""
    project, pull = session.project, None
    try:
        pull = session.forge.pull(number)
        return pull
    finally:
        with session.service.database.write(session.project.id) as connection:
            if pull:
                pulls.learn(connection, project.id, number, pull)
            elif runs.newest(connection, project.id, pull_number=number, limit=1):
                # Without the forge's word the newest run decides, so that an outage cannot pin an old head.
                pulls.forget_forge_head(connection, project.id, number)


def _correct_bases(session: ForgeSession, pull: ForgePull, its_runs: list[StoredRun]) -> None:
    """Replace the runs' bases by the forge's merge base. A shallow clone cannot find it, and names the target's tip."""
    of_head = [run for run in its_runs if run.sha == pull.head and not run.paired_with]
    for base in {run.pull_base for run in of_head if run.pull_base}:
        with unless_absent():
            if not (true_base := session.forge.merge_base(base, pull.head)).startswith(base):
                with session.service.database.write(session.project.id) as connection:
                    run_contexts.set_base(connection, [run.id for run in of_head if run.pull_base == base], true_base)


def _note_other_jobs(session: ForgeSession, pull: ForgePull, its_runs: list[StoredRun]) -> None:
    if not session.project.settings.bot.other_jobs:
        session.note("other jobs", None)
        return
    newest = next((run for run in reversed(its_runs) if run.pull_head == pull.head), its_runs[-1])
    with session.service.database.read() as connection:
        base = runs.get(connection, session.project.id, newest.id).pull_base or ""
    try:
        jobs = classify_ci_jobs(session.forge, pull.ci_commit, base)
    except ForgeError as error:  # The benchmarks' verdict is worth posting without them.
        if isinstance(error, ForgeUnavailableError) and error.retry_after is not None:
            raise
        session.note("other jobs", error)
        return
    session.note("other jobs", None)
    with session.service.database.write() as connection:
        checks.set_other_jobs(connection, session.project.id, pull.number, pull.head, jobs)


def _report_checks(
    session: ForgeSession, pull: ForgePull, comparison: Comparison | None, its_runs: list[StoredRun]
) -> None:
    database, project = session.service.database, session.project
    if not _is_watched(pull, session.service.now()):
        return
    with database.write() as connection:
        for run in its_runs:  # Without webhooks, runs are the only news of the queue.
            if queued_pull(run.branch) == pull.number:
                checks.note_queued(connection, project.id, pull.number, run.sha, run.received)
    verdicts = {pull.head: (comparison.status, headline(comparison))} if comparison else {}
    with database.read() as connection:
        for sha in checks.queued(connection, project.id, pull.number):
            verdicts[sha] = _queue_verdict(connection, project, pull.number, sha, its_runs, comparison)
        reported = {sha: checks.reported(connection, project.id, pull.number, sha) for sha in verdicts}
    url = session.links.pull(pull.number) if session.service.settings.public_url else None
    for sha, (status, title) in verdicts.items():
        annotations = annotations_of(comparison.rows) if comparison and sha == pull.head else []
        check = Check(CHECK_PREFIX + project.name, status, title, url, annotations)
        if reported[sha] != (report := _as_reported(check, pull)):
            with database.write() as connection:  # If the answer is lost, we cannot tell what the forge shows.
                checks.set_reported(connection, project.id, pull.number, sha, None)
            session.forge.report(sha, check, pull)
            with database.write() as connection:
                checks.set_reported(connection, project.id, pull.number, sha, report)


def _as_reported(check: Check, pull: ForgePull) -> str:
    """A text that differs once the check must be sent again."""
    digest = f" {hashlib.sha256(repr(check.annotations).encode()).hexdigest()[:16]}" if check.annotations else ""
    return f"{check.status}: {check.title}{digest}" + (f" in pipeline {pull.pipeline.id}" if pull.pipeline else "")


def _queue_verdict(
    connection: Connection, project: Project, number: int, sha: str, its_runs: list[StoredRun], own: Comparison | None
) -> tuple[Status, str]:
    """The check for a merge queue's commit, which needs one whether or not benchmarks run there."""
    if any(run.sha == sha for run in its_runs):
        own = compare_pull(connection, project, number, sha).comparison
    elif project.settings.bot.measures_merge_queue:
        return "pending", "Waiting for results"
    return (own.status, headline(own)) if own else ("inconclusive", "This pull request was not measured")
