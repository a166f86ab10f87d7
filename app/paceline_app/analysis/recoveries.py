"""Telling where a series that got worse came back."""

from collections import defaultdict
from collections.abc import Sequence

from paceline_app.store.changes import StoredChange

RECOVERED_SHARE = 0.25  # A level has returned once no more than this share of the step is left.


def with_recoveries(in_order: Sequence[StoredChange]) -> list[StoredChange]:
    """A stream's changes, given oldest first, with `recovered_sha` set."""
    by_slot = defaultdict(list)
    for change in in_order:
        by_slot[change.slot].append(change)
    return [
        change._replace(recovered_sha=_recovery(change, own[index + 1 :]) if change.regression else None)
        for own in by_slot.values()
        for index, change in enumerate(own)
    ]


def _recovery(change: StoredChange, later_ones: Sequence[StoredChange]) -> str | None:
    level, is_relative = change.after, bool(change.in_turn)
    for later in later_ones:
        # The levels of pairs are those of one host at one time, so from a proven step on only ratios compare.
        is_relative |= bool(later.in_turn)
        level = level * later.after / later.before if is_relative and later.before else later.after
        if (level - change.before) / (change.after - change.before) <= RECOVERED_SHARE:
            return later.sha
    return None
