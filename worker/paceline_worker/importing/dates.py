"""Reads a column of dates, and never guesses between 1 February and 2 January."""

import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from dateutil import parser

from paceline.errors import PacelineError
from paceline.formats.fields import as_number, as_time

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/. -])(\d\d?)\2\d{2,4}(?![\d:])")  # In either order.
# UTC is the default anyway, and dateutil would read `GMT+1` as POSIX does, as an hour behind.
_UTC_WORD = re.compile(r" ?(?:UTC|GMT)(?=[+-]|$)")
_UNLIKE_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 2)  # noqa: DTZ001


def parse_dates(cells: Collection[str], date_format: str | None) -> dict[str, datetime]:
    """The time of each cell that holds one. Times without a zone are taken for UTC."""
    if date_format:
        return {cell: time for cell in cells if (time := _in_format(date_format, cell))}
    times, day_first, month_first = {}, {}, {}
    for cell in cells:
        text = _UTC_WORD.sub("", unicodedata.normalize("NFKC", cell[:100]))
        if numbers := _DAY_AND_MONTH.search(text):
            first, second = int(numbers[1]), int(numbers[3])
            # dateutil swaps the two where the order that it is given cannot hold.
            if (time := _parsed(text, day_first=True)) and (time.day, time.month) == (first, second):
                day_first[cell] = time
            if (time := _parsed(text)) and (time.month, time.day) == (first, second):
                month_first[cell] = time
        elif time := _iso_or_number(text) or _parsed(text):
            times[cell] = time
    return times | _in_the_columns_order(day_first, month_first)


def _in_the_columns_order(day_first: dict[str, datetime], month_first: dict[str, datetime]) -> dict[str, datetime]:
    """Of the two readings of a column, the one under which more of its cells are dates."""
    if len(day_first) != len(month_first):
        return max(day_first, month_first, key=len)
    for cell in sorted(day_first):
        has_points = cell.count(".") >= 2  # Where dates are written with points, the day comes first.
        if month_first.get(cell, day_first[cell]) != day_first[cell] and not has_points:
            raise PacelineError(
                f"the date {cell} may be {day_first[cell]:%d %B} or {month_first[cell]:%d %B}; "
                "say which with --date-format, such as %d/%m/%Y or %m/%d/%Y"
            )
    return day_first


def _iso_or_number(text: str) -> datetime | None:
    """An ISO 8601 time, a Unix time or a spreadsheet's serial number."""
    number = as_number(text.replace(",", "."))
    if number and 20_000 < number < 80_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    return as_time(number if number and number > 3e8 else text)


def _parsed(text: str, *, day_first: bool = False) -> datetime | None:
    """dateutil's reading, unless it had to make up the year, the month or the day."""
    if as_number(text) is not None:
        return None
    try:
        one, other = (parser.parse(text, dayfirst=day_first, default=day, tzinfos=_zone) for day in _UNLIKE_DEFAULTS)
        return as_time(one.isoformat()) if one == other else None
    except (ValueError, ArithmeticError):
        return None


def _zone(name: str | None, offset: int | None) -> int | None:
    """The zone's offset in seconds. A bare name such as `CST` means different zones in different places."""
    if name and offset is None:
        raise ValueError(f"the zone {name} is ambiguous")
    return offset


def _in_format(date_format: str, cell: str) -> datetime | None:
    try:
        return as_time(datetime.strptime(cell, date_format).isoformat())  # noqa: DTZ007
    except (ValueError, re.error):
        return None
