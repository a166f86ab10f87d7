"""Cells such as `1.2 ms`, `1,2` and `1 234,5`."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from paceline.errors import PacelineError
from paceline.formats.collector import Collector

_QUANTITY = re.compile(r"([-+]?)([.,]?(?:\d[\d.,' ]{0,40})?\d)([eE][-+]?\d{1,3})?\.? ?((?:[^\W\d_]|%)[^\d±]{0,30})?")
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(?:[{mark}]\d\d)*(?:[{mark}]\d{{3}})+") for mark in ".,"}


class Quantity(NamedTuple):
    as_point: float | None  # The value if the decimal mark is a point; None if it cannot be.
    as_comma: float | None
    unit: str | None

    @property
    def is_whole(self) -> bool:
        """Written with digits alone, so that no decimal mark can change it."""
        return self.as_point == self.as_comma


def parse_quantity(cell: str) -> Quantity | None:
    text = unicodedata.normalize("NFKC", cell[:100]).replace("−", "-").replace("\u2019", "'").partition("±")[0]
    if not (match := _QUANTITY.fullmatch(text.strip().lstrip("'"))):
        return None
    sign, digits, exponent, unit = match.groups("")
    as_point, as_comma = (_number(digits, decimal, group) for decimal, group in (".,", ",."))
    if as_point is None and as_comma is None:
        return None
    values = (None if number is None else float(sign + number + exponent) for number in (as_point, as_comma))
    return Quantity(next(values), next(values), unit.strip() or None)


def _number(digits: str, decimal: str, group: str) -> str | None:
    whole, _, fraction = digits.partition(decimal)
    whole = whole.replace(" ", group).replace("'", group)
    if (fraction and not fraction.isdecimal()) or (group in whole and not _GROUPED[group].fullmatch(whole)):
        return None
    return f"{whole.replace(group, '') or 0}.{fraction}"


class Numbers:
    """Reads `1,234` as the file's other numbers say it must be read."""

    def __init__(self, cells: Iterable[tuple[int, str]], separator: str, found: Collector) -> None:
        marks: set[str] = set()
        undecided: dict[str, tuple[int, str]] = {}
        for line, cell in cells:
            if (quantity := parse_quantity(cell)) and not quantity.is_whole:
                if quantity.as_point is None or quantity.as_comma is None:
                    marks.add("," if quantity.as_point is None else ".")
                else:
                    undecided.setdefault("," if "," in cell else ".", (line, cell))
        self.mark = found.options.decimal_mark or (marks.pop() if len(marks) == 1 else None)
        if self.mark or not undecided:
            return
        # A point is a decimal mark unless something says otherwise, and so is a comma between semicolons.
        self.mark = "," if "," in undecided else "."
        line, cell = undecided[self.mark]
        if marks or len(undecided) > 1 or (self.mark == "," and separator != ";"):
            raise PacelineError(f"line {line}: {cell} may have a decimal or a thousands mark; pass --decimal-mark")
        if separator == ";":
            found.note(f"line {line}: took the mark in {cell} for a decimal mark; if it is not, pass --decimal-mark")

    def value(self, quantity: Quantity) -> float | None:
        first, second = quantity.as_point, quantity.as_comma
        if self.mark == ",":
            first, second = second, first
        return second if first is None else first
