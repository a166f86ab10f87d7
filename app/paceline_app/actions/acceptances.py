"""Accepting what a pull request changes, as it was seen, and withdrawing that."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from paceline.comparison import Row
from paceline.evidence import Acceptance
from paceline.policy import any_matches
from paceline.text import listed, plural, short_sha
from paceline.verdicts.excuses import can_be_accepted
from paceline.wire import Identity, same_commit
from paceline_app import triggers
from paceline_app.analysis import acceptances as reports
from paceline_app.analysis import judged
from paceline_app.analysis.acceptances import AcceptanceReport
from paceline_app.analysis.series import split_key
from paceline_app.errors import ConflictError, Difference, StaleError
from paceline_app.store import acceptances, audit_log, events, triage, versions
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.workers.pulls import ComparedPull, compare_pull

SeenRows = Mapping[str, str]  # The size that each row had, by `row_id`.

_LOGGED_ROWS = 10


def row_id(testbed: str, suite: str, identity: Identity) -> str:
    """Short enough for a form to carry thousands."""
    return hashlib.blake2s(repr((testbed, suite, *identity)).encode(), digest_size=6).hexdigest()


def as_seen(rows: Sequence[Row]) -> dict[str, str]:
    return {_id_of(row): _size_of(row) for row in rows}


def accept(
    database: Database,
    project: Project,
    number: int,
    note: str,
    author: str,
    pattern: str = "*",
    *,
    head: str | None = None,
    seen: SeenRows | None = None,
    known_at: datetime | None = None,
) -> int:
    """Accept a pull request's slowdowns, removals and edits that match `pattern`, and return how many.

    `head` must still be the newest push. With `seen`, only those rows are taken, and each must still have its size.
    With `known_at`, only the streams that had reported by then are.
    """
    with database.read() as connection:
        compared = compare_pull(connection, project, number)
        sources = judged.sources_of_push(connection, project, compared.push)
    rows = [row for row in compared.comparison.rows if any_matches([pattern], row.testbed, row.suite, row.identity)]
    if seen is not None:
        rows = [row for row in rows if _id_of(row) in seen]
    if differences := list(_differences(compared, head, seen or {})):
        raise StaleError(
            f"pull request {number} has changed since you looked: check its rows, and accept again", differences
        )
    if known_at:
        reported = {key for key, part in sources.items() if any(run.received <= known_at for run in part.head_runs)}
        rows = [row for row in rows if (row.testbed, row.suite) in reported]
    if not (acceptable := list(filter(can_be_accepted, rows))):
        raise ConflictError(_why_nothing(number, pattern, rows))
    # Somebody else's reason is replaced only by someone who has nothing more to accept.
    taken = [row for row in acceptable if row.excused != "accepted"] or [
        row for row in acceptable if seen is None and row.acceptance and row.acceptance.note != note
    ]
    by_series = {}
    for row in taken:
        part = sources[row.testbed, row.suite]
        by_series[part.stream.id, part.locate(row).slot] = Acceptance(row.change, row.head, note, author)
    if taken:
        with database.write(project.id) as connection, versions.confined_to(connection, number):
            acceptances.save(connection, number, by_series)
            sizes = _sizes([(row, _size_of(row)) for row in taken])
            subject = f"{plural(len(taken), 'result')} of pull request {number} at {short_sha(compared.push.head)}"
            audit_log.record(
                connection, project.id, author, "accepted", subject, note=note, after=sizes, page=f"/pull/{number}"
            )
            triggers.project_changed(connection, project)  # It may have landed already.
    return len(taken)


def withdraw(
    database: Database,
    project: Project,
    number: int,
    actor: str,
    pattern: str = "*",
    *,
    created: datetime | None = None,
    known_at: datetime | None = None,
) -> int:
    """Take back the acceptances that match `pattern`, and return how many.

    With `created`, only those that were made at that moment; with `known_at`, only those that had been made by then.
    """
    with database.write(project.id) as connection:
        chosen = [
            each
            for each in reports.of_pull(connection, project, number)
            if created in (None, each.created)
            and each.created <= (known_at or each.created)
            and any_matches([pattern], each.testbed, each.suite, each.identity)
        ]
        if not chosen:
            return 0
        slots = defaultdict(list)
        for stream_id, slot in (split_key(each.key) for each in chosen):
            slots[stream_id].append(slot)
        with versions.confined_to(connection, number):
            for stream_id, own in slots.items():
                acceptances.remove(connection, stream_id, number, own)
        _reopen_on_trunk(connection, project, number, slots, actor)
        sizes = _sizes([(each, each.size) for each in chosen])
        subject = f"the acceptance of {plural(len(chosen), 'result')} of pull request {number}"
        audit_log.record(connection, project.id, actor, "withdrawn", subject, before=sizes, page=f"/pull/{number}")
    return len(chosen)


def _reopen_on_trunk(
    connection: Connection, project: Project, number: int, slots: Mapping[int, Sequence[int]], actor: str
) -> None:
    """If the pull request has landed, its event was expected only because of what is now withdrawn."""
    ids = {each.event_id for each in events.changes_of_series(connection, project.id, slots)}
    for event in events.with_ids(connection, project.id, ids):
        if event.state == "expected" and (event.note or "").startswith(reports.note_on_trunk(number)):
            triage.set_triage(connection, project.id, event.id, "new", f"{events.REOPENED}{number}", actor)
            triggers.trunk_jobs_changed(connection, project)


def _differences(compared: ComparedPull, head: str | None, seen: SeenRows) -> Iterator[Difference]:
    if head and not same_commit(head, compared.push.head):
        yield Difference("The newest push", short_sha(head), short_sha(compared.push.head))
    present = {_id_of(row): row for row in compared.comparison.rows} if seen else {}
    for id, size in seen.items():
        if (row := present.get(id)) and _size_of(row) != size:
            yield Difference(_named(row), size, _size_of(row))
    if gone := len(seen.keys() - present.keys()):
        yield Difference(plural(gone, "row"), "in the comparison", "not in it")


def _why_nothing(number: int, pattern: str, rows: Sequence[Row]) -> str:
    if failing := sum(bool(row.error) and row.calls_for_action for row in rows):
        return (
            f"{plural(failing, 'result')} of pull request {number} failed, and an error cannot be accepted: "
            "mend it, exclude the run, or mute the benchmark"
        )
    if pattern == "*":
        return f"pull request {number} has no regression, suspect, removal or edit to accept"
    if not rows:
        return f"no benchmark of pull request {number} matches {pattern!r}"
    return f"pull request {number} has no regression, suspect, removal or edit among those that match {pattern!r}"


def _id_of(row: Row) -> str:
    return row_id(row.testbed, row.suite, row.identity)


def _size_of(row: Row) -> str:
    return row.size_at(row.change, row.head)


def _named(series: Row | AcceptanceReport) -> str:
    return f"{series.identity} on {series.testbed}/{series.suite}"


def _sizes(sized: Sequence[tuple[Row | AcceptanceReport, str]]) -> str:
    return listed([f"{_named(series)}: {size}" for series, size in sized], _LOGGED_ROWS)
