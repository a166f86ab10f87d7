"""Result files on disk, and the flags that every command which reads them shares."""

import functools
import os
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from paceline import formats
from paceline.errors import PacelineError
from paceline.formats import FORMATS, Reading, ReadOptions
from paceline.formats.fields import as_object
from paceline.formats.source import decompress, is_pickle, parse_json
from paceline.units import Better
from paceline.wire import DEFAULT_TESTBED, ResultFile, Testbed, validated
from paceline_worker.results.pickles import unpickle_measurements

STDIN = "-"


def read_result_file(path: str | os.PathLike[str], options: ReadOptions | None = None) -> ResultFile:
    """The results in a file of any known format, or on stdin for `-`. Notes go to stderr."""
    return read_and_report(path, options).file


def read_with_host(path: str, options: ReadOptions) -> ResultFile:
    """A file's results, with what another tool says of its host, so that a change of host is no regression."""
    reading = read_and_report(path, options)
    testbed = reading.file.testbed or validated(Testbed, {"name": DEFAULT_TESTBED, "facts": reading.facts})
    return reading.file.model_copy(update={"testbed": testbed})


def read_and_report(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Reading:
    """`read_result_file`, for callers that also want the format's name or the host's facts."""
    options = options or ReadOptions()
    name = "stdin" if os.fspath(path) == STDIN else os.fspath(path)
    reading = read_file(path, name, options)
    for note in reading.notes:
        click.echo(f"{name}: {note}", err=True)
    return reading


def read_file(path: str | os.PathLike[str], name: str, options: ReadOptions) -> Reading:
    """Adds what the service may not do: unpickling, and looking at neighbouring files."""
    data = read_bytes(path, options)
    with formats.errors_naming(name):
        data = decompress(data, options.max_bytes)
        if is_pickle(data):
            return formats.read_measurements(unpickle_measurements(data), options)
    reading = formats.read(data, name, options)
    if reading.format == "asv" and not options.asv_benchmarks and os.fspath(path) != STDIN:
        described = with_asv_benchmarks(Path(path).absolute().parent, options)
        if described.asv_benchmarks:
            return formats.read(data, name, described)
    return reading


def with_asv_benchmarks(folder: Path, options: ReadOptions) -> ReadOptions:
    """asv keeps units and parameter names in benchmarks.json, one folder above each machine's results."""
    for path in (folder / "benchmarks.json", folder.parent / "benchmarks.json"):
        if path.is_file():
            data = read_bytes(path, options)
            with formats.errors_naming(str(path)):
                return replace(options, asv_benchmarks=as_object(parse_json(formats.open_source(data, options).text)))
    return options


def read_bytes(path: str | os.PathLike[str], options: ReadOptions) -> bytes:
    """At most one byte beyond the limit, which is enough to tell that a file exceeds it."""
    if os.fspath(path) == STDIN:
        return sys.stdin.buffer.read(options.max_bytes + 1)
    try:
        with Path(path).open("rb") as file:
            return file.read(options.max_bytes + 1)
    except OSError as error:
        raise PacelineError(f"{os.fspath(path)}: cannot be read: {error.strerror}") from None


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


_FLAGS = (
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


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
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

    for flag in reversed(_FLAGS):
        flag(with_reading)
    return with_reading
