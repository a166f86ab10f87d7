"""Refuses a table whose cells contradict its headings, or which may be read in two ways, and names the flag."""

import re
from collections import defaultdict
from dataclasses import dataclass

from paceline.errors import PacelineError
from paceline.formats.options import ReadOptions
from paceline.formats.tables.columns import Columns
from paceline.formats.tables.grid import TableRow
from paceline.formats.tables.headings import Heading
from paceline.formats.tables.inputs import Cell, by_benchmark, is_far_apart, is_round, looks_swept
from paceline.formats.tables.quantities import Numbers, parse_quantity
from paceline.units import SECONDS, parse_unit

# Most often these only describe a repeat. Where the values differ widely with them, they may be inputs.
_CIRCUMSTANCES = {
    *("host", "hostname", "host_name", "machine", "iterations", "samples", "range"),
    *("title", "message", "note", "notes", "comment", "comments"),
}
_VERSION = re.compile(r"\d\d?(?:\.\d\d?){0,2}")


@dataclass(frozen=True)
class Doubts:
    headings: list[Heading]
    rows: list[TableRow]
    columns: Columns
    numbers: Numbers
    options: ReadOptions

    def refuse_any(self) -> None:
        for index in self.columns.values:
            self._refuse_other_units(index)
        guessed = [] if self.options.columns else self.columns.values
        has_others = len(guessed) > 1 or bool(self.columns.undecided) or bool(self._statistics())
        for index in guessed if has_others else ():
            self._refuse_versions(index)
            self._refuse_bare_value(index)
            self._refuse_sweep(index)
        for index in self.columns.dropped:
            if self.headings[index].key in _CIRCUMSTANCES:
                self._refuse_circumstance(index)
            elif self.headings[index].role != "unused":
                self._refuse_sweep(index)

    def _statistics(self) -> list[int]:
        found = (self.columns.roles.get(role) for role in ("median", "mean"))
        return [index for index in found if index is not None and index not in self.columns.values]

    def _refuse_other_units(self, index: int) -> None:
        heading = self.headings[index]
        stated, is_alone = parse_unit(heading.unit or ""), len(self.columns.values) == 1
        for row in self.rows if stated.better else ():
            beside = row.cells[self.columns.roles["unit"]] if is_alone and "unit" in self.columns.roles else ""
            if parse_unit(beside).name == stated.name and parse_unit(beside) != stated:
                raise PacelineError(
                    f"line {row.line}: the unit {beside!r} contradicts the heading {heading.text!r}; mend one of them"
                )
            own = parse_unit(((quantity := parse_quantity(row.cells[index])) and quantity.unit) or "")
            if own.better and own.name != stated.name:
                raise PacelineError(
                    f"line {row.line}: {row.cells[index]!r} contradicts its heading, {heading.text!r}; "
                    "mend that, or name other columns with --column"
                )

    def _refuse_versions(self, index: int) -> None:
        heading = self.headings[index]
        if heading.text.lower() == "runtime" and all(_VERSION.fullmatch(row.cells[index]) for row in self.rows):
            raise self._either(index, "may hold times or versions")

    def _refuse_bare_value(self, index: int) -> None:
        """Whole numbers with no unit, beside a time that has one."""
        if self.headings[index].text.lower() != "value" or "unit" in self.columns.roles or self.options.unit:
            return
        others = (self.headings[other] for other in (*self.columns.values, *self._statistics()))
        is_bare = all(row.cells[index].isdecimal() for row in self.rows)
        if is_bare and any(parse_unit(other.unit or "").name == SECONDS for other in others):
            raise self._either(index, "may be a measurement, or the input of the one beside it")

    def _refuse_sweep(self, index: int) -> None:
        if looks_swept(self.headings[index].label, self._cells(index), self._may_drive_the_value(index)):
            raise self._either(index, "may be a measurement, or an input that tells rows apart")

    def _may_drive_the_value(self, index: int) -> bool:
        """Whether another column's values double within a benchmark, and this one is not headed as the result."""
        heading, others = self.headings[index], [other for other in self.columns.values if other != index]
        if not others or (heading.role and heading.text.lower() != "value"):
            return False
        groups = ([cell.value for cell in own] for own in by_benchmark(self._cells(others[0])))
        return any(max(values) > 2 * min(values) for values in groups)

    def _refuse_circumstance(self, index: int) -> None:
        if self.options.columns or self.options.params:
            return
        groups: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
        for row in self.rows:
            if (cell := self._cell(row, self.columns.values[0])) and _is_given(row.cells[index]):
                groups[cell.benchmark][row.cells[index]] = cell.value
        if any(is_far_apart(list(values.values())) for values in groups.values()):
            raise self._either(index, "differs between rows of one benchmark, and their values differ widely")

    def _either(self, index: int, doubt: str) -> PacelineError:
        text = self.headings[index].text
        return PacelineError(
            f"the column {text!r} {doubt}; if it is an input, pass --param {text!r}, "
            "and otherwise name each column of measurements with --column"
        )

    def _cells(self, index: int) -> list[Cell]:
        return [cell for row in self.rows if (cell := self._cell(row, index))]

    def _cell(self, row: TableRow, index: int) -> Cell | None:
        if not (quantity := parse_quantity(row.cells[index])) or (number := self.numbers.value(quantity)) is None:
            return None
        value = parse_unit(quantity.unit or "").convert(number)
        return Cell(self.columns.labels_of(row), value, number)


def _is_given(cell: str) -> bool:
    """Text, or a number that someone chose. A tool that calibrates its iterations gives odd ones."""
    if not cell.isdecimal() or len(cell) > 20:
        return bool(cell)
    return is_round(int(cell))
