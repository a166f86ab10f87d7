"""The Bencher Metric Format."""

import re

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_object
from paceline.formats.source import Source

# Bencher's built-in measures, by slug, as (metric, unit). The file gives no unit, so others have none.
_BUILT_IN = {
    "latency": ("time", "ns"),
    "throughput": ("throughput", "ops/s"),
    "build-time": ("build-time", "s"),
    "file-size": ("file-size", "B"),
}
_IGNORED = re.compile(r"(?:_bencher_ignore|BencherIgnore|-bencher-ignore)$")


def recognises(source: Source) -> bool:
    benchmarks = map(as_object, as_object(source.json).values())
    return any("value" in as_object(measure) for benchmark in benchmarks for measure in benchmark.values())


def read(source: Source, found: Collector) -> None:
    for marked_name, measures in as_object(source.json).items():
        name = _IGNORED.sub("", marked_name)
        if name != marked_name:
            found.mention("marked for Bencher to ignore, but judged like any other until muted", name)
        if not as_object(measures):
            found.note(f"{name}: left out, since it has no measure")
        for measure, figures in as_object(measures).items():
            metric, unit = _BUILT_IN.get(measure.lower().replace(" ", "-"), (measure, ""))
            found.add_figure(Subject(name, metric=metric, unit=unit), as_object(figures).get("value"), "value")
