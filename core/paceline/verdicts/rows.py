"""Starting a series' row, and wording its change."""

import math

from paceline.change_text import ChangeText
from paceline.comparison import Row, Verdict
from paceline.evidence import Series


def new_row(series: Series, verdict: Verdict, reason: str, base: float | None = None, head: float | None = None) -> Row:
    """A row whose `change` follows from its two values. Its testbed and suite are left for `judge` to fill in."""
    change = head / base - 1 if base and head is not None else math.nan
    return Row(
        testbed="",
        suite="",
        name=series.identity.name,
        params=dict(series.identity.params),
        metric=series.identity.metric,
        unit=series.unit,
        better=series.better,
        base=base,
        head=head,
        change=change if math.isfinite(change) else None,
        verdict=verdict,
        reason=reason,
    )


def slowdown(row: Row, change: float) -> float:
    """A change of the row's value as the fraction by which it is worse: 1 if a time doubles, or a rate halves."""
    if row.base and row.base < 0:
        return -change if row.better == "lower" else change
    if row.better == "lower":
        return change
    return 1 / (1 + change) - 1 if change > -1 else math.inf


def may_be_worse(row: Row, resolution: float) -> bool:
    """Whether the row's interval reaches a slowdown of this size."""
    return any(slowdown(row, end) >= resolution for end in row.interval or ())


def describe_change(series: Series, base: float, fraction: float) -> str:
    """A signed fraction of the base's size as `20% slower`, or as `3.0% lower` for what is not a time."""
    return ChangeText.between(base, base + fraction * abs(base), series.unit, series.better).words
