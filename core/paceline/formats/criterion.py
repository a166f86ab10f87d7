"""Criterion's files: `raw.csv`, `sample.json` and `estimates.json`, and cargo-criterion's `--message-format=json`.

Each gives the name that the console report has, so all of them continue one series.
"""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable

from paceline.errors import PacelineError
from paceline.formats.collector import Collector
from paceline.formats.fields import as_list, as_number, as_object, as_text, summary_of
from paceline.formats.rust import subject_of
from paceline.formats.source import Source
from paceline.formats.tables.grid import TableHeader
from paceline.formats.tables.tool_table import ToolTable, find_tool_header

_NAME = ("group", "function", "value")
_TOTALS = ("sample_measured_value", "sample_time_nanos")  # The second before version 0.3.
_MESSAGE = re.compile(r'"reason":\s*"benchmark-complete"')
_LONGEST_TITLE = 100  # In bytes.


def recognises(source: Source) -> bool:
    return is_nameless(source) or bool(_MESSAGE.search(source.text) or _csv_header(source))


def is_nameless(source: Source) -> bool:
    """Whether it is one of the files that only the `benchmark.json` beside them names."""
    keys = as_object(source.json).keys()
    return any(keys >= marks for marks in ({"iters", "times"}, {"median", "median_abs_dev", "std_dev"}, {"full_id"}))


def read(source: Source, found: Collector) -> None:
    if is_nameless(source):
        _read_saved(as_object(source.json), found)
    elif _MESSAGE.search(source.text):
        for message in source.json_objects():
            if message.get("reason") == "benchmark-complete":
                _read_message(message, found)
    else:
        _read_csv(source, found)


def _csv_header(source: Source) -> TableHeader | None:
    return next(
        filter(None, (find_tool_header(source, (total, "iteration_count", *_NAME), ["unit"]) for total in _TOTALS)),
        None,
    )


def _read_csv(source: Source, found: Collector) -> None:
    table = ToolTable(source, _csv_header(source), lambda heading: heading in _TOTALS, found)
    samples: dict[tuple[str, str], list[tuple[object, object]]] = defaultdict(list)
    for row in table.rows:
        name = "/".join(filter(None, (table.cell(row, heading) for heading in _NAME)))
        total = table.cell(row, _TOTALS[0]) or table.cell(row, _TOTALS[1])
        sample = table.number(total), table.number(table.cell(row, "iteration_count"))
        samples[_title(name), table.cell(row, "unit") or "ns"].append(sample)
    for (name, unit), own in samples.items():
        _add_samples(name, unit, own, found)


def _read_message(message: dict[str, object], found: Collector) -> None:
    name = as_text(message.get("id"))
    totals, counts = (as_list(message.get(key)) for key in ("measured_values", "iteration_count"))
    if totals and len(totals) == len(counts):
        _add_samples(name, as_text(message.get("unit")) or "ns", zip(totals, counts, strict=True), found)
        return
    statistic = next((key for key in ("median", "mean") if key in message), "typical")
    estimate = as_object(message.get(statistic))
    found.add_figure(subject_of(name, as_text(estimate.get("unit")) or "ns"), estimate.get("estimate"), statistic)


def _read_saved(document: dict[str, object], found: Collector) -> None:
    if "full_id" in document:
        raise PacelineError("Criterion's benchmark.json holds only a name; give the sample.json beside it")
    described = found.options.criterion_benchmark
    if not (name := as_text(described.get("title")) or _title(as_text(described.get("full_id")))):
        raise PacelineError(
            "this file of Criterion's does not name its benchmark; upload it from beside its benchmark.json, "
            "or use `cargo criterion --message-format=json` or the output of `cargo bench`"
        )
    if "times" in document:
        _add_samples(name, "ns", zip(as_list(document["times"]), as_list(document.get("iters")), strict=False), found)
    else:
        keys = "mean", "median", "std_dev"
        mean, median, spread = (as_object(document.get(key)).get("point_estimate") for key in keys)
        found.add_samples(subject_of(name, "ns"), [], summary_of(mean=mean, median=median, spread=spread))


def _add_samples(name: str, unit: str, samples: Iterable[tuple[object, object]], found: Collector) -> None:
    """Each sample is the total of some number of iterations."""
    numbers = [(as_number(total), as_number(count)) for total, count in samples]
    each = [total / count if total is not None and count and count >= 1 else None for total, count in numbers]
    good = [value for value in each if value is not None and value >= 0]
    summary = summary_of(count=len(good), mean=statistics.fmean(good)) if good else None
    found.add_samples(subject_of(name, unit), [each], summary)


def _title(full_id: str) -> str:
    encoded = full_id.encode(errors="replace")
    return full_id if len(encoded) <= _LONGEST_TITLE else f"{encoded[:_LONGEST_TITLE].decode(errors='ignore')}..."
