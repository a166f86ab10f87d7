"""pyperf's `-o` files."""

from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import as_list, as_object, as_text
from paceline.formats.source import Source

_METRICS = {"second": ("time", "s"), "byte": ("memory", "B"), "integer": ("count", "")}


def recognises(source: Source) -> bool:
    document = as_object(source.json)
    rows = document.get("benchmarks")
    return any("runs" in as_object(row) for row in as_list(rows)) or (rows == [] and "version" in document)


def read(source: Source, found: Collector) -> None:
    document = as_object(source.json)
    for benchmark in map(as_object, as_list(document.get("benchmarks"))):
        runs = [as_object(run) for run in as_list(benchmark.get("runs"))]
        layers = [
            as_object(runs[0].get("metadata") if runs else None),
            as_object(benchmark.get("metadata") or benchmark.get("common_metadata")),
            as_object(document.get("metadata")),
        ]
        name, unit, cpu = (
            next((as_text(layer[key]) for layer in layers if key in layer), "")
            for key in ("name", "unit", "cpu_model_name")
        )
        found.facts["cpu"] = cpu
        metric, unit = _METRICS.get(unit or "second", (metric_for(unit), unit))
        # Each run is a process. Those that only calibrate have no values.
        processes = [values for run in runs if (values := as_list(run.get("values") or run.get("samples")))]
        found.add_samples(Subject(name, metric=metric, unit=unit, exact=False if unit == "B" else None), processes)
