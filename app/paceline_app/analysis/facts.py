"""Where a testbed's facts changed, without reading those of every run."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection

from paceline_app.store import runs

_SAMPLED_RUNS = 100
_FEW_CHANGES = 2
_RUNS_PER_CHANGE = 10  # A fact that changes more often than this, like a host's name in a pool, marks nothing.


class FactChange(NamedTuple):
    at: int  # The index of the first run with the new value.
    name: str
    before: Any
    after: Any


def changes(connection: Connection, run_ids: Sequence[int]) -> list[FactChange]:
    """The lasting changes among these runs, which are in order."""
    if not run_ids:
        return []
    sampled = sorted({*range(0, len(run_ids), -(-len(run_ids) // _SAMPLED_RUNS)), len(run_ids) - 1})
    facts = _facts(connection, run_ids, sampled)
    found = []
    for name in sorted({name for own in facts.values() for name in own}):
        stated = [index for index in sampled if name in facts[index]]
        spans = [(start, end) for start, end in pairwise(stated) if facts[start][name] != facts[end][name]]
        if len(spans) > max(_FEW_CHANGES, len(sampled) // _RUNS_PER_CHANGE):
            continue
        for start, end in spans:
            facts |= _facts(connection, run_ids, [index for index in range(start, end) if index not in facts])
            before = facts[start][name]
            at = next(index for index in range(start, end + 1) if facts[index].get(name, before) != before)
            found.append(FactChange(at, name, before, facts[at][name]))
    return sorted(found, key=lambda change: change.at)


def _facts(connection: Connection, run_ids: Sequence[int], indices: Sequence[int]) -> dict[int, dict[str, Any]]:
    contexts = runs.contexts(connection, [run_ids[index] for index in indices]) if indices else {}
    return {index: contexts[run_ids[index]]["testbed"]["facts"] for index in indices}
