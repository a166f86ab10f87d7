"""Deleting series, suites, testbeds and projects: first a dry run, then exactly what that named."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from paceline.policy import Pattern, any_matches
from paceline.text import plural
from paceline.wire import Identity, Label
from paceline_app import triggers
from paceline_app.analysis.series import streams_at
from paceline_app.errors import Difference, NotFoundError, StaleError
from paceline_app.store import audit_log, catalog, deletion, job_states, jobs, joins, series_limits, slot_sets
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.streams import Stream

_EXAMPLES = 10


class Selection(BaseModel):
    """The series that meet every condition which is given."""

    model_config = ConfigDict(extra="forbid")

    testbed: Label | None = None
    suite: Label | None = None
    series: Pattern | None = None
    dead: bool = Field(False, description="Only dead series that no pull request has measured for 14 days.")
    project: bool = Field(False, description="The project itself, with its settings, tokens and members.")

    @model_validator(mode="after")
    def _is_definite(self) -> Self:
        if self.project == bool(self.testbed or self.suite or self.series or self.dead):
            raise ValueError("choose either the project, or any of a testbed, a suite, series and dead ones")
        return self


class StreamDeletion(BaseModel):
    testbed: str
    suite: str
    whole: bool = Field(description="Nothing is left of this suite on this testbed.")
    series: int
    examples: list[str] = Field(description="The first few of those series.")
    results: int
    runs: int = Field(description="Those that hold nothing else.")
    changes: int
    acceptances: int


class Deletion(BaseModel):
    done: bool = Field(description="False for a dry run.")
    confirm: str = Field(description="Send the same request with this, to delete exactly what is listed.")
    streams: list[StreamDeletion]
    notes: list[str]


class _Target(NamedTuple):
    stream: Stream
    identities: dict[int, Identity]  # By slot.
    whole: bool

    @property
    def slots(self) -> SlotSet:
        return slot_sets.of(self.identities)


def delete(
    database: Database, project: Project, selection: Selection, confirm: str | None = None, actor: str = OPERATOR
) -> Deletion:
    """Say what the selection covers. With the `confirm` of such a dry run, also delete it, in one transaction."""
    with database.write(project.id) if confirm else database.read() as connection:
        targets = list(_targets(connection, project, selection))
        if not targets and not selection.project:
            raise NotFoundError("nothing in the project matches")
        listed_streams = [_report(connection, target) for target in targets]
        report = Deletion(
            done=bool(confirm),
            confirm=f"{_fingerprint(project, selection, targets)}-{sum(each.series for each in listed_streams)}",
            streams=listed_streams,
            notes=list(_notes(connection, project, selection, targets)),
        )
        if confirm:
            _check_confirmed(confirm, report)
        if confirm and selection.project:
            deletion.delete_project(connection, project.id)
        elif confirm:
            for target, gone in zip(targets, listed_streams, strict=True):
                _delete(connection, project, target)
                _log(connection, project, gone, actor)
            triggers.trunk_runs_changed(connection, project)
    return report


def _check_confirmed(confirm: str, report: Deletion) -> None:
    """A `confirm` ends in the number of series that were listed, only so that a refusal can say what has changed."""
    (seen_print, _, seen), (present_print, _, present) = confirm.partition("-"), report.confirm.partition("-")
    if seen_print != present_print:
        now = f"{present}, but not the same" if seen == present else present
        raise StaleError(
            "this is no longer what the dry run listed; look at the list again",
            [Difference("Series that would go", seen, now)],
        )


def _log(connection: Connection, project: Project, gone: StreamDeletion, actor: str) -> None:
    subject = f"{'all ' if gone.whole else ''}{plural(gone.series, 'series')} of {gone.testbed}/{gone.suite}"
    names = ", ".join(gone.examples) + (", …" if gone.series > len(gone.examples) else "")
    audit_log.record(
        connection, project.id, actor, "deleted", subject, note=f"{plural(gone.results, 'result')} of {names}"
    )


def _targets(connection: Connection, project: Project, selection: Selection) -> Iterator[_Target]:
    in_use = series_limits.in_use(connection, project.id) if selection.dead else {}
    for stream in streams_at(connection, project, selection.testbed, selection.suite):
        known = catalog.load(connection, stream)
        every = {slot: identity for identity, slots in known.columns_by_identity.items() for slot in slots}
        joined = joins.of_streams(connection, [stream.id])[stream.id]
        chosen = every.keys() - joins.with_relatives(joined, slot_sets.members(in_use.get(stream.id, 0)))
        if pattern := selection.series:
            chosen = {slot for slot in chosen if any_matches([pattern], stream.testbed, stream.suite, every[slot])}
        chosen |= {slot for slot in joined if chosen.intersection(joins.chain(joined, slot))}  # Its earlier names.
        if chosen or not (every or selection.series):
            yield _Target(stream, {slot: every[slot] for slot in sorted(chosen)}, whole=len(chosen) == len(every))


def _fingerprint(project: Project, selection: Selection, targets: list[_Target]) -> str:
    """Runs may arrive between the dry run and the deletion. So may series, where whole suites were asked for."""
    names_series = bool(selection.series or selection.dead)
    covered = [(target.stream.id, list(target.identities) if names_series else None) for target in targets]
    return hashlib.sha256(repr((project.id, None if selection.project else covered)).encode()).hexdigest()[:16]


def _report(connection: Connection, target: _Target) -> StreamDeletion:
    identities = list(dict.fromkeys(target.identities.values()))
    return StreamDeletion(
        testbed=target.stream.testbed,
        suite=target.stream.suite,
        whole=target.whole,
        series=len(identities),
        examples=[str(identity) for identity in identities[:_EXAMPLES]],
        **deletion.amounts(connection, target.stream, target.slots)._asdict(),
    )


def _notes(connection: Connection, project: Project, selection: Selection, targets: list[_Target]) -> Iterator[str]:
    if selection.project:
        yield f"The project {project.name} goes too, with its settings, tokens, members, pull requests, triage and log."
        return
    gone = {target.stream.id for target in targets if target.whole}
    for need in project.settings.policy.required:
        meeting = {stream.id for stream in streams_at(connection, project, need.testbed, need.suite)}
        if meeting and meeting <= gone:
            place = f"{need.testbed}/{need.suite}" if need.suite else need.testbed
            yield f"Pull requests will still wait for {place}, until it is taken out of policy.required."


def _delete(connection: Connection, project: Project, target: _Target) -> None:
    _drop_jobs(connection, target)
    if target.whole:
        deletion.delete_stream(connection, target.stream)
        triggers.project_changed(connection, project)
    else:
        deletion.delete_series(connection, target.stream, target.slots)
        triggers.trunk_changed(connection, project, target.stream.id)


def _drop_jobs(connection: Connection, target: _Target) -> None:
    """An open job would bring a series back, and a finished one would count for whatever takes its name."""
    gone = set(target.identities.values())
    obsolete, outdated = [], []
    for job in jobs.of_stream(connection, target.stream):
        named = {benchmark.identity for benchmark in job.task.benchmarks}
        if target.whole or (named and named <= gone):
            obsolete.append(job.id)
        elif named & gone and job.is_open:
            outdated.append(job.id)
    deletion.delete_jobs(connection, obsolete)
    job_states.cancel(connection, outdated, "Some of its series were deleted.")  # Planning asks again for the others.
