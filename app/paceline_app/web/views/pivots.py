"""A comparison's rows laid out in two dimensions: a parameter across, or two testbeds side by side."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from paceline import pivots
from paceline.change_text import ChangeText
from paceline.comparison import Row
from paceline.policy import Policy
from paceline.stats.steps.change import reaches_floor
from paceline.wire import Identity
from paceline_app.analysis import sizes
from paceline_app.analysis.series import natural_order
from paceline_app.store.changes import size_of

_DEVICE = "device"
_SIGMAS = 3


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
    values = pivots.values_by_parameter(rows)
    chosen = across if across and across in values else max(values, key=lambda name: len(values[name]))
    grid = pivots.pivot(rows, chosen, [name for name in values if name != chosen])
    lines = {
        ", ".join(f"{name}={value}" for name, value in zip(grid.down, others, strict=True) if value is not None): {
            column or "": row for column, row in line.items()
        }
        for others, line in grid.lines.items()
    }
    ordered = {others: lines[others] for others in sorted(lines, key=natural_order)}
    return Pivot(rows[0], chosen, sizes.in_order({column or "" for column in grid.columns}), ordered)


@dataclass(frozen=True)
class Pair:
    left: Row
    right: Row
    floor: float

    @property
    def shared(self) -> Row:
        """For a label, without the parameter in which the two differ."""
        return replace(
            self.right, params=dict(each for each in self.right.params.items() if each in self.left.params.items())
        )

    @property
    def text(self) -> ChangeText:
        """The right against the left."""
        return ChangeText.between(self.left.head, self.right.head, self.right.unit, self.right.better)

    @property
    def difference(self) -> Literal["below floor", "within noise", "beyond noise"] | None:
        """None where a value is missing, or trunk has not shown how noisy both are."""
        left, right = self.left, self.right
        if left.head is None or right.head is None:
            return None
        if not reaches_floor(self.floor, left.head, right.head):
            return "below floor"
        if left.noise is None or right.noise is None:
            return None
        least = _SIGMAS * math.hypot(left.noise, right.noise)
        return "beyond noise" if size_of(left.head, right.head) > least else "within noise"

    def flat(self) -> dict[str, Any]:
        shared = {field: getattr(self.shared, field) for field in ("suite", "name", "params", "metric", "unit")}
        sides = {
            f"{side}_{field}": getattr(row, field)
            for side, row in (("left", self.left), ("right", self.right))
            for field in ("testbed", "params", "head", "change", "verdict")
        }
        return shared | sides | {"advantage": _advantage(self.left, self.right), "difference": self.difference}


def two_testbeds(testbeds: Sequence[str], left: str | None, right: str | None) -> tuple[str, str | None]:
    """Those that were asked for, where they exist and differ; else the first that do."""
    first = left if left and left in testbeds else next((name for name in testbeds if name != right), right or "")
    others = [name for name in testbeds if name != first]
    return first, right if right in others else next(iter(others), None)


def side_by_side(
    every: Sequence[Row], chosen: Iterable[Row], left: str, right: str | None, policy: Policy
) -> list[Pair]:
    """The benchmarks on both testbeds with either row among `chosen`. They may differ in the parameter `device`."""
    on_left, on_right = ([row for row in every if row.testbed == testbed] for testbed in (left, right))
    partners = {_without_device(row): row for row in on_left} | {(row.suite, row.identity): row for row in on_left}
    ranks = {id(row): rank for rank, row in enumerate(chosen)}
    ranked = []
    for row in on_right:
        partner = partners.get((row.suite, row.identity)) or partners.get(_without_device(row))
        own = [ranks[id(each)] for each in (row, partner) if id(each) in ranks]
        if partner and own and (partner.unit, partner.better) == (row.unit, row.better):
            ranked.append((min(own), Pair(partner, row, policy.floor_for(row.testbed, row.suite, row.identity))))
    return [pair for _, pair in sorted(ranked, key=lambda each: each[0])]


def _without_device(row: Row) -> tuple[str, Identity]:
    params = {name: value for name, value in row.params.items() if name != _DEVICE}
    return row.suite, Identity.of(row.name, params, row.metric)


def _advantage(left: Row, right: Row) -> float | None:
    """How many times better the right is; below 1, it is worse."""
    if not left.head or not right.head or left.head * right.head <= 0:
        return None
    return left.head / right.head if right.better == "lower" else right.head / left.head
