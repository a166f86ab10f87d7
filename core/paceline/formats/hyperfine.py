"""hyperfine's `--export-json`, in the layouts of versions 1 and 2, and version 1's `--export-csv`."""

from dataclasses import replace
from typing import Any

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_object, as_param, as_params, as_records, as_text, summary_of
from paceline.formats.source import Source
from paceline.formats.tables.tool_table import ToolTable, find_tool_header
from paceline.wire import Identity

_CSV_MARKS = ("command", "mean", "stddev", "median", "user", "system", "min", "max")
_FIGURES = ("min", "max", "mean", "median")
# Version 2's metrics, each with its name here and its usual unit. The hardware counts instructions, so they vary.
_METRICS = {
    "time_wall_clock": ("time", "s"),
    "time_cpu": ("cpu_time", "s"),
    "memory_peak_resident": ("peak_rss", "B"),
    "instructions": ("instructions", "instructions"),
}


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    if isinstance(rows := document.get("results"), list):
        return "schema_version" in document or any("command" in row for row in as_records(rows))
    header = find_tool_header(source, _CSV_MARKS)
    return bool(header and all(each.role == "param" or each.label in _CSV_MARKS for each in header.headings))


def read(source: Source, found: Collector) -> None:
    if "results" not in as_object(source.json):
        _read_csv(source, found)
    for row in as_records(as_object(source.json).get("results")):
        params = {key: as_object(value).get("value", value) for key, value in as_object(row.get("parameters")).items()}
        command = as_text(row.get("command"))
        subject = Subject(as_text(row.get("name")) or command, as_params(params), context={"command": command})
        runs = as_records(row.get("measurements"))
        # Under --ignore-failure, a command that fails has an ordinary time.
        exits = as_list(row.get("exit_codes")) or [run.get("exit_code", 0) for run in runs]
        if codes := [code for code in exits if code not in (0, "0")]:
            cause = "was ended by a signal" if codes[0] is None else f"exited with {as_param(codes[0])}"
            found.fail(subject, f"the command {cause}")
        elif "measurements" in row:
            _read_measurements(subject, runs, as_object(row.get("summary")), found)
        else:
            _add(subject, as_list(row.get("times")), row, found)


def _read_measurements(subject: Subject, runs: list[dict[str, Any]], summary: dict[str, Any], found: Collector) -> None:
    for key, (metric, usual_unit) in _METRICS.items():
        readings = [as_object(run[key]) or {"value": run[key]} for run in runs if run.get(key) is not None]
        figures = as_object(summary.get(key))
        if readings or figures or metric == "time":
            stated = as_text([*readings, figures][0].get("unit"))
            unit = stated if stated and metric != "instructions" else usual_unit
            figures = figures if figures.get("unit", stated) == stated else {}
            own = subject if metric == "time" else subject.with_metric(metric, unit, exact=False)
            _add(replace(own, unit=unit), [reading.get("value") for reading in readings], figures, found)


def _read_csv(source: Source, found: Collector) -> None:
    table = ToolTable(source, find_tool_header(source, _CSV_MARKS), lambda heading: heading in _CSV_MARKS[1:], found)
    found.note("hyperfine's CSV does not say whether a command failed; --export-json does")
    repeats: dict[Identity, tuple[Subject, list[dict[str, Any]]]] = {}
    for row in table.rows:
        cells = zip(table.headings, row.cells, strict=True)
        params = {heading.key: cell for heading, cell in cells if heading.role == "param" and cell}
        subject = Subject(table.cell(row, "command"), params)
        figures = {name: table.number(table.cell(row, name)) for name in (*_FIGURES, "stddev")}
        repeats.setdefault(subject.identity, (subject, []))[1].append(figures)
    for subject, rows in repeats.values():
        if len(rows) == 1:
            _add(subject, [], rows[0], found)
        else:
            _add(subject, [figures["median"] for figures in rows], {}, found)


def _add(subject: Subject, values: list[object], figures: dict[str, Any], found: Collector) -> None:
    """Each run is a process."""
    summary = summary_of(count=len(values), spread=figures.get("stddev"), **{key: figures.get(key) for key in _FIGURES})
    found.add_samples(subject, [[value] for value in values], summary)
