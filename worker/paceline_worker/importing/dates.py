"""Reads a column of dates, in whichever one form it has, and never guesses between 1 February and 2 January."""

import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from paceline.errors import PacelineError
from paceline.formats.fields import as_number, as_time

_DAYS = (
    *("%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d-%b-%y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S %z", " %H:%M:%S%z", " %I:%M %p", " %I:%M:%S %p")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UTC_WORD = re.compile(r" (?:UTC|GMT)$")


def parse_dates(cells: Collection[str], date_format: str | None) -> dict[str, datetime]:
    """The time of each cell that holds one. Times without a zone are taken for UTC."""
    if date_format:
        return {cell: time for cell in cells if (time := _in_format(date_format, cell))}
    tidy = {cell: _UTC_WORD.sub("", unicodedata.normalize("NFKC", cell[:100])) for cell in cells}
    times = {cell: time for cell in cells if (time := _unambiguous(tidy[cell]))}
    rest = {cell: tidy[cell].replace(",", "") for cell in cells if cell not in times}
    readings = {day: _with_any_clock(day, rest) for day in _DAYS}
    most = max(map(len, readings.values()))
    (first, best), *rivals = [(day, reading) for day, reading in readings.items() if len(reading) == most]
    for other, reading in rivals:
        if cell := next((cell for cell in sorted(best) if reading.get(cell, best[cell]) != best[cell]), None):
            raise PacelineError(f"the date {cell} may be {first} or {other}; say which with --date-format")
    return times | best


def _unambiguous(cell: str) -> datetime | None:
    number = as_number(cell.replace(",", "."))
    if number and 20_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    return as_time(number if number and number > 3e8 else cell)


def _with_any_clock(day: str, tidy: dict[str, str]) -> dict[str, datetime]:
    # Format by format, since strptime keeps only a few formats compiled.
    return {cell: time for clock in _CLOCKS for cell, text in tidy.items() if (time := _in_format(day + clock, text))}


def _in_format(date_format: str, cell: str) -> datetime | None:
    try:
        return as_time(datetime.strptime(cell, date_format).isoformat())  # noqa: DTZ007
    except (ValueError, re.error):
        return None
