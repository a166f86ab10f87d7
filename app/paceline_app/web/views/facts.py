"""A testbed's facts and where they changed, found without reading those of every run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from paceline.facts import flattened
from paceline_app.analysis import series
from paceline_app.errors import NotFoundError
from paceline_app.store import run_contexts, runs
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.runs import StoredRun

_FACT_RUNS = 1000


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
    stride = math.ceil(len(run_ids) / _SAMPLED_RUNS)
    sampled = sorted({*range(0, len(run_ids), stride), len(run_ids) - 1})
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
    contexts = run_contexts.of_runs(connection, [run_ids[index] for index in indices])
    return {index: flattened(contexts[run_ids[index]].host_facts) for index in indices}


@dataclass(frozen=True)
class TestbedFacts:
    newest: dict[str, Any]
    changes: list[tuple[StoredRun, FactChange]]  # Newest first.


def testbed_facts(connection: Connection, project: Project, name: str) -> TestbedFacts:
    """A testbed's facts and their changes, from its runs on trunk unless it has only others."""
    stream_ids = [stream.id for stream in series.streams_at(connection, project, name, None)]
    found = runs.last_of_commits(connection, project.id, stream_ids, _FACT_RUNS)
    found = found or runs.newest(connection, project.id, stream_ids=stream_ids, limit=1)
    if not found:
        raise NotFoundError(f"the project has no testbed {name}")
    found_changes = changes(connection, [run.id for run in found])
    newest = run_contexts.get(connection, found[-1].id).host_facts
    return TestbedFacts(newest, [(found[change.at], change) for change in reversed(found_changes)])
