"""Triaging trunk's events."""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from paceline.change_text import ChangeText
from paceline.wire import Identity, Label, Name, Number, Params
from paceline_app import triggers
from paceline_app.analysis import events
from paceline_app.analysis.events import ChangeReport, EventReport
from paceline_app.errors import Difference, StaleError
from paceline_app.store.changes import is_much_larger, size_of
from paceline_app.store.database import Database
from paceline_app.store.events import EventState
from paceline_app.store.projects import Project
from paceline_app.store.triage import set_triage


class SeenChange(BaseModel):
    """One of an event's `changes`. Its other fields are ignored."""

    testbed: Label
    suite: Label
    name: Name
    params: Params
    metric: Label
    before: Number
    after: Number


class SeenEvent(NamedTuple):
    state: EventState
    note: str
    sizes: Mapping[int, float] | None  # As `sizes_of` gives them. None if the caller does not say.


def sizes_of(changes: Iterable[SeenChange | ChangeReport]) -> dict[int, float]:
    """Each change's size, by a hash of its series and direction: little enough for a form to carry thousands."""
    return {_code(change): size_of(change.before, change.after) for change in changes}


def _code(change: SeenChange | ChangeReport) -> int:
    identity = Identity.of(change.name, change.params, change.metric)
    return zlib.crc32(repr((change.testbed, change.suite, *identity, change.after > change.before)).encode())


def triage(
    database: Database,
    project: Project,
    event_id: int,
    state: EventState,
    note: str | None,
    author: str,
    seen: SeenEvent | None = None,
) -> bool:
    """Set an event's state, and return whether there was anything to do. Without a note, the earlier one stays.

    With `seen`, only what differs from that is written, and only if nobody else has changed it, nor the event grown.
    """
    new_state: EventState | None = state
    new_note = None if note is None else _tidied(note)
    with database.write(project.id) as connection:
        if seen:
            event = events.get_event(connection, project, event_id)
            new_state = None if state in (seen.state, event.state) else state
            new_note = None if new_note in (_tidied(seen.note), _tidied(event.note)) else new_note
            if new_state is None and new_note is None:
                return False
            if differences := [*_overwritten(event, seen, new_state, new_note), *_unseen(event, seen)]:
                raise StaleError(
                    "the event has changed since it was seen. Look at it again, and save if you still mean to",
                    differences,
                )
        set_triage(connection, project.id, event_id, new_state, new_note, author)
        triggers.trunk_jobs_changed(connection, project)
    return True


def is_same_note(one: str, other: str) -> bool:
    return _tidied(one) == _tidied(other)


def _tidied(note: str | None) -> str:
    return "\n".join((note or "").strip().splitlines())  # Browsers send every line break as CR LF.


def _overwritten(
    event: EventReport, seen: SeenEvent, state: EventState | None, note: str | None
) -> Iterator[Difference]:
    if state is not None and event.state != seen.state:
        yield Difference("State", seen.state, event.state)
    if note is not None and not is_same_note(event.note or "", seen.note):
        yield Difference(f"Note, by {event.triaged_by}", seen.note, event.note or "")


def _unseen(event: EventReport, seen: SeenEvent) -> Iterator[Difference]:
    """The changes that a triage of what was seen would not have covered. Every run moves the sizes a little."""
    if seen.sizes is None:
        return
    for change in event.changes:
        what, size = f"{change.identity} on {change.testbed}", seen.sizes.get(_code(change))
        if size is None:
            yield Difference(what, "not in this event", str(change.change_text))
        elif is_much_larger(size_of(change.before, change.after), size):
            after = change.before * math.exp(size if abs(change.after) > abs(change.before) else -size)
            yield Difference(
                what, str(ChangeText.between(change.before, after, change.unit, change.better)), str(change.change_text)
            )
