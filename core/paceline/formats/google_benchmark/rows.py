"""The rows of Google Benchmark's JSON, as results."""

from dataclasses import dataclass, field
from typing import Any

from paceline.errors import PacelineError
from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_number, as_text, summary_of
from paceline.text import printable
from paceline.units import SECONDS, parse_unit

Row = dict[str, Any]

_AGGREGATES = ("mean", "median", "stddev", "cv")
_COMPLEXITY = ("BigO", "RMS")
_TIMES = {"real_time": "time", "cpu_time": "cpu_time"}
_COUNTER_UNITS = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_NOT_COUNTERS = {
    "complexity_n",
    "family_index",
    "iterations",
    "error_message",
    "executable",
    "label",
    "name",
    "run_name",
    "per_family_instance_index",
    "repetition_index",
    "repetitions",
    "threads",
    *_TIMES,
}


@dataclass
class _Benchmark:
    repetitions: list[Row] = field(default_factory=list)
    aggregates: dict[str, Row] = field(default_factory=dict)


def read_rows(rows: list[Row], found: Collector) -> None:
    names = {as_text(row.get("name")) for row in rows}
    benchmarks: dict[tuple[str, str], _Benchmark] = {}
    for row in rows:
        name, aggregate = _name_and_aggregate(row, names)
        if aggregate in _COMPLEXITY:
            continue
        # The position keeps two benchmarks of one name from passing for repetitions.
        position = f"{as_number(row.get('family_index'))}/{as_number(row.get('per_family_instance_index'))}"
        benchmark = benchmarks.setdefault((name, position), _Benchmark())
        if aggregate:
            benchmark.aggregates[aggregate] = row
        else:
            benchmark.repetitions.append(row)
    for (name, _), benchmark in benchmarks.items():
        first = next(iter([*benchmark.repetitions, *benchmark.aggregates.values()]))
        context = {key: as_text(first.get(key)) for key in ("executable", "label")}
        _read_benchmark(Subject(name, context=context), benchmark, found)


def _name_and_aggregate(row: Row, names: set[str]) -> tuple[str, str]:
    name = as_text(row.get("name"))
    stem, _, suffix = name.rpartition("_")
    if row.get("run_type") == "aggregate":
        return as_text(row.get("run_name")) or stem, as_text(row.get("aggregate_name")) or suffix
    # In old files only the suffix marks an aggregate, and `BM_rolling_mean` may be a benchmark.
    if "run_type" not in row and (suffix in _COMPLEXITY or (suffix in _AGGREGATES and f"{stem}_stddev" in names)):
        return stem, suffix
    return as_text(row.get("run_name")) or name, ""


def _read_benchmark(subject: Subject, benchmark: _Benchmark, found: Collector) -> None:
    rows = [*benchmark.repetitions, *benchmark.aggregates.values()]
    if failed := next((row for row in rows if row.get("error_occurred")), None):
        found.fail(subject, as_text(failed.get("error_message")))
        return
    if any(row.get("skipped") is True for row in rows):
        found.skip(subject)
        return

    for unit in filter(None, (as_text(row.get("time_unit")) for row in rows)):
        if parse_unit(unit).name != SECONDS:
            raise PacelineError(f"{subject}: its time_unit is {printable(unit, 40)!r}, and not ns, us, ms or s")
    time_unit = as_text(rows[0].get("time_unit")) or "ns"
    samples: dict[str, list[object]] = {"real_time": []}
    for row in rows:
        for key, value in row.items():
            is_number = isinstance(value, float) or as_number(value) is not None
            if key in _TIMES or (is_number and key not in _NOT_COUNTERS):
                samples.setdefault(key, [])
    for row in benchmark.repetitions:
        for key in row.keys() & samples.keys():
            samples[key].append(_in_unit(row, key, time_unit))

    for key, values in samples.items():
        figures = {
            "spread" if name == "stddev" else name: _in_unit(row, key, time_unit)
            for name in ("mean", "median", "stddev", "min", "max")
            if (row := benchmark.aggregates.get(name, {}))
        }
        summary = summary_of(count=rows[0].get("repetitions"), **figures) if figures else None
        unit = time_unit if key in _TIMES else _COUNTER_UNITS.get(key, "")
        exact = False if rows[0].get("rounded") is True and key not in _TIMES else None
        found.add_samples(subject.with_metric(_TIMES.get(key, key), unit, exact=exact), [values], summary)


def _in_unit(row: Row, key: str, time_unit: str) -> object:
    """Each row has a time unit of its own."""
    own_unit = as_text(row.get("time_unit")) or time_unit
    if key not in _TIMES or own_unit == time_unit or (number := as_number(row.get(key))) is None:
        return row.get(key)
    return number * parse_unit(own_unit).factor / parse_unit(time_unit).factor
