"""The flags of every command that reads result files."""

import functools
import re
from typing import Any

import click

from paceline.formats import FORMATS, ReadOptions
from paceline.units import Better
from paceline_worker.commands.options import Callback, together


def _direction(rule: str) -> tuple[str, Better]:
    pattern, _, word = rule.rpartition("=")
    if word.lower() not in ("lower", "higher"):
        raise click.BadParameter(f"{rule!r} must be, or end in, `lower` or `higher`", param_hint="--better")
    return pattern or "*", "lower" if word.lower() == "lower" else "higher"


def _rename(pattern: str, replacement: str) -> tuple[str, str]:
    try:
        re.sub(pattern, replacement, "")
    except (re.error, IndexError) as error:
        raise click.BadParameter(f"{pattern!r} to {replacement!r}: {error}", param_hint="--rename") from None
    return pattern, replacement


_reading_flags = together(
    click.option(
        "--format",
        "format_",
        type=click.Choice(FORMATS, case_sensitive=False),
        metavar="NAME",
        help=f"Default: recognised from the content. One of {', '.join(FORMATS)}.",
    ),
    click.option(
        "--better",
        multiple=True,
        metavar="[GLOB=]lower|higher",
        help="Which way is better: for every result, or for those whose name, metric or unit matches. Repeatable.",
    ),
    click.option(
        "--rename",
        nargs=2,
        multiple=True,
        metavar="REGEX TEXT",
        help="Replace REGEX with TEXT in benchmark names. Repeatable.",
    ),
    click.option(
        "--statistic",
        type=click.Choice(["median", "mean"]),
        default="median",
        help="With mean, take the tool's mean in place of its samples, to continue a history of means.",
    ),
    click.option("--column", multiple=True, metavar="HEADING", help="CSV: a column that holds values. Repeatable."),
    click.option("--param", multiple=True, metavar="HEADING", help="CSV: a column that holds a parameter. Repeatable."),
    click.option("--unit", help="CSV: the unit of values that name none."),
    click.option("--decimal-mark", type=click.Choice([".", ","]), help="CSV: settles numbers such as 1,234."),
)


def reading_options(command: Callback) -> Callback:
    """Add the flags that say how to read files. The command gets them as one argument, `reading: ReadOptions`."""

    @functools.wraps(command)
    def with_reading(*args: Any, **flags: Any) -> Any:
        reading = ReadOptions(
            format=flags.pop("format_"),
            better=tuple(map(_direction, flags.pop("better"))),
            renames=tuple(_rename(*pair) for pair in flags.pop("rename")),
            statistic=flags.pop("statistic"),
            columns=flags.pop("column"),
            params=flags.pop("param"),
            unit=flags.pop("unit"),
            decimal_mark=flags.pop("decimal_mark"),
        )
        return command(*args, reading=reading, **flags)

    return _reading_flags(with_reading)
