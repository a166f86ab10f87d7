"""What results state about themselves, as it bears on their rows: a floor of their own, and the work behind a rate."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from paceline.comparison import Row
from paceline.evidence import Evidence, Statement
from paceline.policy import Policy
from paceline.rates import Rate, rates_of
from paceline.units import format_percent
from paceline.wire import Identity, Result, Sampled


class Statements(NamedTuple):
    """Those of one series, on each side."""

    base: Sequence[Statement] = ()
    head: Sequence[Statement] = ()

    @classmethod
    def of_pairs(cls, results: Sequence[Result]) -> Self:
        return cls(statements_in(result.baseline for result in results), statements_in(results))

    def floor(self, policy: Policy, testbed: str, suite: str, identity: Identity) -> float:
        return policy.floor_for(testbed, suite, identity, *([one.floor for one in side] for side in self))

    def annotate(self, row: Row, policy: Policy) -> None:
        """Give the row its rates, and say so if it is a regression only by the base's floor."""
        base_work, head_work = (next((one.work for one in reversed(side) if one.work), None) for side in self)
        if row.verdict != "added":  # The same benchmark did the same work before it said so.
            base_work = base_work or head_work
        base, head = rates_of(base_work, row.base, row.unit), rates_of(head_work, row.head, row.unit)
        row.rates = tuple(Rate(unit, base.get(unit), head.get(unit)) for unit in head or base)
        if row.verdict == "regression" and row.change is not None:
            place = policy, row.testbed, row.suite, row.identity
            if abs(row.change) <= Statements(self.head, self.head).floor(*place):
                row.reason += f"; the base's floor of {format_percent(self.floor(*place))} holds until this has landed"


def statements_in(sides: Iterable[Sampled | None]) -> list[Statement]:
    return [Statement(side.floor, side.work) for side in sides if side and (side.work or side.floor is not None)]


def statements_of(evidence: Evidence) -> dict[int, Statements]:
    """By column, for those that have any."""
    found = {}
    for column in {*evidence.base_statements, *evidence.head_statements, *evidence.paired}:
        paired = Statements.of_pairs(evidence.paired.get(column, ()))
        base = [*evidence.base_statements.get(column, ()), *paired.base]
        head = [*evidence.head_statements.get(column, ()), *paired.head]
        if base or head:
            found[column] = Statements(base, head)
    return found
