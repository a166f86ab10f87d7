"""A comparison's rows laid out in two dimensions: a parameter across, or two testbeds side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from paceline.comparison import Row
from paceline.wire import Identity
from paceline_app.analysis.series import natural_order

_DEVICE = "device"


@dataclass(frozen=True)
class Pivot:
    """One benchmark's metric on one testbed."""

    first: Row
    across: str
    columns: list[str]
    lines: dict[str, dict[str, Row]]  # By the other parameters, then by column.


def by_benchmark(rows: Iterable[Row]) -> list[list[Row]]:
    """The rows that have parameters, grouped for `pivot`, in the order in which each group first appears."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        if row.params:
            groups.setdefault((row.testbed, row.suite, row.name, row.metric, row.unit), []).append(row)
    return list(groups.values())


def pivot(rows: Sequence[Row], across: str | None) -> Pivot:
    """A table with the parameter `across` in columns. Where the rows lack it, the one with the most values goes
    there.
    """
    names = dict.fromkeys(name for row in rows for name in row.params)
    values = {name: {row.params.get(name, "") for row in rows} for name in names}
    chosen = across if across and across in values else max(values, key=lambda name: len(values[name]))
    lines: dict[str, dict[str, Row]] = {}
    for row in rows:
        others = ", ".join(f"{name}={value}" for name, value in row.params.items() if name != chosen)
        lines.setdefault(others, {})[row.params.get(chosen, "")] = row
    ordered = {others: lines[others] for others in sorted(lines, key=natural_order)}
    return Pivot(rows[0], chosen, sorted(values[chosen], key=natural_order), ordered)


@dataclass(frozen=True)
class Pair:
    left: Row
    right: Row
    advantage: float | None  # How many times better the right is; below 1, it is worse.

    def flat(self) -> dict[str, Any]:
        shared = {field: getattr(self.right, field) for field in ("suite", "name", "params", "metric", "unit")}
        sides = {
            f"{side}_{field}": getattr(row, field)
            for side, row in (("left", self.left), ("right", self.right))
            for field in ("testbed", "head", "change", "verdict")
        }
        return shared | sides | {"advantage": self.advantage}


def side_by_side(every: Sequence[Row], chosen: Iterable[Row], left: str, right: str) -> list[Pair]:
    """The benchmarks on both testbeds with either row among `chosen`. They may differ in the parameter `device`."""
    on_left, on_right = ([row for row in every if row.testbed == testbed] for testbed in (left, right))
    partners = {_without_device(row): row for row in on_left} | {(row.suite, row.identity): row for row in on_left}
    ranks = {id(row): rank for rank, row in enumerate(chosen)}
    ranked = []
    for row in on_right:
        partner = partners.get((row.suite, row.identity)) or partners.get(_without_device(row))
        own = [ranks[id(each)] for each in (row, partner) if id(each) in ranks]
        if partner and own and partner.unit == row.unit:
            ranked.append((min(own), Pair(partner, row, _advantage(partner, row))))
    return [pair for _, pair in sorted(ranked, key=lambda each: each[0])]


def _without_device(row: Row) -> tuple[str, Identity]:
    params = {name: value for name, value in row.params.items() if name != _DEVICE}
    return row.suite, Identity.of(row.name, params, row.metric)


def _advantage(left: Row, right: Row) -> float | None:
    if not left.head or not right.head or left.head * right.head <= 0:
        return None
    return left.head / right.head if right.better == "lower" else right.head / left.head
