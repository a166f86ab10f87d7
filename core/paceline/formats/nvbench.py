"""nvbench's `--json` and `--csv`. Both give the means, which are all that the CSV has."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_object, as_param, as_records, as_text
from paceline.formats.source import Source
from paceline.formats.tables.tool_table import ToolTable, find_tool_header

# Each metric's unit, its heading in the CSV, and its tags in the JSON.
_METRICS = {
    "time": ("s", "gpu time", ("nv/cold/time/gpu/mean",)),
    "cpu_time": ("s", "cpu time", ("nv/cold/time/cpu/mean", "nv/cpu_only/time/cpu/mean")),
    "batch_time": ("s", "batch gpu", ("nv/batch/time/gpu/mean", "nv/batch/gpu/time/mean")),
    "items_per_second": ("items/s", "elem/s", ("nv/cold/bw/item_rate", "nv/cpu_only/bw/item_rate")),
    "bytes_per_second": (
        "B/s",
        "globalmem bw",
        ("nv/cold/bw/global/bytes_per_second", "nv/cpu_only/bw/global/bytes_per_second"),
    ),
}
_CSV_MARKS = ("benchmark", "device", "device name", "skipped")
_CSV_METRICS = [heading for _, heading, _ in _METRICS.values()]
_SUMMARY = re.compile(r".* \((?:sec|bytes|elem/sec|bytes/sec|pow2)\)|samples|noise|bwutil|bwpeak|batch")
_MEASURED = re.compile(r"-?\d*[.,]\d{8,}(?:e[-+]\d+)?", re.IGNORECASE)


def recognises(source: Source) -> bool:
    benchmarks = as_records(as_object(source.json).get("benchmarks"))
    return any(isinstance(each.get("states"), list) for each in benchmarks) or bool(
        find_tool_header(source, _CSV_MARKS)
    )


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    if "benchmarks" not in document:
        _read_csv(source, found)
        return
    devices = _devices(
        {as_param(each.get("id")): as_text(each.get("name")) for each in as_records(document.get("devices"))}
    )
    for benchmark in as_records(document["benchmarks"]):
        for state in as_records(benchmark.get("states")):
            axes = {
                as_text(axis.get("name")): as_param(axis.get("value")) for axis in as_records(state.get("axis_values"))
            }
            device = devices.get(as_param(state.get("device")), "")
            _read_state(_subject(as_text(benchmark.get("name")), axes, device, found), state, found)


def _read_state(subject: Subject, state: dict[str, Any], found: Collector) -> None:
    if (reason := as_text(state.get("skip_reason"))).startswith("Unexpected error"):  # An exception is filed as a skip.
        found.fail(subject, reason)
    elif state.get("is_skipped"):
        found.skip(subject)
    else:
        values = {
            as_text(summary.get("tag")): field.get("value")
            for summary in as_records(state.get("summaries"))
            for field in as_records(summary.get("data"))
            if field.get("name") == "value"
        }
        figures = {metric: values[tag] for metric, (*_, tags) in _METRICS.items() for tag in tags if tag in values}
        _add(subject, figures, found)


def _read_csv(source: Source, found: Collector) -> None:
    notes = len(found.notes)
    table = ToolTable(source, find_tool_header(source, _CSV_MARKS, _CSV_METRICS), _CSV_METRICS.__contains__, found)
    if any(table.cell(row, "skipped").lower() not in ("yes", "no") for row in table.rows) or any(
        "cells under" in note for note in found.notes[notes:]
    ):
        raise PacelineError("a row does not fit the headings, as when a name holds a comma; use nvbench's --json")
    found.note("Paceline 0.1.0 read this CSV as any other; to continue the series that it gave, pass --format csv")
    axes = _axis_columns(table, found)
    devices = _devices({table.cell(row, "device"): table.cell(row, "device name") for row in table.rows})
    for row in table.rows:
        values = {table.headings[index].text: row.cells[index] for index in axes if row.cells[index]}
        subject = _subject(table.cell(row, "benchmark"), values, devices[table.cell(row, "device")], found)
        if table.cell(row, "skipped").lower() == "yes":
            found.mention("skipped or failed, which only nvbench's --json tells apart", subject)
        else:
            cells = {metric: table.cell(row, heading) for metric, (_, heading, _) in _METRICS.items()}
            _add(subject, {metric: table.number(cell) for metric, cell in cells.items() if cell}, found)


def _axis_columns(table: ToolTable, found: Collector) -> list[int]:
    """Columns are added as they are first needed, so only the first benchmark's axes stand before `Skipped`."""
    start, end = table.column("device name") or 0, table.column("skipped") or 0
    if table.column("benchmark") or start > end:
        raise PacelineError("the columns are not in nvbench's order, which tells the axes; use its --json")
    first = [row for row in table.rows if row.cells[0] == table.rows[0].cells[0]]
    axes = []
    for index, heading in enumerate(table.headings):
        cells = [row.cells[index] for row in table.rows]
        if start < index < end:
            is_axis = not heading.text.lower().endswith("(pow2)")
        elif index <= end or _SUMMARY.fullmatch(heading.text.lower()) or any(row.cells[index] for row in first):
            is_axis = False
        elif found.options.params:
            is_axis = heading.is_among(found.options.params)
        elif is_axis := not all(_MEASURED.fullmatch(cell) for cell in cells if cell):
            found.mention("took these columns for axes (to choose others, pass --param)", heading.text)
        axes += [index] * is_axis
    return axes


def _devices(names: Mapping[str, str]) -> dict[str, str]:
    """Each device's model by its number, which is added only where two are of one model."""
    counts = Counter(names.values())
    return {number: f"{name} #{number}" if counts[name] > 1 else name for number, name in names.items()}


def _subject(name: str, axes: dict[str, str], device: str, found: Collector) -> Subject:
    models = {*found.facts.get("gpu", "").split(", "), device.partition(" #")[0]} - {""}
    found.facts["gpu"] = ", ".join(sorted(models))[:200]
    return Subject(name, axes, context={"device": device})


def _add(subject: Subject, figures: dict[str, object], found: Collector) -> None:
    if "time" not in figures and "cpu_time" in figures:  # A benchmark that does not use the GPU.
        figures["time"] = figures.pop("cpu_time")
    if not figures:
        found.note(f"{subject}: left out, since it has no value")
    for metric, value in figures.items():
        found.add_figure(subject.with_metric(metric, _METRICS[metric][0]), value, "mean")
