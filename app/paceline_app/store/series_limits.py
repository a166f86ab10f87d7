"""The limits on series. Only live ones count, and those of a pull request only against its own push."""

from collections import defaultdict
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, func, select

from paceline.wire import Run
from paceline_app.errors import InvalidError
from paceline_app.store import slot_sets
from paceline_app.store.database import now
from paceline_app.store.runs import NOT_EXCLUDED
from paceline_app.store.schema import runs, streams
from paceline_app.store.slot_sets import SlotSet
from paceline_app.store.slots import Assignment
from paceline_app.store.streams import Stream

MAX_STREAM_SERIES = 80_000
MAX_PROPOSED_SERIES = 60_000
_LIVE_FOR, _PROPOSED_FOR = timedelta(days=90), timedelta(days=14)


def live(connection: Connection, project_id: int) -> dict[int, SlotSet]:
    """By stream, the series that a run outside pull requests has held lately."""
    return _held(connection, project_id, _makes_live(connection))


def in_use(connection: Connection, project_id: int) -> dict[int, SlotSet]:
    """By stream, the live series and those that a pull request may be about to land."""
    return _held(connection, project_id, _makes_live(connection) | (runs.c.received > now(connection) - _PROPOSED_FOR))


def _makes_live(connection: Connection) -> ColumnElement[bool]:
    return runs.c.pull_number.is_(None) & (runs.c.received > now(connection) - _LIVE_FOR)


def check(
    connection: Connection, stream: Stream, run: Run, trusted: bool, assigned: Assignment, max_series: int | None
) -> None:
    """Raise `InvalidError` unless there is room for the series that the run adds."""
    new = len(assigned.added)
    if not new or _has_room_for_all(connection, stream, new, max_series):
        return
    counted = live(connection, stream.project_id)
    on_trunk = counted[stream.id]
    counted[stream.id] |= slot_sets.of(assigned.slots)
    if run.pull:
        of_push = [runs.c.pull_number == run.pull.number, runs.c.pull_head == (run.pull.head or run.commit.sha)]
        if trusted:
            of_push.append(runs.c.trusted)
        for stream_id, slots in _held(connection, stream.project_id, *of_push).items():
            counted[stream_id] |= slots
    limits = [
        (counted[stream.id].bit_count(), MAX_STREAM_SERIES, "in one suite on one testbed"),
        (sum(slots.bit_count() for slots in counted.values()), max_series, "in one project (PACELINE_MAX_SERIES)"),
    ]
    if run.pull:
        limits.append(((counted[stream.id] & ~on_trunk).bit_count(), MAX_PROPOSED_SERIES, "that one push adds"))
    for count, limit, whose in limits:
        if limit is not None and count > limit:
            raise InvalidError.at(
                "results",
                f"{new:,} new series would pass the limit of {limit:,} series {whose}; do names or params hold "
                "something that differs in every run? An admin can delete series in the project's settings",
            )


def _has_room_for_all(connection: Connection, stream: Stream, new: int, max_series: int | None) -> bool:
    """Whether the limits hold even if no series is dead, which is quick to tell."""
    if stream.slot_count + new > min(MAX_STREAM_SERIES, MAX_PROPOSED_SERIES):
        return False
    total = select(func.sum(streams.c.slot_count)).where(streams.c.project_id == stream.project_id)
    return max_series is None or (connection.scalar(total) or 0) + new <= max_series


def _held(connection: Connection, project_id: int, *conditions: ColumnElement[bool]) -> dict[int, SlotSet]:
    query = select(runs.c.stream_id, runs.c.slots).where(runs.c.project_id == project_id, NOT_EXCLUDED, *conditions)
    found: dict[int, SlotSet] = defaultdict(int)
    for stream_id, slots in connection.execute(query.distinct()):
        found[stream_id] |= slot_sets.unpack(slots)
    return found
