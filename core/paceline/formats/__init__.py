"""Reads the result files of other benchmark tools, and our own. `read` is the way in.

A format is one module with the two functions of `Reader`, listed below. It only finds names and figures: the
`Collector` converts units, settles clashes and refuses bad values, so that every format treats them alike. A reader
never guesses silently. What it leaves out or assumes becomes a note, and a failed benchmark is an error, never a zero.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from paceline.errors import PacelineError
from paceline.formats import (
    action_custom,
    asv,
    bmf,
    go,
    google_benchmark,
    hyperfine,
    jmh,
    measurements,
    native,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    rust,
    tables,
)
from paceline.formats.collector import Collector
from paceline.formats.options import ReadOptions
from paceline.formats.source import Source, decode, decompress, is_pickle
from paceline.text import printable
from paceline.wire import DEFAULT_TESTBED, ResultFile, Testbed, validated

__all__ = ["FORMATS", "ReadOptions", "Reading", "read", "read_measurements"]


class Reader(Protocol):
    """What each format's module offers."""

    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, found: Collector) -> None: ...


NATIVE = "paceline"
MEASUREMENTS = "torch-measurements"
# In the order in which they are tried: those with the clearest marks come first.
_JSON_READERS: dict[str, Reader] = {
    "pytest-benchmark": pytest_benchmark,
    "google-benchmark": google_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "hyperfine": hyperfine,
    "jmh": jmh,
    MEASUREMENTS: measurements,
    "pytorch-v3": pytorch_v3,
    "gab-custom": action_custom,
    "bmf": bmf,
}
_TEXT_READERS: dict[str, Reader] = {"go": go, "rust": rust, "csv": tables}
_READERS = _JSON_READERS | _TEXT_READERS
FORMATS = (NATIVE, *_READERS)


@dataclass(frozen=True)
class Reading:
    file: ResultFile
    format: str
    notes: list[str]  # What was left out or assumed. Each is one printable line.
    facts: dict[str, str] = field(default_factory=dict)  # What another tool's file says of its host, such as `cpu`.

    def with_testbed(self) -> ResultFile:
        """The file, with what another tool says of its host, so that a change of host is no regression."""
        testbed = self.file.testbed or validated(Testbed, {"name": DEFAULT_TESTBED, "facts": self.facts})
        return self.file.model_copy(update={"testbed": testbed})


def read(data: bytes, name: str, options: ReadOptions | None = None) -> Reading:
    """The results in a file of any known format. Errors begin with `name`."""
    options = options or ReadOptions()
    with errors_naming(name):
        return read_source(open_source(data, options), options)


def read_measurements(items: Iterable[Mapping[str, object]], options: ReadOptions | None = None) -> Reading:
    """The results in `torch.utils.benchmark` Measurements, each given as `dataclasses.asdict` gives it."""
    found = Collector(options or ReadOptions())
    measurements.read_measurements(items, found)
    return reading_of(found, MEASUREMENTS)


@contextmanager
def errors_naming(name: str) -> Iterator[None]:
    """Puts the file's name before the message of any PacelineError."""
    try:
        yield
    except PacelineError as error:
        raise PacelineError(printable(f"{name}: {error}", 1500)) from None


def open_source(data: bytes, options: ReadOptions) -> Source:
    """A file's bytes as the text that readers look at."""
    data = decompress(data, options.max_bytes)
    if is_pickle(data):
        raise PacelineError("this is a pickle, which only the command line reads; use `paceline upload`")
    source = decode(data)
    if not source.text.strip():
        raise PacelineError("the file is empty; did the benchmarks run?")
    return source


def read_source(source: Source, options: ReadOptions) -> Reading:
    """The results in a file that is already open."""
    format_ = format_of(source, options)
    if format_ not in FORMATS:
        raise PacelineError(f"there is no format called {format_!r}; choose from {', '.join(FORMATS)}")
    if format_ not in _TEXT_READERS and source.json is None:
        raise PacelineError(source.json_problem or f"a {format_} file is JSON, and this is not")
    if format_ == NATIVE:
        return Reading(native.read(source, options), NATIVE, [])
    found = Collector(options)
    if not source.is_unicode:
        found.note("read as Windows-1252, since it is not valid UTF-8; check any names with accents or other scripts")
    _READERS[format_].read(source, found)
    return reading_of(found, format_)


def reading_of(found: Collector, format_: str) -> Reading:
    if not found.results:
        causes = "".join(f"; {note}" for note in found.notes[:3])
        raise PacelineError(f"the file holds no benchmark results (read as {format_}){causes}")
    facts = {name: printable(fact.strip(), 200) for name, fact in found.facts.items() if fact.strip()}
    return Reading(found.result_file(), format_, found.notes, facts)


def format_of(source: Source, options: ReadOptions) -> str:
    """The format that the user named, else the first that recognises the content."""
    if options.format:
        return options.format
    if native.recognises(source):
        return NATIVE
    for name, reader in _READERS.items():
        if reader.recognises(source):
            return name
    if source.json in ([], {}):
        raise PacelineError("the file holds no benchmark results")
    raise PacelineError(source.json_problem or f"unknown format; the known ones are {', '.join(FORMATS)}")
