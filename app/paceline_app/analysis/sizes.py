"""Reading a parameter's values as sizes, where they all are: `16`, `-1`, `n=1,024`, `2**20`, `4KB`, `250ms`."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from paceline.units import BYTES, SECONDS, parse_unit
from paceline_app.analysis.series import natural_order

# A number that is part of a word, as in `float16`, is a name. So is a text with two numbers, such as `1x64`.
_SIZE = re.compile(
    r"(?P<label>(?:\D*?[^a-z\d.])??)"
    r"(?P<number>[+-]?(?:\d{1,3}(?:[,_]\d{3}){1,6}|\d{1,18}|(?=\.\d))(?:\.\d{1,18})?(?:e[+-]?\d{1,2})?)"
    r"(?:(?:\^|\*\*)(?P<power>-?\d{1,2}))?\s*(?P<unit>\D*)",
    re.ASCII | re.IGNORECASE,
)
_LONGEST = 100
_VERSION = re.compile(r"\D*\d{1,9}(?:\.\d{1,9})+\D*", re.ASCII)
_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "ki": 2**10, "mi": 2**20, "gi": 2**30}


class _Size(NamedTuple):
    label: str
    number: float
    unit: str


def as_numbers(values: Collection[str]) -> dict[str, float] | None:
    """Each value's size, in rising order. None unless they are different amounts of one thing."""
    sizes = {value: size for value in values if (size := _read(value))}
    if len(sizes) < len(values) or len({size.label for size in sizes.values()}) != 1 or _are_versions(values):
        return None
    if not (factors := _factors({size.unit for size in sizes.values()})):
        return None
    numbers = {value: size.number * factors[size.unit] for value, size in sizes.items()}
    return dict(sorted(numbers.items(), key=lambda pair: pair[1])) if len({*numbers.values()}) == len(values) else None


def in_order(values: Collection[str]) -> list[str]:
    """As categories: the sizes among them first, by size, and then the others by name."""
    if _are_versions(values):
        return sorted(values, key=lambda value: natural_order(value.replace(".", " ")))
    sizes = as_numbers([value for value in values if _read(value)]) or {}
    return [*sizes, *sorted((value for value in values if value not in sizes), key=natural_order)]


def _read(value: str) -> _Size | None:
    found = _SIZE.fullmatch(value.replace("−", "-")) if len(value) <= _LONGEST else None
    if not found or ("," in found["number"] and found["label"].endswith(("(", "["))):  # A shape, as in `[128,256]`.
        return None
    number = float(found["number"].replace(",", ""))
    if found["power"] and not 0 < number <= 100:
        return None
    return _Size(found["label"], number ** int(found["power"] or 1), found["unit"])


def _factors(units: Collection[str]) -> dict[str, float] | None:
    """`7B` beside `125M` may be bytes or billions, so such a mixture has none."""
    parsed = {unit: parse_unit(unit) for unit in units}
    if {each.name for each in parsed.values()} in ({BYTES}, {SECONDS}):
        return {unit: each.factor for unit, each in parsed.items()}
    if all(unit.lower() in _MULTIPLES for unit in units):
        return {unit: _MULTIPLES[unit.lower()] for unit in units}
    if all(each.name in (BYTES, "") for each in parsed.values()):
        return {unit: each.factor for unit, each in parsed.items()}
    return dict.fromkeys(units, 1) if len(units) == 1 else None


def _are_versions(values: Collection[str]) -> bool:
    """Whether some have several dots, or `3.10` stands beside `3.9`, as no way of writing decimals would have it."""
    if not all(len(value) <= _LONGEST and _VERSION.fullmatch(value) for value in values):
        return False
    fractions: Sequence[list[str]] = [re.findall(r"\.(\d+)", value) for value in values]
    is_padded = any(len(own[0]) > 1 and own[0].endswith("0") for own in fractions)
    return any(len(own) > 1 for own in fractions) or (is_padded and len({len(own[0]) for own in fractions}) > 1)
