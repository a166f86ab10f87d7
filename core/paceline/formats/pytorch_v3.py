"""Records for version 3 of PyTorch's OSS benchmark database."""

import json
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_commit, as_list, as_object, as_param, as_records, as_text, as_time
from paceline.formats.source import Source
from paceline.wire import Identity

Record = dict[str, Any]

# `extra_info` also holds descriptions, versions and job ids, which must not split a series. Other keys than these
# join the identity only where records would otherwise clash.
_IDENTIFYING = ("device", "device_name", "arch", "app_type", "method", "is_dynamic", "use_compile", "input_config")


def recognises(source: Source) -> bool:
    return any(
        "benchmark_values" in as_object(record.get("metric")) or ("name" not in record and _has_mark(record))
        for record in as_records(source.json)
    )


def _has_mark(record: Record) -> bool:
    return "name" in as_object(record.get("benchmark")) or {"repo", "workflow_id"} <= record.keys()


def read(source: Source, found: Collector) -> None:
    everything = as_records(source.json)
    records = [record for record in everything if as_object(record.get("metric"))]
    if len(records) < len(everything):
        found.note(f"left out {len(everything) - len(records):,} of {len(everything):,} records, which have no metric")
    if len(shas := {as_text(record.get("head_sha")) for record in records}) == 1:
        found.commit = as_commit(shas.pop())
    found.started = min(filter(None, (as_time(record.get("timestamp")) for record in records)), default=None)

    alike: dict[Identity, list[tuple[Subject, dict[str, str], Record]]] = defaultdict(list)
    for record in records:
        extra = _extra_info(record)
        subject = _subject(record, extra)
        alike[subject.identity].append((subject, extra, record))
    for group in alike.values():
        shared = Counter(item for _, extra, _ in group for item in extra.items())
        samples: dict[Identity, tuple[Subject, list[object]]] = {}
        for subject, extra, record in group:
            differing = {key: value for key, value in extra.items() if shared[key, value] < len(group)}
            subject = replace(subject, params={**differing, **subject.params})
            values = record["metric"].get("benchmark_values")
            samples.setdefault(subject.identity, (subject, []))[1].extend(as_list(values) or [values])
        for subject, values in samples.values():
            found.add_samples(subject, [values])


def _subject(record: Record, extra: dict[str, str]) -> Subject:
    benchmark, model = as_object(record.get("benchmark")), as_object(record.get("model"))
    params = {
        "benchmark": benchmark.get("name") if model.get("name") else None,
        "backend": model.get("backend"),
        "mode": benchmark.get("mode"),
        "dtype": benchmark.get("dtype"),
        "inputs": record.get("inputs"),
        **{key: extra.get(key) for key in _IDENTIFYING},
    }
    return Subject(
        as_text(model.get("name") or benchmark.get("name")),
        {key: as_param(value) for key, value in params.items() if value},
        metric=as_text(record["metric"].get("name")),
        unit="",  # Where there is one, it is part of the metric's name.
    )


def _extra_info(record: Record) -> dict[str, str]:
    """Every part's `extra_info`, with objects in it, or in its strings, opened one level."""
    extra: dict[str, str] = {}
    for part in ("benchmark", "model", "metric"):
        for key, value in as_object(as_object(record.get(part)).get("extra_info")).items():
            extra.update((name, as_param(item)) for name, item in (_opened(value) or {key: value}).items())
    return {key: value for key, value in extra.items() if key != "description" and not value.startswith("arn:")}


def _opened(value: object) -> dict[str, object]:
    if not isinstance(value, str):
        return as_object(value)
    try:
        return as_object(json.loads(value)) if value.startswith("{") and len(value) < 500 else {}
    except ValueError:
        return {}
