"""BenchmarkDotNet's JSON exporters, and its `-report.csv`."""

import re
from collections.abc import Mapping
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_object, as_records, as_text, summary_of
from paceline.formats.source import Source
from paceline.formats.tables.grid import TableRow
from paceline.formats.tables.tool_table import ToolTable, find_tool_header
from paceline.units import BYTES, SECONDS, parse_unit

_CSV_MARKS = ("method", "mean")
_NUMERIC = ("mean", "error", "stddev", "median", "allocated")
_CSV_OTHERS = (*_NUMERIC, "namespace", "type", "job", "runtime", "warmupcount")
# The CSV lists a job's characteristics from `Job` to `WarmupCount`. A shortened one may have only these.
_OF_JOBS = {"runtime", "toolchain", "platform", "jit", "server", "iterationcount", "launchcount", "categories"}
_JOB = re.compile(r"(.*?)(?:\((\w+=.*)\))?")
_UNNAMED_JOB = re.compile(r"Job-[A-Z]{6}")
_REPORT = re.compile(r"(.+)-report\.\w+(?:\.gz)?")
_SIZES = {"B": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}
_NO_RESULT = "BenchmarkDotNet has no result for it; its log says why"


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    if "Benchmarks" in document:
        return "HostEnvironmentInfo" in document or any(
            "Statistics" in row for row in as_records(document["Benchmarks"])
        )
    return _has_csv_header(source)


def _has_csv_header(source: Source) -> bool:
    header = find_tool_header(source, _CSV_MARKS, _CSV_OTHERS)
    labels = {heading.label for heading in header.headings} if header and header.separator != "|" else set()
    return len(labels & {"job", "runtime", "error"}) > 1


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    if "Benchmarks" not in document:
        _read_csv(source, found)
        return
    found.facts["cpu"] = as_text(as_object(document.get("HostEnvironmentInfo")).get("ProcessorName"))
    for row in as_records(document["Benchmarks"]):
        subject = _subject_in_json(row)
        if not (statistics := as_object(row.get("Statistics"))):
            found.fail(subject, _NO_RESULT)
            continue
        figures = {name: statistics.get(name.title()) for name in ("min", "max", "mean", "median")}
        summary = summary_of(count=statistics.get("N"), spread=statistics.get("StandardDeviation"), **figures)
        found.add_samples(subject, [as_list(statistics.get("OriginalValues"))], summary)
        if (allocated := as_object(row.get("Memory")).get("BytesAllocatedPerOperation")) is not None:
            _add_allocated(subject, allocated, found)


def _subject_in_json(row: dict[str, Any]) -> Subject:
    title, parameters = as_text(row.get("MethodTitle") or row.get("Method")), as_text(row.get("Parameters"))[:10_000]
    # `Type.Method: Job(Characteristic=…) [Parameter=…]`
    job = as_text(row.get("DisplayInfo"))[:10_000].partition(f"{title}: ")[2].partition(" [")[0].strip()
    name, characteristics = match.groups("") if (match := _JOB.fullmatch(job)) else ("", "")
    place = [as_text(row.get("Namespace")), as_text(row.get("Type"))]
    return _subject(place, title, _pairs(parameters, "&"), name, _pairs(characteristics, ", "))


def _pairs(text: str, separator: str) -> dict[str, str]:
    parts = (part.partition("=") for part in re.split(rf"{separator}(?=\w{{1,200}}=)", text) if part)
    return {key: value for key, _, value in parts}


def _subject(place: list[str], title: str, params: dict[str, str], job: str, settings: Mapping[str, str]) -> Subject:
    """A job with no name gets a random one, so its characteristics stand for it."""
    name = ".".join(filter(None, [*place, title[1:-1] if title[:1] == title[-1:] == "'" else title]))
    given = {key: value for key, value in settings.items() if value != "Default"}
    context = given if _UNNAMED_JOB.fullmatch(job) else {"job": job, "Runtime": settings.get("Runtime", "")}
    if context.get("Runtime") == job:
        del context["Runtime"]
    return Subject(name, {key: value for key, value in params.items() if value != "?"}, unit="ns", context=context)


def _read_csv(source: Source, found: Collector) -> None:
    table = ToolTable(source, find_tool_header(source, _CSV_MARKS, _CSV_OTHERS), _NUMERIC.__contains__, found)
    report = _REPORT.fullmatch(found.options.file_name)
    if not report and table.column("type") is None:
        found.note("only the name that BenchmarkDotNet gives this file tells the class, so the names here lack it")
    method, job, last, mean = (table.column(heading) or 0 for heading in ("method", "job", "warmupcount", "mean"))
    job = job or method
    if max(job, last) > mean:
        raise PacelineError("the columns are not in BenchmarkDotNet's order, which tells the parameters; use its JSON")
    for row in table.rows:
        settings, params = dict[str, str](), dict[str, str]()
        for index in range(job + 1, mean):
            text = table.headings[index].text
            (settings if index <= last or text.lower() in _OF_JOBS else params)[text] = row.cells[index]
        place = [table.cell(row, "namespace"), table.cell(row, "type")]
        place = place if (table.column("type") or 0) < job and any(place) else [report[1] if report else ""]
        _read_row(
            _subject(place, table.cell(row, "method"), params, table.cell(row, "job"), settings), table, row, found
        )


def _read_row(subject: Subject, table: ToolTable, row: TableRow, found: Collector) -> None:
    if (cell := table.cell(row, "mean")).upper() == "NA":
        found.fail(subject, _NO_RESULT)
        return
    mean, unit = table.quantity(row, "mean")
    if mean is None or parse_unit(unit).name != SECONDS:
        found.note(f"line {row.line}: {subject}: left out {cell[:40]!r}, which is not a time with a unit")
        return
    spread, spread_unit = table.quantity(row, "stddev")
    summary = summary_of(spread=spread if spread_unit == unit else None)
    found.add_figure(subject.with_metric("time", unit), mean, "mean", summary)
    allocated, unit = (0, "B") if table.cell(row, "allocated") == "-" else table.quantity(row, "allocated")
    if allocated is not None and unit in _SIZES:
        _add_allocated(subject, allocated * _SIZES[unit], found)


def _add_allocated(subject: Subject, size: object, found: Collector) -> None:
    """It is a rounded mean, of a count that the runtime keeps in blocks."""
    found.add_figure(subject.with_metric("allocated", BYTES, exact=False), size, "mean")
