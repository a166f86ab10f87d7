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
    benchmark_js,
    benchmarkdotnet,
    bmf,
    catch2,
    criterion,
    go,
    google_benchmark,
    gungraun,
    hyperfine,
    jmh,
    measurements,
    native,
    nvbench,
    pyperf,
    pytest_benchmark,
    pytorch_v3,
    rust,
    tables,
    triton,
    unread,
    vitest,
    vllm,
)
from paceline.formats.collector import Collector, Subject
from paceline.formats.options import ReadOptions
from paceline.formats.source import Source, decode, decompress, is_pickle
from paceline.text import printable
from paceline.wire import DEFAULT_TESTBED, Result, ResultFile, Testbed, validated

__all__ = ["FORMATS", "ReadOptions", "Reading", "read", "read_measurements"]


class Reader(Protocol):
    """What each format's module offers."""

    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, found: Collector) -> None: ...


NATIVE = "paceline"
MEASUREMENTS = "torch-measurements"
CSV = "csv"
# In the order in which they are tried: those with the clearest marks come first, and the general CSV reader last.
_READERS: dict[str, Reader] = {
    "nvbench": nvbench,
    "pytest-benchmark": pytest_benchmark,
    "google-benchmark": google_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "hyperfine": hyperfine,
    "jmh": jmh,
    "benchmarkdotnet": benchmarkdotnet,
    "vitest": vitest,
    "vllm": vllm,
    "criterion": criterion,
    "gungraun": gungraun,
    MEASUREMENTS: measurements,
    "pytorch-v3": pytorch_v3,
    "gab-custom": action_custom,
    "bmf": bmf,
    "go": go,
    "rust": rust,
    "catch2": catch2,
    "benchmark-js": benchmark_js,
    "triton": triton,
    CSV: tables,
}
_ONLY_JSON = {
    *(NATIVE, MEASUREMENTS, "pytest-benchmark", "pyperf", "asv", "jmh"),
    *("vitest", "vllm", "pytorch-v3", "gab-custom", "bmf"),
}
# The general reader would take the wrong columns of these, so they are theirs even under `--format csv`.
_OWN_CSV = ("google-benchmark", "hyperfine", "benchmarkdotnet", "criterion")
FORMATS = (NATIVE, *_READERS)


@dataclass(frozen=True)
class Reading:
    file: ResultFile
    format: str
    notes: list[str]  # What was left out or assumed. Each is one printable line.
    facts: dict[str, str] = field(default_factory=dict)  # What another tool's file says of its host, such as `cpu`.
    run_failures: list[Result] = field(default_factory=list)  # Those results that only say how the process ended.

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
    if format_ in _ONLY_JSON and source.json is None:
        raise PacelineError(source.json_problem or f"a {format_} file is JSON, and this is not")
    if format_ == NATIVE:
        return Reading(native.read(source, options), NATIVE, [])
    found = Collector(options)
    if not source.is_unicode:
        found.note("read as Windows-1252, since it is not valid UTF-8; check any names with accents or other scripts")
    try:
        _READERS[format_].read(source, found)
    except PacelineError as error:
        raise PacelineError(f"{error}{_crash_in(source)}") from None
    if not found.results and (advice := unread.advice(source)):
        raise PacelineError(advice)
    _fail_for_crashes(source, Subject(f"{format_} run"), found)
    return reading_of(found, format_)


def _fail_for_crashes(source: Source, subject: Subject, found: Collector) -> None:
    """What the reader could not put down to one benchmark is a failure of the whole run."""
    crashes = [crash for crash in source.crashes if crash.lines.start not in found.explained]
    if any(crash.is_cause for crash in crashes) or (crashes and not any(result.error for result in found.results)):
        causes = [crash for crash in crashes if crash.is_cause] or crashes
        found.fail_run(subject, "\n".join(dict.fromkeys(crash.text for crash in causes)))


def _crash_in(source: Source) -> str:
    """The end of an error's message, where a crash may be why the file cannot be read."""
    crash = min(source.crashes, key=lambda crash: not crash.is_cause, default=None)
    return f"; line {crash.lines[-1]} says that the run failed: {crash.text[:300]}" if crash else ""


def reading_of(found: Collector, format_: str) -> Reading:
    if not found.results:
        causes = "".join(f"; {note}" for note in found.notes[:3])
        raise PacelineError(f"the file holds no benchmark results (read as {format_}){causes}")
    facts = {name: printable(fact.strip(), 200) for name, fact in found.facts.items() if fact.strip()}
    return Reading(found.result_file(), format_, found.notes, facts, found.run_failures)


def format_of(source: Source, options: ReadOptions) -> str:
    """The format that the user named, else the first that recognises the content."""
    if options.format == CSV and not options.columns:
        return next((name for name in _OWN_CSV if _READERS[name].recognises(source)), CSV)
    if options.format:
        return options.format
    if native.recognises(source):
        return NATIVE
    if options.columns and tables.has_columns(source, options.columns) and not triton.recognises(source):
        return CSV
    format_ = next((name for name, reader in _READERS.items() if reader.recognises(source)), None)
    if format_ in (None, CSV) and (advice := unread.advice(source)):
        raise PacelineError(advice + _crash_in(source))
    if format_:
        return format_
    if rust.has_only_failed(source):
        return "rust"
    if source.json in ([], {}):
        raise PacelineError("the file holds no benchmark results")
    problem = source.json_problem or f"unknown format; the known ones are {', '.join(FORMATS)}"
    raise PacelineError(problem + _crash_in(source))
