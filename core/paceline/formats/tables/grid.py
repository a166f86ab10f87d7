"""Finds the table in a CSV file: its separator, its header and the rows that hold data."""

import contextlib
import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.tables.headings import Heading, parse_heading
from paceline.units import direction_in, parse_unit

_SEPARATORS = ",;\t|"
_MAX_ROWS_BEFORE_HEADER = 50
_MAX_COLUMNS = 10_000
_MOST_WORDS = 4
_TELLING_ROLES = {"name", "value", "time", "median", "mean", "min", "unit", "metric", "commit", "date"}
_FIGURE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")


class TableRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_headed_total(self) -> bool:
        return any(cell.casefold().rstrip(":") in ("total", "totals", "grand total") for cell in self.cells[:2])


@dataclass(frozen=True)
class TableHeader:
    separator: str
    line: int
    headings: list[Heading]
    short_width: int | None = None  # The tool ends some rows after this many cells.


def find_header(text: str, named: Collection[str] = ()) -> TableHeader | None:
    """The early row with the most headings that we know, or else with the most that are `named` or have a unit."""
    best, best_score = None, (0, 0, 0)
    for separator, (line, cells) in early_rows(text):
        if any(_FIGURE.fullmatch(cell) for cell in cells):
            continue
        headings = [parse_heading(cell) for cell in cells]
        known = len({heading.role for heading in headings} & _TELLING_ROLES)
        likely = 0 if known else sum(each.is_among(named) or _names_a_measure(each) for each in headings)
        score = (known, likely, sum(map(bool, cells)))
        if (known or likely) and score[2] > 1 and score > best_score:
            best, best_score = TableHeader(separator, line, headings), score
    return best


def _names_a_measure(heading: Heading) -> bool:
    is_short = len(heading.text.split()) <= _MOST_WORDS and ":" not in heading.text  # Prose has commas too.
    return is_short and bool(parse_unit(heading.unit or "").better or direction_in(heading.text))


def early_rows(text: str) -> Iterator[tuple[str, TableRow]]:
    """The rows that may be a header, under each separator. Titles and a tool's other output may come before it."""
    start = text[: 2**20]
    for separator in _SEPARATORS:
        with contextlib.suppress(PacelineError):
            for row in islice(_rows(start, separator, strict=False), _MAX_ROWS_BEFORE_HEADER):
                if 2 <= len(row.cells) <= _MAX_COLUMNS:
                    yield separator, row


def read_grid(text: str, header: TableHeader | None, found: Collector) -> tuple[TableHeader, list[TableRow]]:
    """The header, and the data rows, each as wide as the header."""
    if not header:
        raise PacelineError("no row reads as a header; the table needs headings such as `name`, `value` and `unit`")
    titles = [heading.text for heading in header.headings]
    width = max(index for index, title in enumerate(titles, 1) if title)
    body = "\n" * header.line + "".join(text.split("\n", header.line)[header.line :])
    rows: list[TableRow] = []
    last = None
    for last in _rows(body, header.separator, strict=True):
        line, cells = last
        if cells == titles or not "".join(cells).strip("-=:_* ") or (cells[0].startswith("#") and not any(cells[1:])):
            continue
        if any(cells[len(titles) :]):
            found.note(f"line {line}: left out, since it has {len(cells)} cells under {len(titles)} headings")
        elif len(cells) < width / 2 and len(cells) != header.short_width:
            found.note(f"line {line}: left out, since it has only {len(cells)} of {width} cells: {cells[0][:80]}")
        else:
            rows.append(TableRow(line, (cells + [""] * width)[:width]))
    if last and 1 < len(last.cells) < width and len(last.cells) != header.short_width and not text.endswith("\n"):
        raise PacelineError(f"the table is cut off in line {last.line}")
    header = replace(header, headings=header.headings[:width])
    if rows and _is_units_row(rows[0].cells):
        units = [cell.strip("()[]") for cell in rows.pop(0).cells]
        headings = [replace(h, unit=unit or h.unit) for h, unit in zip(header.headings, units, strict=True)]
        header = replace(header, headings=headings)
    return header, rows


def _is_units_row(cells: list[str]) -> bool:
    has_digits = any(character.isdigit() for cell in cells for character in cell)
    return not cells[0] and not has_digits and any(parse_unit(cell.strip("()[]")).better for cell in cells)


def _rows(text: str, separator: str, strict: bool) -> Iterator[TableRow]:
    """Rows that are not blank, each with the line on which it ends."""
    stream = io.StringIO(text)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [unicodedata.normalize("NFC", cell).strip(" \t\n\xa0\0") for cell in cells]):
                if strict and cells[-1].endswith("\n") and stream.tell() == len(text):
                    raise PacelineError(f"the table is cut off in line {reader.line_num}, or a quote is never closed")
                yield TableRow(reader.line_num, stripped)
    except csv.Error as error:
        raise PacelineError(f"line {reader.line_num}: {error}") from None
