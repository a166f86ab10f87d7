"""What differs between the profiles that two sides of a result carry as attachments, which anyone may have written."""

from collections.abc import Mapping
from typing import NamedTuple, TypeGuard

from paceline.comparison import Row
from paceline.units import SECONDS
from paceline.wire import LARGEST_SAMPLE, Sampled

_LEAST_GROWTH = 0.01  # Of all the growth. One more operator spreads its instructions over a hundred functions.
_LEAST_TIME = 0.05  # Of all operators' time.
# Each side's table is one brief reading under a profiler, in which any operator's time moves by tens of percent.
_LEAST_RATIO = 1.5
_LEAST_SHARE = 0.25  # Of the change that the timing proved.
_KEPT_ENTRIES = 300  # Of a profile. Every run stores one for each benchmark.


class OperatorCost(NamedTuple):
    """In one iteration."""

    calls: float = 0
    seconds: float = 0


class OperatorChange(NamedTuple):
    name: str
    base: OperatorCost
    head: OperatorCost


def grown_functions(base: Sampled, head: Sampled) -> list[tuple[str, float]]:
    """Functions and the instructions that each gained in an iteration, the largest first."""
    before, after = _functions(base), _functions(head)
    if not before:
        return []
    growth = {name: gain for name, count in after.items() if (gain := count - before.get(name, 0)) > 0}
    least = sum(growth.values()) * _LEAST_GROWTH
    return sorted((item for item in growth.items() if item[1] >= least), key=lambda item: -item[1])


def is_proven(row: Row) -> bool:
    """Whether the row moved beyond noise. Only then can a difference between two profiles' times mean anything."""
    return row.verdict in ("regression", "improvement")


def changed_operators(row: Row, base: Sampled, head: Sampled) -> list[OperatorChange]:
    """Operators whose calls changed, then those whose time bears out the row's change, each the largest first."""
    before, after = _operators(base), _operators(head)
    if before is None or after is None or (row.touched is False and not is_proven(row)):
        return []
    absent = OperatorCost()
    changes = [OperatorChange(name, before.get(name, absent), after.get(name, absent)) for name in after | before]
    changes.sort(key=lambda change: -abs(change.head.seconds - change.base.seconds))
    least = sum(cost.seconds for cost in before.values()) * _LEAST_TIME
    counted = [change for change in changes if _calls_differ(change)]
    return counted + [change for change in changes if not _calls_differ(change) and _bears_out(change, row, least)]


def _calls_differ(change: OperatorChange) -> bool:
    # They are means, which a call that happens only now and then moves by a fraction.
    return abs(change.head.calls - change.base.calls) >= 0.5


def _bears_out(change: OperatorChange, row: Row, least: float) -> bool:
    if not is_proven(row) or row.touched is False or row.profiled:  # A profile has many samples, and has spoken.
        return False
    if row.unit == SECONDS and row.base is not None and row.head is not None:
        least = max(least, abs(row.head - row.base) * _LEAST_SHARE)
    quick, slow = change.base.seconds, change.head.seconds
    if row.verdict == "improvement":
        quick, slow = slow, quick
    return slow - quick > least and slow > quick * _LEAST_RATIO


def _functions(side: Sampled) -> dict[str, float]:
    profile = (side.attachments or {}).get("functions")
    return {name: count for name, count in profile.items() if _is_number(count)} if isinstance(profile, dict) else {}


def _operators(side: Sampled) -> dict[str, OperatorCost] | None:
    table = (side.attachments or {}).get("operators")
    if not isinstance(table, dict):
        return None
    return {
        name: OperatorCost(calls, seconds)
        for name, cost in table.items()
        if isinstance(cost, dict)
        and _is_number(calls := cost.get("calls"))
        and _is_number(seconds := cost.get("seconds"))
    }


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and abs(value) < LARGEST_SAMPLE


def largest(costs: Mapping[str, float]) -> list[str]:
    """The names that a stored profile keeps, the costliest first."""
    return sorted(costs, key=lambda name: (-costs[name], name))[:_KEPT_ENTRIES]
