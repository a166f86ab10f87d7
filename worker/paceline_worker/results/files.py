"""Reading result files from disk, with what the service may not do: unpickling, and looking at neighbouring files."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from paceline import formats
from paceline.errors import PacelineError
from paceline.formats import Reading, ReadOptions, criterion
from paceline.formats.fields import as_object
from paceline.formats.source import Source, decompress, is_pickle, parse_json
from paceline.wire import Identity
from paceline_worker.display.terminal import note
from paceline_worker.results.pickles import unpickle_measurements

STDIN = "-"
_NAMELESS = ("triton", "vllm")  # Their files leave the kernel, or the dataset, to the file's name.
_RUN_STAMP = re.compile(r"(?:-\d{8}-\d{6})?\.\w+$")  # With the extension.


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
            reading = formats.read_source(source, options if is_stdin else _in_place(Path(path), source, options))
    for text in reading.notes:
        note(f"{name}: {text}")
    return reading


def read_files(paths: Sequence[str], options: ReadOptions) -> list[Reading]:
    """Each file's results. Files with the same results are repeats, unless only their names say what they measured."""
    readings = [read_file(path, options) for path in paths]
    stems = [_RUN_STAMP.sub("", Path(path).name.removesuffix(".gz")) for path in paths]
    nameless = [(stem, reading) for stem, reading in zip(stems, readings, strict=True) if reading.format in _NAMELESS]
    owners: dict[Identity, set[str]] = defaultdict(set)
    for stem, reading in nameless:
        for result in reading.file.results:
            owners[result.identity.benchmark].add(stem)
    for stem, reading in nameless:
        if any(len(owners[result.identity.benchmark]) > 1 for result in reading.file.results):
            note(f"{stem}: another file has the same benchmarks, so these have the parameter `file`")
            for result in reading.file.results:
                result.params = result.params | {"file": stem}
    return readings


def _in_place(path: Path, source: Source, options: ReadOptions) -> ReadOptions:
    """`options` with what the file's name and its neighbours tell."""
    folder = path.absolute().parent
    options = replace(options, format=formats.format_of(source, options), file_name=path.name)
    if options.format == "asv" and not options.asv_benchmarks:
        return with_asv_benchmarks(folder, options)
    if criterion.is_nameless(source):
        return replace(options, criterion_benchmark=_first_object([folder / "benchmark.json"], options))
    return options


def with_asv_benchmarks(folder: Path, options: ReadOptions) -> ReadOptions:
    """`options` with the benchmarks.json in which asv keeps units and parameter names, if one is near `folder`."""
    described = _first_object([folder / "benchmarks.json", folder.parent / "benchmarks.json"], options)
    return replace(options, asv_benchmarks=described or options.asv_benchmarks)


def _first_object(paths: Sequence[Path], options: ReadOptions) -> dict[str, object]:
    for path in filter(Path.is_file, paths):
        data = read_bytes(path, options)
        with formats.errors_naming(str(path)):
            return as_object(parse_json(formats.open_source(data, options).text))
    return {}


def read_bytes(path: str | os.PathLike[str], options: ReadOptions) -> bytes:
    """A file's bytes, up to one beyond the limit, which is enough to tell that the file exceeds it."""
    if os.fspath(path) == STDIN:
        return sys.stdin.buffer.read(options.max_bytes + 1)
    try:
        with Path(path).open("rb") as file:
            return file.read(options.max_bytes + 1)
    except OSError as error:
        raise PacelineError(f"{os.fspath(path)}: cannot be read: {error.strerror}") from None
