"""The one kind of error that users read, and how a failed validation is worded for them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from paceline.text import plural

if TYPE_CHECKING:  # `paceline --help` imports this module, and pydantic is slow to import.
    from pydantic import ValidationError


class PacelineError(Exception):
    """Says what went wrong, where, and what to do. The command line prints it and exits with 2."""


def field_path(location: Iterable[str | int]) -> str:
    """`("results", 3, "samples")` as `results[3].samples`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")


def first_problem(error: ValidationError, within: Iterable[str | int] = ()) -> str:
    """A failed validation as one line: the first field's path, what is wrong with it, and how many more there are.

    `within` is the path of the validated value itself. The input is never quoted, since it may be a secret.
    """
    first, *others = error.errors(include_url=False, include_input=False)
    path = field_path((*within, *first["loc"]))
    line = f"{path}: {first['msg']}" if path else first["msg"]
    return f"{line} (and {plural(len(others), 'more problem')})" if others else line
