"""The other runs of a run's commit and stream, and how each differs from it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paceline.change_text import ChangeText
from paceline.facts import describe_changes, flattened
from paceline.units import SECONDS
from paceline.wire import Identity
from paceline_app.store import catalog, results, run_contexts, runs, slot_sets, streams
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.runs import StoredRun

_MOST_READ, _MOST_SHOWN = 500, 5


class Gap(NamedTuple):
    identity: Identity
    change: ChangeText


@dataclass(frozen=True)
class OtherRun:
    """Its changes are from this run to the other."""

    run: StoredRun
    facts: str  # Those that differ.
    shared: int  # The series with a value in both.
    typical: ChangeText | None  # The median change, in cost.
    widest: Gap | None


class OtherRuns(NamedTuple):
    shown: list[OtherRun]
    has_more: bool


def of(connection: Connection, project_id: int, run: StoredRun) -> OtherRuns:
    """The newest few, with repeats before other files and shards."""
    found = runs.newest(connection, project_id, limit=_MOST_READ, stream_ids=[run.stream_id], commits=[run.sha])
    others, slots = [each for each in found if each.id != run.id and each.sha == run.sha], slot_sets.unpack(run.slots)
    if not (chosen := sorted(others, key=lambda each: not slots & slot_sets.unpack(each.slots))[:_MOST_SHOWN]):
        return OtherRuns([], False)
    known = catalog.of_runs(connection, streams.get(connection, run.stream_id), [run])
    own, *rows = results.matrix(connection, known, [[each] for each in (run, *chosen)]).values.tolist()
    contexts = run_contexts.of_runs(connection, [each.id for each in (run, *chosen)])
    facts = {run_id: flattened(context.host_facts) for run_id, context in contexts.items()}
    shown = []
    for other, row in zip(chosen, rows, strict=True):
        here, there = facts[run.id], facts[other.id]
        changes = {name: [value, there[name]] for name, value in here.items() if there.get(name, value) != value}
        shown.append(OtherRun(other, describe_changes(changes), *_differences(known, own, row)))
    return OtherRuns(shown, len(others) > len(shown))


def _differences(known: Catalog, own: list[float], other: list[float]) -> tuple[int, ChangeText | None, Gap | None]:
    values = np.array([own, other])
    shared = np.flatnonzero(~np.isnan(values).any(axis=0)).tolist()
    if not shared:
        return 0, None, None
    base, head = values[:, shared]
    is_positive = (base > 0) & (head > 0)
    effects = np.log(np.where(is_positive, head, 1)) - np.log(np.where(is_positive, base, 1))
    column = shared[int(np.argmax(np.where(is_positive | (base == head), np.abs(effects), np.inf)))]
    identity, unit, better, _ = known.series[column]
    costs = effects * [1 if known.series[each].better == "lower" else -1 for each in shared]
    are_times = all(known.series[each].unit == SECONDS for each in shared)
    typical = ChangeText(float(np.expm1(np.median(costs).clip(max=700))), SECONDS if are_times else "")
    gap = Gap(identity, ChangeText.between(own[column], other[column], unit, better))
    return len(shared), typical, gap if own[column] != other[column] else None
