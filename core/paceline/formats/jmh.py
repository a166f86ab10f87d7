"""JMH's `-rf json`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from paceline.formats.collector import Collector, Subject, metric_for
from paceline.formats.fields import as_list, as_number, as_object, as_params, as_records, as_text, summary_of
from paceline.formats.source import Source

_PERCENTILE = re.compile(r"(?:^|[·:])p[01]\.\d+$")


def subject_of(name: str, params: Mapping[str, str], mode: str, threads: float | None, unit: str) -> Subject:
    # A benchmark's own parameters may well be called `mode` or `threads`.
    identity = {f"param.{key}" if key in ("mode", "threads") else key: value for key, value in params.items()}
    identity["mode"] = mode
    if threads and threads != 1:
        identity["threads"] = f"{threads:g}"
    return Subject(name, identity, metric_for(unit), unit)


def recognises(source: Source) -> bool:
    return any("primaryMetric" in row for row in as_records(source.json))


def read(source: Source, found: Collector) -> None:
    for row in as_records(source.json):
        primary = as_object(row.get("primaryMetric"))
        subject = subject_of(
            as_text(row.get("benchmark")),
            as_params(row.get("params")),
            as_text(row.get("mode")),
            as_number(row.get("threads")),
            as_text(primary.get("scoreUnit")),
        )
        jvm_args = " ".join(map(as_text, as_list(row.get("jvmArgs"))))
        subject = replace(subject, context={"jdk": as_text(row.get("jdkVersion")), "jvm_args": jvm_args})
        _read_metric(subject, primary, found)
        for label, secondary in as_object(row.get("secondaryMetrics")).items():
            if _PERCENTILE.search(label):
                continue
            unit = as_text(as_object(secondary).get("scoreUnit"))
            # Profilers' totals and rates grow with the length and speed of the run, and have no better direction.
            if unit == subject.unit or unit.endswith("/op"):
                _read_metric(subject.with_metric(label.lstrip("·"), unit, exact=False), as_object(secondary), found)
            else:
                found.mention("left out profiler figures that are not per operation", label.lstrip("·"))


def _read_metric(subject: Subject, metric: dict[str, Any], found: Collector) -> None:
    percentiles = as_object(metric.get("scorePercentiles"))
    summary = summary_of(
        "half the 99.9% interval",
        mean=metric.get("score"),
        min=percentiles.get("0.0"),
        median=percentiles.get("50.0"),
        max=percentiles.get("100.0"),
        spread=metric.get("scoreError"),
    )
    if forks := [as_list(fork) for fork in as_list(metric.get("rawData"))]:
        found.add_samples(subject, forks, summary)
    else:
        found.add_figure(subject, metric.get("score"), "mean", summary)
