"""The one kind of error that users read."""

from collections.abc import Iterable


class PacelineError(Exception):
    """Says what went wrong, where, and what to do. The command line prints it and exits with 2."""


def field_path(location: Iterable[str | int]) -> str:
    """`("results", 3, "samples")` as `results[3].samples`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).removeprefix(".")
