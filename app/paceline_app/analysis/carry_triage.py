"""Which of the changes just found are ones that were triaged, and so take that triage."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from paceline_app.analysis.find_changes import NEARBY, TrunkHistory
from paceline_app.store.changes import StoredChange, is_much_larger, size_of
from paceline_app.store.triage import TriagedChange

_FURTHEST = 10  # Measured commits that a change may move, if it still leads from the same level to the same level.

TipAt = Callable[[datetime], int]  # The position of the newest commit that had been measured by then.


class Cover(NamedTuple):
    """The triage that a change takes."""

    records: list[TriagedChange]  # Of one change, under each name that its series has had.
    is_part: bool  # Whether another change is the one that was triaged, and this a part of it that now stands alone.

    @property
    def event_id(self) -> int:
        return self.records[0].event_id


def by_column(history: TrunkHistory, triaged: Sequence[TriagedChange]) -> Mapping[int, list[list[TriagedChange]]]:
    """For each series as it is joined now, the records of each of its triaged changes."""
    grouped: dict[int, dict[tuple[int, str], list[TriagedChange]]] = defaultdict(lambda: defaultdict(list))
    for record in triaged:
        grouped[history.column_of(record.slot)][record.event_id, record.sha].append(record)
    return {column: list(found.values()) for column, found in grouped.items()}


def covers(
    history: TrunkHistory, found: Sequence[StoredChange], triaged: Sequence[list[TriagedChange]], tip_at: TipAt
) -> dict[int, Cover]:
    """By their places in `found`, the changes of one series that its `triaged` ones cover.

    A triaged change stands for one change, the nearest, so that a second step beside it is news.
    """
    pairs = [
        (index, number)
        for index, change in enumerate(found)
        for number, records in enumerate(triaged)
        if _may_be(history, records[0], change, tip_at)
    ]

    def closeness(pair: tuple[int, int]) -> tuple[float, float, int]:
        change, seen = found[pair[0]], triaged[pair[1]][0]
        return history.shift(seen, change), -seen.triaged.timestamp(), -seen.event_id

    covered: dict[int, Cover] = {}
    taken: dict[int, list[StoredChange]] = defaultdict(list)
    for may_merge, (index, number) in itertools.product((False, True), sorted(pairs, key=closeness)):
        change, seen = found[index], triaged[number][0]
        if index in covered or (taken[number] and not _is_part(change, taken[number], seen)):
            continue
        # Several steps that were each triaged may now be found as one.
        merged = [triaged[other][0] for own, other in pairs if may_merge and own == index and not taken[other]]
        if not _has_grown(change, [seen, *merged]):
            covered[index] = Cover(triaged[number], is_part=bool(taken[number]))
            taken[number].append(change)
    return covered


def _may_be(history: TrunkHistory, seen: TriagedChange, change: StoredChange, tip_at: TipAt) -> bool:
    if (seen.after > seen.before) != change.is_increase or (change.regression and not _was_worse(seen)):
        return False
    if (gap := history.gap(seen, change)) < 0 or (seen.previous_sha, seen.sha) == (change.previous_sha, change.sha):
        return True
    if change.in_turn and not history.has_point(seen.sha):
        return False  # Without points, distance says nothing, and what was triaged was proven at another commit.
    half = abs(seen.after - seen.before) / 2
    same_levels = abs(change.before - seen.before) < half and abs(change.after - seen.after) < half
    return gap < (_FURTHEST if same_levels else NEARBY) and not history.began_after(change, tip_at(seen.triaged))


def _was_worse(seen: TriagedChange) -> bool:
    return (seen.after > seen.before) == (seen.better == "lower")


def _is_part(change: StoredChange, others: Sequence[StoredChange], seen: TriagedChange) -> bool:
    """Whether most of `change` fits into what `others` leave of the triaged one."""
    left = abs(seen.after - seen.before) - sum(abs(other.after - other.before) for other in others)
    return abs(change.after - change.before) / 2 < left


def _has_grown(change: StoredChange, seen: Sequence[TriagedChange]) -> bool:
    levels = [level for each in seen for level in (each.before, each.after)]
    low, high = min(levels), max(levels)
    if low * high > 0 and change.before * change.after > 0:
        return is_much_larger(change.size, size_of(low, high))
    return is_much_larger(abs(change.after - change.before) / (high - low), 1)
