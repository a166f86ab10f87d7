"""Typed access to other tools' JSON. A field of the wrong type counts as absent."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from paceline.wire import LARGEST_SAMPLE, Commit, Summary

_LARGEST = LARGEST_SAMPLE / 1e30  # Leaves room for converting units.


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def as_records(value: object) -> list[dict[str, Any]]:
    """A lone object, or the objects in a list or in a list of lists."""
    items = (item for outer in as_list(value) or [value] for item in as_list(outer) or [outer])
    return [item for item in items if isinstance(item, dict)]


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_number(value: object) -> float | None:
    """A finite number, which may have been written as a string."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if abs(number) <= _LARGEST else None


def as_param(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)


def as_params(value: object) -> dict[str, str]:
    return {key: as_param(item) for key, item in as_object(value).items()}


def as_time(value: object, *, zone_needed: bool = False) -> datetime | None:
    """An ISO 8601 time, or seconds or milliseconds since 1970. Without a zone it is UTC, unless one is needed."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value.strip())
        elif number := as_number(value):
            time = datetime.fromtimestamp(number / 1000 if number > 1e10 else number, UTC)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    if not 1970 < time.year < 2200 or (zone_needed and not time.tzinfo):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def as_commit(sha: object, time: object = None) -> Commit | None:
    """None for placeholders such as `unversioned`."""
    if not isinstance(sha, str) or not sha or sha.strip("0123456789abcdefABCDEF") or not sha.strip("0"):
        return None
    try:
        return Commit(sha=sha, time=as_time(time))
    except ValidationError:
        return None


def summary_of(spread_kind: str = "stddev", /, *, count: object = None, **figures: object) -> Summary:
    """`figures` are Summary's `min`, `max`, `mean`, `median` and `spread`; those that are no numbers are left out."""
    numbers: dict[str, Any] = {name: as_number(figure) for name, figure in figures.items()}
    taken = as_number(count)
    return Summary(
        count=int(taken) if taken and 0 < taken < 2**31 else None,
        spread_kind=None if numbers.get("spread") is None else spread_kind,
        **numbers,
    )
