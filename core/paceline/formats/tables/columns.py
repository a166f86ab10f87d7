"""Decides what each column of a table is: from the user's flags, else its heading, else its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.tables.grid import TableRow
from paceline.formats.tables.headings import Heading
from paceline.formats.tables.inputs import names_an_input
from paceline.formats.tables.outcomes import NOTHING, PASSED, SKIPPED, says_failed
from paceline.formats.tables.quantities import Numbers, parse_quantity
from paceline.units import SECONDS, direction_in, parse_unit, words_in

STATISTICS = ("median", "mean", "min", "max", "spread")
_APART = ("name", "metric", "commit", "date", "testbed", "branch")  # Rows that differ in these are never pooled.
_HEADLINES = ("value", "time", "median", "mean", "min")  # Best first.
_RESULT_WORDS = {"measured", "measurement", "value", "result", "elapsed"}
_DATE = re.compile(r"\d{1,4}[-/.](?!\d+[eE]-)\w{1,3}[-/.]\d{2,4}(?![\d.,])")  # Not 2.1e-09.
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_EPOCH = re.compile(r"1\d{9}(?:\d{3})?")


@dataclass
class Columns:
    roles: dict[str, int] = field(default_factory=dict)  # The first column of each role.
    headline: int | None = None
    values: list[int] = field(default_factory=list)  # The headline too. With no name column, each is a benchmark.
    params: list[int] = field(default_factory=list)
    undecided: list[int] = field(default_factory=list)  # Fractions without a unit: measurements or parameters?
    further_names: list[int] = field(default_factory=list)  # They are parameters if they tell rows apart.
    dropped: list[int] = field(default_factory=list)  # Not read, though they may tell rows apart.
    is_history: bool = False  # Otherwise the rows of one day are one run, whatever their time stamps.

    def labels_of(self, row: TableRow) -> tuple[str, ...]:
        """Rows that agree in these are repeats."""
        cells = {role: row.cells[self.roles[role]] for role in _APART if role in self.roles}
        if "date" in cells and not self.is_history:
            cells["date"] = day_of(cells["date"])
        return *cells.values(), *(row.cells[index] for index in self.params)


def day_of(date: str) -> str:
    return date.replace("T", " ").partition(" ")[0]


def assign_columns(headings: list[Heading], rows: list[TableRow], found: Collector, is_history: bool) -> Columns:
    options = found.options
    columns = Columns(values=named_columns(options.columns, headings), params=named_columns(options.params, headings))
    columns.is_history = is_history
    unknown = _assign_roles(columns, headings, rows)
    if "name" not in columns.roles:
        _choose_name(columns, unknown, rows)
    headlines = [columns.roles[role] for role in _HEADLINES if role in columns.roles]
    if "value" in columns.roles and "time" in columns.roles:
        unknown.append(columns.roles["time"])
    if not options.columns:
        columns.values = headlines[:1]
    for index in unknown:
        _place_unknown(index, headings[index], rows, columns, found)
    if options.columns:
        columns.dropped += [index for index in headlines[:1] if headings[index].role in ("value", "time")]
    if not columns.values:
        shown = ", ".join(heading.text for heading in headings[:20] if heading.text)
        raise PacelineError(f"none of the columns ({shown}) is known to hold the values; name one with --column")
    if "name" not in columns.roles:
        found.note("no column holds names, so each column of values is a benchmark, named by its heading")
    elif len(columns.values) == 1 or columns.values[0] in headlines:
        columns.headline = columns.values[0]
    _take_further_names(columns, headings, rows, found)
    return columns


def _assign_roles(columns: Columns, headings: list[Heading], rows: list[TableRow]) -> list[int]:
    """Place the columns whose headings tell, and return the others."""
    has_value = any(heading.role in _HEADLINES and heading.role != "time" for heading in headings)
    unknown = []
    for index, heading in enumerate(headings):
        cells = [cell for row in rows if (cell := row.cells[index])]
        if index in columns.values or index in columns.params or not cells:
            continue
        role = _role_of(heading, cells, has_value)
        if role == "label" or (role == "name" and role in columns.roles):
            columns.further_names.append(index)
        elif role == "unused":
            columns.dropped.append(index)
        elif role == "param":
            columns.params.append(index)
        elif role is None or (role in ("value", "time") and role in columns.roles):
            unknown.append(index)
        else:
            columns.roles.setdefault(role, index)
    return unknown


def _role_of(heading: Heading, cells: list[str], has_value: bool) -> str | None:
    """The heading's role, unless the cells say otherwise: a `Runtime` of `onnx` is no time."""
    if heading.role == "time" and _holds_dates(cells[0], has_value):
        return "date"
    if heading.role is None and all(map(_MOMENT.match, cells)) and not all(":00:00" in cell for cell in cells):
        return "unused"  # When it ran.
    if heading.key in ("id", "index", "sample") and not any(re.search(r"\d", cell) for cell in cells):
        return "label"
    if heading.role not in _HEADLINES or any(map(parse_quantity, cells)):
        return heading.role
    words = {cell.casefold() for cell in cells if not says_failed(cell)} - NOTHING - SKIPPED
    if not words and heading.label.lower() != "result":
        return heading.role
    return "status" if words <= PASSED else None


def _take_further_names(columns: Columns, headings: list[Heading], rows: list[TableRow], found: Collector) -> None:
    """Of `benchmark` and `case`, the second is a parameter where the first does not tell it."""
    for index in columns.further_names:
        benchmarks = {columns.labels_of(row) for row in rows}
        if len({(*columns.labels_of(row), row.cells[index]) for row in rows}) > len(benchmarks):
            _take_as_param(index, headings[index], columns, found)


def named_columns(wanted: Sequence[str], headings: list[Heading]) -> list[int]:
    indexes = {
        text.casefold(): index for index, heading in enumerate(headings) for text in (heading.label, heading.text)
    }
    if missing := [text for text in wanted if text.casefold() not in indexes]:
        raise PacelineError(f"there is no column {missing[0]!r} among {', '.join(h.text for h in headings[:20])}")
    return [indexes[text.casefold()] for text in wanted]


def _holds_dates(cell: str, has_value: bool) -> bool:
    return bool(_DATE.match(cell) or (has_value and _EPOCH.fullmatch(cell)))


def _choose_name(columns: Columns, unknown: list[int], rows: list[TableRow]) -> None:
    """With no column headed as the name, the metric or the first column of text serves."""
    if not columns.values and not columns.roles.keys() & _HEADLINES and columns.roles.keys() & {"date", "commit"}:
        return
    if index := [index for index in unknown if not any(parse_quantity(row.cells[index]) for row in rows)][:1]:
        columns.roles["name"] = index[0]
        unknown.remove(index[0])
    elif "metric" in columns.roles:
        columns.roles["name"] = columns.roles.pop("metric")


def _place_unknown(index: int, heading: Heading, rows: list[TableRow], columns: Columns, found: Collector) -> None:
    if not heading.text:
        return
    cells = [cell for row in rows if (cell := row.cells[index])]
    quantities = [quantity for cell in cells if (quantity := parse_quantity(cell))]
    numeric = len(quantities) * 2 >= len(cells)
    fractional = numeric and any(re.search(r"\d[.,'\s]\d", cell) for cell in cells)
    timed = fractional and all(parse_unit(quantity.unit or "").better for quantity in quantities)
    is_dated_row = "name" not in columns.roles and bool(columns.roles.keys() & {"date", "commit"})
    measured = numeric and (is_dated_row or timed or heading.unit or heading.role or direction_in(heading.label))
    if numeric and not found.options.columns:
        _refuse_rival(heading, rows, columns)
    if measured and "name" in columns.roles and names_an_input(heading.label):
        columns.dropped.append(index)
        found.mention("left out what seem to be inputs (to keep one, pass --param or --column)", heading.text)
    elif measured and not found.options.columns:
        columns.values.append(index)
    elif measured or found.options.params or any("@" in cell for cell in cells):
        columns.dropped += [index] if measured else []
        found.mention("left out the columns", heading.text)
    elif fractional:
        columns.undecided.append(index)
    else:
        _take_as_param(index, heading, columns, found)


def _refuse_rival(heading: Heading, rows: list[TableRow], columns: Columns) -> None:
    """A `value` of whole numbers may be the input, and the column `unit` may be that of another."""
    if "value" not in columns.roles or "unit" not in columns.roles or heading.unit:
        return
    values = [parse_quantity(row.cells[columns.roles["value"]]) for row in rows]
    is_bare = all(value.is_whole and not value.unit for value in values if value)
    is_timed = heading.role == "time" and parse_unit(rows[0].cells[columns.roles["unit"]]).name == SECONDS
    if is_bare and (is_timed or not _RESULT_WORDS.isdisjoint(words_in(heading.label))):
        raise PacelineError(
            f"the column {heading.text!r} may hold what was measured, and the value its input; "
            "name the measurements with --column, and any input with --param"
        )


def settle_undecided(
    columns: Columns, headings: list[Heading], rows: list[TableRow], numbers: Numbers, found: Collector
) -> None:
    """Once the decimal mark is known, `16.0` and `1,024` may turn out to be whole numbers, and so parameters."""
    for index in list(columns.undecided):
        quantities = [(row, parse_quantity(row.cells[index])) for row in rows if row.cells[index]]
        values = [numbers.value(quantity) if quantity and not quantity.unit else None for _, quantity in quantities]
        if any(value is None or not value.is_integer() for value in values):
            found.mention("left out these columns (to keep one, pass --column or --param)", headings[index].text)
            continue
        for (row, _), value in zip(quantities, values, strict=True):
            row.cells[index] = f"{value:.0f}"
        columns.undecided.remove(index)
        _take_as_param(index, headings[index], columns, found)


def _take_as_param(index: int, heading: Heading, columns: Columns, found: Collector) -> None:
    columns.params.append(index)
    found.mention("took these columns for parameters (to choose others, pass --param)", heading.text)
