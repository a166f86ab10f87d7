"""What the run's page adds to its Compare tables: their labels, the controls' options, and the records of an export."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from paceline.change_text import ChangeText
from paceline.compare_table import DESCRIPTION, MOST_COLUMNS, THREADS, Table, labelled
from paceline.pivots import values_by_parameter
from paceline.stats.within_run import Basis
from paceline.text import plural
from paceline_app.analysis.compare_tables import (
    CellReport,
    Filled,
    RatioReport,
    RunTables,
    TableLineReport,
    TableReport,
    wording,
)

_MOST_REFERENCES = 300  # In the list. A heading of a table leads to any other.


@dataclass(frozen=True)
class ShownTable:
    table: Table
    report: TableReport

    @cached_property
    def shared(self) -> dict[str, str]:
        """The params that all its results have alike, which its title gives once."""
        grid = self.table.grid
        values = zip(grid.down, map(set, zip(*grid.lines, strict=True)), strict=True)
        return {name: value for name, own in values if len(own) == 1 and (value := own.pop()) is not None}

    @property
    def groups(self) -> Iterator[tuple[str | None, list[TableLineReport]]]:
        """Its rows by their number of threads, where they differ in that."""
        for threads, rows in groupby(self.report.rows, lambda row: row.params.get(THREADS)):
            yield None if THREADS in self.shared else threads, list(rows)

    def labels(self, row: TableLineReport) -> list[tuple[str, str, str]]:
        """The parameter, the value and the text of each."""
        own = ((name, value) for name, value in row.params.items() if name != THREADS and name not in self.shared)
        return [(name, value, labelled(name, value)) for name, value in own]

    def change(self, cell: CellReport, ratio: RatioReport) -> ChangeText:
        return wording(cell.value or 0, ratio, self.report.unit, self.report.better)


def suits(tables: RunTables, result_count: int) -> bool:
    """Whether a run opens as tables: it was written for Compare, or most of its results have a neighbour in one."""
    sizes = (sum(map(len, table.grid.lines.values())) for table in tables.tables)
    is_for_compare = (
        all(DESCRIPTION in entry.params for entry in tables.entries) and len(tables.entries) == result_count
    )
    return is_for_compare or 2 * sum(size for size in sizes if size > 1) >= result_count


def options(tables: RunTables) -> tuple[list[str], list[str]]:
    """The parameters that can go across, and the values that can be the reference."""
    across: dict[str, None] = {}
    references: dict[str, dict[str, None]] = {}
    for table in tables.tables:
        entries = [entry for cells in table.grid.lines.values() for entry in cells.values()]
        for name, values in values_by_parameter(entries).items():
            if 1 < len(values) <= MOST_COLUMNS:
                across[name] = None
                references.setdefault(name, {}).update({f"{name}={one}": None for one in values if one is not None})
    fewest_first = sorted(references.values(), key=len)
    return sorted(across), [text for texts in fewest_first for text in texts][:_MOST_REFERENCES]


def ratios_in(filled: Sequence[Filled]) -> list[RatioReport]:
    return [cell.ratio for _, cell in _cells(filled) if cell.ratio]


def outcomes(ratios: Sequence[RatioReport]) -> Counter[str]:
    return Counter(ratio.outcome for ratio in ratios)


def bases(ratios: Sequence[RatioReport]) -> dict[Basis, str]:
    """What these intervals rest on, each with how many runs or rounds."""
    found: dict[Basis, str] = {}
    for basis in dict.fromkeys(ratio.basis for ratio in ratios):
        counts = [ratio.repeats for ratio in ratios if ratio.basis == basis]
        most = plural(max(counts), "round" if basis == "rounds" else "other run")
        found[basis] = most if min(counts) == max(counts) else f"{min(counts)} to {most}"
    return found


def records(filled: Sequence[Filled]) -> Iterator[dict[str, Any]]:
    """One for each cell, with a column for each parameter, as a spreadsheet's own pivot wants them."""
    names = dict.fromkeys(name for _, cell in _cells(filled) for name in cell.params)
    for table, cell in _cells(filled):
        record: dict[str, Any] = {"table": table.name, "name": cell.name} | {
            f"params.{name}": cell.params.get(name) for name in names
        }
        record |= {"metric": table.metric, "unit": table.unit, "shown_unit": table.shown_unit}
        record |= cell.model_dump(include={"value", "text", "rank", "error", "is_reference"})
        if cell.ratio:
            low, high = cell.ratio.interval or (None, None)
            record |= cell.ratio.model_dump(exclude={"interval"}) | {"change_low": low, "change_high": high}
        yield record


def _cells(filled: Sequence[Filled]) -> Iterator[tuple[TableReport, CellReport]]:
    return ((table, cell) for _, table in filled for row in table.rows for cell in row.cells if cell)
