"""A CSV file that a tool wrote, so that its columns are known. A spreadsheet may have saved it since."""

from collections.abc import Callable, Sequence

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.source import Source
from paceline.formats.tables.grid import TableHeader, TableRow, early_rows, read_grid
from paceline.formats.tables.headings import parse_heading
from paceline.formats.tables.quantities import Numbers, parse_quantity

_LINES_BEFORE_HEADER = 10_000  # A build's output may come first.
_LONGEST_HEADER = 100_000


def find_tool_header(source: Source, marks: Sequence[str]) -> TableHeader | None:
    """The first row that has all these headings, which are given in lower case and without units."""
    for number, line in enumerate(source.lines[:_LINES_BEFORE_HEADER], 1):
        if len(line) < _LONGEST_HEADER and all(mark in line.lower() for mark in marks):
            for separator, row in early_rows(line):
                headings = [parse_heading(cell) for cell in row.cells]
                if all(any(heading.is_among([mark]) for heading in headings) for mark in marks):
                    return TableHeader(separator, number, headings)
    return None


class ToolTable:
    def __init__(
        self, source: Source, header: TableHeader | None, is_numeric: Callable[[str], object], found: Collector
    ) -> None:
        """`is_numeric` says, of a heading in lower case, whether its cells tell the file's decimal mark."""
        if not header:
            raise PacelineError(source.json_problem or "it is in none of the forms that this tool writes")
        header, self.rows = read_grid(source.without_crashes(source.log), header, found)
        self.headings = header.headings
        self._columns = {
            text.lower(): index
            for index, each in reversed(list(enumerate(self.headings)))
            for text in (each.label, each.text)
        }
        numeric = [index for index, heading in enumerate(self.headings) if is_numeric(heading.text.lower())]
        cells = ((row.line, row.cells[index]) for row in self.rows for index in numeric)
        self._numbers = Numbers(cells, header.separator, found)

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
