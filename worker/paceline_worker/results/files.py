"""Reading result files from disk, with what the service may not do: unpickling, and looking at neighbouring files."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from paceline import formats
from paceline.errors import PacelineError
from paceline.formats import Reading, ReadOptions
from paceline.formats.fields import as_object
from paceline.formats.source import decompress, is_pickle, parse_json
from paceline_worker.display.terminal import note
from paceline_worker.results.pickles import unpickle_measurements

STDIN = "-"


def read_file(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Reading:
    """The results in a file of any known format, or on stdin for `-`. What was left out or assumed goes to stderr."""
    options = options or ReadOptions()
    is_stdin = os.fspath(path) == STDIN
    name = "stdin" if is_stdin else os.fspath(path)
    data = read_bytes(path, options)
    with formats.errors_naming(name):
        data = decompress(data, options.max_bytes)
        if is_pickle(data):
            reading = formats.read_measurements(unpickle_measurements(data), options)
        else:
            source = formats.open_source(data, options)
            if not is_stdin and not options.asv_benchmarks and formats.format_of(source, options) == "asv":
                options = with_asv_benchmarks(Path(path).absolute().parent, options)
            reading = formats.read_source(source, options)
    for text in reading.notes:
        note(f"{name}: {text}")
    return reading


def with_asv_benchmarks(folder: Path, options: ReadOptions) -> ReadOptions:
    """`options` with the benchmarks.json in which asv keeps units and parameter names, if one is near `folder`."""
    for path in (folder / "benchmarks.json", folder.parent / "benchmarks.json"):
        if path.is_file():
            data = read_bytes(path, options)
            with formats.errors_naming(str(path)):
                return replace(options, asv_benchmarks=as_object(parse_json(formats.open_source(data, options).text)))
    return options


def read_bytes(path: str | os.PathLike[str], options: ReadOptions) -> bytes:
    """A file's bytes, up to one beyond the limit, which is enough to tell that the file exceeds it."""
    if os.fspath(path) == STDIN:
        return sys.stdin.buffer.read(options.max_bytes + 1)
    try:
        with Path(path).open("rb") as file:
            return file.read(options.max_bytes + 1)
    except OSError as error:
        raise PacelineError(f"{os.fspath(path)}: cannot be read: {error.strerror}") from None
