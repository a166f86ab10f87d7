"""A CSV file that a tool wrote, so that its columns are known. A spreadsheet may have saved it since."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.source import Source
from paceline.formats.tables.grid import TableHeader, TableRow, early_rows, read_grid
from paceline.formats.tables.headings import Heading, parse_heading
from paceline.formats.tables.quantities import Numbers, parse_quantity

_LINES_BEFORE_HEADER = 10_000  # A build's output may come first.
_LONGEST_HEADER = 100_000


def find_tool_header(source: Source, marks: Sequence[str], others: Sequence[str] = ()) -> TableHeader | None:
    """The first row that has all the headings `marks`. Those and `others` are in lower case and without units.

    They come back in that spelling, whatever their case, spaces and underscores in the file.
    """
    spellings = {_squeezed(text): text for text in (*marks, *others)}
    wanted = list(map(_squeezed, marks))
    for number, line in enumerate(source.lines[:_LINES_BEFORE_HEADER], 1):
        squeezed = _squeezed(line[:_LONGEST_HEADER])
        for separator, row in early_rows(line) if all(mark in squeezed for mark in wanted) else ():
            headings = [_respelt(parse_heading(cell), spellings) for cell in row.cells]
            if {heading.label for heading in headings} >= set(marks):
                return TableHeader(separator, number, headings)
    return None


def _squeezed(text: str) -> str:
    return text.lower().replace("_", "").replace(" ", "")


def _respelt(heading: Heading, spellings: Mapping[str, str]) -> Heading:
    label = spellings.get(_squeezed(heading.text)) or spellings.get(_squeezed(heading.label))
    return replace(heading, label=label) if label else heading


class ToolTable:
    def __init__(
        self, source: Source, header: TableHeader | None, is_numeric: Callable[[str], object], found: Collector
    ) -> None:
        """`is_numeric` says, of a heading's label, whether its cells tell the file's decimal mark."""
        if not header:
            raise PacelineError(source.json_problem or "it is in none of the forms that this tool writes")
        header, self.rows = read_grid(source.without_crashes(source.log), header, found)
        self.headings = header.headings
        self._columns = {heading.label: index for index, heading in reversed(list(enumerate(self.headings)))}
        numeric = [index for index, heading in enumerate(self.headings) if is_numeric(heading.label)]
        cells = ((row.line, row.cells[index]) for row in self.rows for index in numeric)
        self._numbers = Numbers(cells, header.separator, found)
        if self.rows and self.rows[-1].is_headed_total and any(map(self._sums_the_rest, numeric)):
            found.note(f"line {self.rows.pop().line}: left out the row of totals")

    def _sums_the_rest(self, index: int) -> bool:
        """A benchmark may be called `total` too."""
        *numbers, last = (self.number(row.cells[index]) for row in self.rows)
        rest = [number for number in numbers if isinstance(number, float)]
        return (
            isinstance(last, float)
            and len(rest) > 1
            and last > max(rest)
            and math.isclose(sum(rest), last, rel_tol=1e-5)
        )

    def column(self, heading: str) -> int | None:
        return self._columns.get(heading)

    def cell(self, row: TableRow, heading: str) -> str:
        return "" if (index := self.column(heading)) is None else row.cells[index]

    def number(self, cell: str) -> float | str | None:
        """The number in a cell that has no unit. Other text stays as it is, for the collector to name."""
        quantity = parse_quantity(cell)
        return self._numbers.value(quantity) if quantity and not quantity.unit else cell or None

    def quantity(self, row: TableRow, heading: str) -> tuple[float | None, str]:
        """A cell's number, with its own unit or else its heading's."""
        if (index := self.column(heading)) is None or not (quantity := parse_quantity(row.cells[index])):
            return None, ""
        return self._numbers.value(quantity), quantity.unit or self.headings[index].unit or ""
