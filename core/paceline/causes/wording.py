"""A cause as one sentence, the same in the terminal, the comment, a check and the pages."""

from collections.abc import Callable, Sequence
from typing import Protocol

from paceline.text import short_sha
from paceline.wire import Cause, Place

NOTHING_NAMED = "The profiles name no cause: no function grew by more than their sampling error."


class Explained(Protocol):
    """A comparison's row, or a change on trunk."""

    @property
    def causes(self) -> Sequence[Cause]: ...

    @property
    def profiled(self) -> bool: ...


def location(place: Place) -> str:
    """`lib/parse.py:12`, or as much of that as is known."""
    return ":".join(str(part) for part in (place.file, place.file and place.line) if part)


def plain_place(place: Place) -> str:
    return f"{place.function} ({where})" if (where := location(place)) else place.function


def format_calls(calls: float) -> str:
    return f"{calls:,.0f}" if calls >= 100 else f"{calls:.3g}"


def describe_calls(by_side: Sequence[float | None], unknown: str = "–") -> str:
    """`0 → 50`, from the base to the head."""
    if all(calls is None for calls in by_side):
        return unknown
    return " → ".join("–" if calls is None else format_calls(calls) for calls in by_side)


def describe_cause(cause: Cause, show: Callable[[Place], str] = plain_place, quote: Callable[[str], str] = str) -> str:
    """`show` gives a function with its line, and `quote` the measured code's other words, as the surface needs them."""
    standing = "was changed" if cause.changed else "is unchanged"
    if cause.detail:
        called = f"{show(cause.callee)}, called from " if cause.callee else ""
        return f"{quote(cause.detail)}, in {called}{show(cause)}, which {standing}."
    if cause.indirect and not cause.callee:
        return f"{show(cause)} was changed. It takes none of the time itself, but may steer the code that does."
    share = f"{cause.callee_share or cause.share:.0%} of the slowdown is"
    if not (callee := cause.callee):
        return f"{share} in {show(cause)}{_counts(cause)}, which {standing}."
    if cause.indirect:
        return f"{share} under {show(callee)}, which is unchanged. The only edit found in its reach is {show(cause)}."
    counts = _counts(callee)
    return f"{share} under {show(callee)}{counts}{',' * bool(counts)} from {show(cause)}, which {standing}."


def describe_row(row: Explained, show: Callable[[Place], str] = plain_place, quote: Callable[[str], str] = str) -> str:
    """Its top cause, or that there is none; empty if none was looked for."""
    return describe_cause(row.causes[0], show, quote) if row.causes else NOTHING_NAMED * row.profiled


def describe_range(base: str, head: str) -> str:
    """What must be said of causes that were not found between a commit and its parent."""
    return f"Profiled between {short_sha(base)} and {short_sha(head)}, so this may come from any commit in that range."


def _counts(place: Place) -> str:
    if not place.calls:
        return ""
    before, after = map(format_calls, place.calls)
    times = "once" if after == "1" else f"{after} times"
    return f", now called {times} where it was {before}" * (before != after)
