"""One result file of airspeed velocity (asv), in format 1 or 2."""

import itertools
import math
import re
from typing import Any

from paceline.formats.collector import MAX_PARAMS, Collector, Subject, metric_for
from paceline.formats.fields import as_commit, as_list, as_number, as_object, as_param, as_text, as_time, summary_of
from paceline.formats.source import Source

Row = dict[str, Any]

_KIND = re.compile(r"(time|mem|peakmem|track)(?:raw)?_|(Time|Mem|PeakMem|Track)(?:raw)?[A-Z_]")
_METRICS = {
    "time": ("time", "s"),
    "mem": ("memory", "B"),
    "memory": ("memory", "B"),
    "peakmem": ("peak_memory", "B"),
    "peakmemory": ("peak_memory", "B"),
}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_COMBINATIONS = 100_000


def recognises(source: Source) -> bool:
    return {"commit_hash", "results"} <= as_object(source.json).keys()


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    found.commit = as_commit(document.get("commit_hash"), document.get("date"))
    environment = as_text(document.get("env_name"))
    # The rest of an existing environment's name is the path of its Python.
    found.suite = "existing" if environment.startswith("existing-") else environment or found.suite
    found.facts["cpu"] = as_text(as_object(document.get("params")).get("cpu"))
    rows = {name: _row(document, name, entry) for name, entry in as_object(document.get("results")).items()}
    found.started = min(filter(None, (as_time(row.get("started_at")) for row in rows.values())), default=None)
    for name, row in rows.items():
        _read_benchmark(name, row, found)


def _row(document: Row, name: str, entry: object) -> Row:
    """A benchmark's entry with format 2's column names."""
    if isinstance(entry, list) and (columns := as_list(document.get("result_columns"))):
        return dict(zip(map(as_text, columns), entry, strict=False))
    row = dict(entry) if isinstance(entry, dict) else {"result": entry}
    stats = [as_object(combination) for combination in as_list(row.get("stats"))]
    return row | {
        "version": as_object(document.get("benchmark_version")).get(name),
        "started_at": as_object(document.get("started_at")).get(name),
        **{f"stats_{key}": [each.get(key) for each in stats] for key in ("q_25", "q_75", "repeat")},
    }


def _read_benchmark(name: str, row: Row, found: Collector) -> None:
    description = as_object(found.options.asv_benchmarks.get(name))
    metric, unit = _metric_and_unit(name, row, description)
    axes = [[_ADDRESS.sub("", as_param(value)) for value in as_list(axis)] for axis in as_list(row.get("params"))]
    keys = [as_text(key) for key in as_list(description.get("param_names"))]
    if len(set(keys) - {""}) != len(axes) or len(keys) != len(axes):
        keys = [f"param{index + 1}" for index in range(len(axes))]

    result = row.get("result")
    if isinstance(result, float) and math.isnan(result):
        found.skip(Subject(name, metric=metric))
        return
    count = math.prod(map(len, axes)) if len(axes) <= MAX_PARAMS else 0
    if not 0 < count <= _MAX_COMBINATIONS or (result is not None and len(as_list(result) or [result]) != count):
        found.note(f"{name}: left out, since its results do not match its parameters")
        return

    for index, values in enumerate(itertools.product(*axes)):
        params = dict(zip(keys, values, strict=True))
        exact = {"memory": True, "peak_memory": False}.get(metric)  # An object's size, and a process's.
        subject = Subject(name, params, metric, unit, exact=exact, definition=as_text(row.get("version")) or None)
        _read_combination(subject, row, index, found)


def _read_combination(subject: Subject, row: Row, index: int, found: Collector) -> None:
    def column(key: str) -> object:
        values = row.get(key)
        return (values[index] if index < len(values) else None) if isinstance(values, list) else values

    value = column("result")
    if value is None:
        found.fail(subject, "asv recorded a failure")
    elif isinstance(value, float) and math.isnan(value):
        found.skip(subject)
    elif subject.metric != "time" or as_number(value) is None:
        found.add_figure(subject, value, "value")
    else:
        low, high = as_number(column("stats_q_25")), as_number(column("stats_q_75"))
        spread = None if low is None or high is None else high - low
        summary = summary_of("iqr", count=column("stats_repeat"), median=value, spread=spread)
        found.add_samples(subject, [as_list(column("samples"))], summary)


def _metric_and_unit(name: str, row: Row, description: Row) -> tuple[str, str]:
    prefix = _KIND.match(name.rpartition(".")[2])
    kind = as_text(description.get("type")) or ((prefix[1] or prefix[2]).lower() if prefix else "")
    if not kind and as_list(row.get("stats_q_25")):  # Only timings have quartiles.
        kind = "time"
    if kind in _METRICS:
        return _METRICS[kind]
    unit = as_text(description.get("unit"))
    unit = "" if unit == "unit" else unit  # asv's placeholder.
    return metric_for(unit), unit
