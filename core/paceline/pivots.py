"""One benchmark's results in two dimensions: a column for each value of one parameter, and a line for the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

Value = str | None  # A parameter's; None where a result lacks that parameter.


class Parametrised(Protocol):
    @property
    def params(self) -> Mapping[str, str]: ...


Item = TypeVar("Item", bound=Parametrised)


@dataclass(frozen=True)
class Pivot(Generic[Item]):
    across: str | None  # With None there is one column, whose value is None.
    columns: list[Value]
    down: list[str]  # The other parameters.
    lines: dict[tuple[Value, ...], dict[Value, Item]]  # By the values of `down`, then by column.


def values_by_parameter(items: Sequence[Parametrised]) -> dict[str, list[Value]]:
    """Each parameter's distinct values. Like all else here, they are in the order in which they first appear."""
    names = dict.fromkeys(name for item in items for name in item.params)
    return {name: list(dict.fromkeys(item.params.get(name) for item in items)) for name in names}


def pivot(items: Sequence[Item], across: str | None, down: Sequence[str]) -> Pivot[Item]:
    """The items must differ in these parameters, since a cell holds one."""
    lines: dict[tuple[Value, ...], dict[Value, Item]] = {}
    columns: dict[Value, None] = {}
    for item in items:
        column = None if across is None else item.params.get(across)
        columns[column] = None
        lines.setdefault(tuple(map(item.params.get, down)), {})[column] = item
    return Pivot(across, list(columns), list(down), lines)
