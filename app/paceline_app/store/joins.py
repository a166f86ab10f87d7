"""Joins: a series that goes on in another slot, as after a rename. Each is stored as it was made, so they can chain."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import Connection, bindparam, select, update

from paceline_app.store import slot_sets, streams
from paceline_app.store.runs import NOT_EXCLUDED
from paceline_app.store.schema import commits, runs, series
from paceline_app.store.sql import IsAmong

Joins = Mapping[int, int]  # By slot, the one that continues it.

_OF_STREAMS = select(series.c.stream_id, series.c.slot, series.c.joined_to).where(
    IsAmong(series.c.stream_id, "streams"), series.c.joined_to.is_not(None)
)
_SET = update(series).where(series.c.stream_id == bindparam("stream"), series.c.slot == bindparam("of"))


def of_streams(connection: Connection, stream_ids: Collection[int]) -> dict[int, dict[int, int]]:
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for stream_id, slot, joined_to in connection.execute(_OF_STREAMS, {"streams": stream_ids}):
        found[stream_id][slot] = joined_to
    return found


def save(connection: Connection, stream_id: int, changed: Mapping[int, int | None]) -> None:
    """Join each of these slots to another, or with None part it."""
    connection.execute(_SET, [{"stream": stream_id, "of": slot, "joined_to": to} for slot, to in changed.items()])
    streams.renew_catalog_version(connection, stream_id)


def last_commits_with(connection: Connection, stream_id: int, slots: Collection[int]) -> dict[int, list[int]]:
    """For each slot, the ids of the runs of the newest commit that has it. Trunk's come before pull requests'."""
    on_commit = (commits.c.project_id == runs.c.project_id) & (commits.c.sha == runs.c.sha)
    query = (
        select(runs.c.id, runs.c.sha, runs.c.slots)
        .outerjoin(commits, on_commit)
        .where(runs.c.stream_id == stream_id, runs.c.purpose == "regular", NOT_EXCLUDED)
        .order_by(runs.c.pull_number.is_not(None), commits.c.position.desc().nulls_last(), runs.c.id.desc())
    )
    by_commit: dict[str, list[int]] = defaultdict(list)
    found: dict[int, list[int]] = {}
    wanted = slot_sets.of(slots)
    for run_id, sha, stored in connection.execute(query):
        by_commit[sha].append(run_id)
        if held := wanted & slot_sets.unpack(stored):
            found |= dict.fromkeys(slot_sets.members(held), by_commit[sha])
            wanted &= ~held
    return found


def chain(joined: Joins, slot: int) -> list[int]:
    """This slot, and each that continues it in turn."""
    found = {slot: None}
    while slot in joined and joined[slot] not in found:  # Only a damaged export could bring a circle.
        slot = joined[slot]
        found[slot] = None
    return list(found)


def last_names(joined: Joins) -> dict[int, int]:
    """For each joined slot, the one at the end of its chain."""
    return {slot: chain(joined, slot)[-1] for slot in joined}


def with_relatives(joined: Joins, slots: Iterable[int]) -> set[int]:
    """These slots, and all that share a history with any of them."""
    last = last_names(joined)
    found = {last.get(slot, slot) for slot in slots}
    return found | {slot for slot, end in last.items() if end in found}
