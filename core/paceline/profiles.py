"""What differs between the profiles that two sides of a result carry as attachments, which anyone may have written."""

from collections.abc import Mapping
from typing import NamedTuple, TypeGuard

from paceline.wire import LARGEST_SAMPLE, Sampled

_LEAST_GROWTH = 0.01  # Of all the growth. One more operator spreads its instructions over a hundred functions.
_LEAST_TIME = 0.05  # Of all operators' time.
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


def changed_operators(base: Sampled, head: Sampled) -> list[OperatorChange]:
    """Operators whose number of calls changed, then those whose time did, each with the largest change first."""
    before, after = _operators(base), _operators(head)
    if before is None or after is None:
        return []
    absent = OperatorCost()
    changes = [OperatorChange(name, before.get(name, absent), after.get(name, absent)) for name in after | before]

    def size(change: OperatorChange) -> tuple[bool, float]:
        return change.base.calls != change.head.calls, abs(change.head.seconds - change.base.seconds)

    least = sum(cost.seconds for cost in before.values()) * _LEAST_TIME
    return sorted((change for change in changes if size(change) > (False, least)), key=size, reverse=True)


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
