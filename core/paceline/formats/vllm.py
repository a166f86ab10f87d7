"""The JSON of `vllm bench serve --save-result`, and of `vllm bench latency` and `throughput` with `--output-json`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from paceline.formats.collector import Collector, Subject
from paceline.formats.fields import as_list, as_number, as_param, as_records, as_text, summary_of
from paceline.formats.source import Source

Record = dict[str, Any]

_RATES = {
    **dict.fromkeys(("request_throughput", "request_goodput", "requests_per_second"), "req/s"),
    **dict.fromkeys(("input_throughput", "output_throughput", "total_token_throughput"), "tokens/s"),
    "tokens_per_second": "tokens/s",
}
_LATENCY = re.compile(r"((?:mean|median|p[\d.]+)_(?:ttft|tpot|itl|e2el|e2e_latency))_ms")
_LOAD = ("backend", "label", "num_prompts", "num_requests", "request_rate", "max_concurrency", "burstiness")
# Of what `--metadata` adds, these describe the load. The rest may be a version, which must not split a series.
_GIVEN_LOAD = re.compile(r"\w*(?:_len|_length|_size)|dataset(?:_name)?|dtype|quantization|[tpde]p|[io]sl")
# The figures cover only the requests that succeeded, so a server that drops more of them could look faster.
_FEW_FAILURES = 0.01
_NOT_CONTEXT = ("date", "timestamp", "model_id", "tokenizer_id", "endpoint_type")


def recognises(source: Source) -> bool:
    return any(map(_kind, as_records(source.json)))


def read(source: Source, found: Collector) -> None:
    # `--append-result` puts many runs in one file. Those that nothing tells apart are repeats.
    repeats: dict[object, tuple[Subject, list[Record]]] = {}
    for record in filter(_kind, as_records(source.json)):
        subject = _subject(record)
        repeats.setdefault((subject.identity, *sorted(subject.context.items())), (subject, []))[1].append(record)
    for subject, records in repeats.values():
        worst = max(records, key=_failed_share)
        if share := _failed_share(worst):
            found.fail(subject, _failure(worst))
        if share > _FEW_FAILURES:
            continue
        if _kind(records[0]) == "latency":
            mean = records[0].get("avg_latency") if len(records) == 1 else None
            found.add_samples(subject, [as_list(each.get("latencies")) for each in records], summary_of(mean=mean))
        else:
            _add_figures(subject, records, found)
    if any(not any(map(_GIVEN_LOAD.fullmatch, subject.params)) for subject, _ in repeats.values()):
        found.note(
            "vLLM does not record the dataset or its lengths; keep runs that differ in those apart "
            "with --suite, or with `vllm bench serve --metadata input_len=N output_len=N`"
        )


def _kind(record: Record) -> str:
    if "request_throughput" in record and ("completed" in record or "mean_ttft_ms" in record):
        return "serve"
    if {"avg_latency", "percentiles"} <= record.keys():  # Many scripts write the first, in any unit.
        return "latency"
    return "throughput" if {"requests_per_second", "tokens_per_second"} <= record.keys() else ""


def _subject(record: Record) -> Subject:
    given = {key: _as_setting(value) for key, value in record.items() if isinstance(value, str | int | float)}
    params = {key: value for key, value in given.items() if key in _LOAD or _GIVEN_LOAD.fullmatch(key)}
    if params.get("burstiness") == "1":  # The default, which older files leave out.
        del params["burstiness"]
    context = {key: given[key] for key in given if isinstance(record[key], str) and key not in (*_NOT_CONTEXT, *params)}
    context["total_input_tokens"] = given.get("total_input_tokens", "")
    return Subject(as_text(record.get("model_id")) or _kind(record), params, context=context)


def _as_setting(value: object) -> str:
    """`4.0` and `4` are one rate, as are `"inf"` and `Infinity`."""
    text = str(value) if isinstance(value, float) else as_param(value)
    return text.removesuffix(".0") if as_number(text) is not None else text


def _requests(record: Record) -> tuple[float, float]:
    """How many failed, and how many were sent."""
    if (completed := as_number(record.get("completed"))) is None:
        return 0, 1
    if (failed := as_number(record.get("failed"))) is None:
        failed = (as_number(record.get("num_prompts")) or 0) - completed
    return max(failed, 0), completed + max(failed, 0)


def _failed_share(record: Record) -> float:
    failed, sent = _requests(record)
    return failed / sent if sent > 0 else 1


def _failure(record: Record) -> str:
    failed, sent = _requests(record)
    cause = next(filter(None, map(as_text, as_list(record.get("errors")))), "")
    return f"{cause}\n{failed:,.0f} of {sent:,.0f} requests failed"


def _add_figures(subject: Subject, records: list[Record], found: Collector) -> None:
    values: dict[tuple[str, str], list[object]] = defaultdict(list)
    for record in records:
        for metric, unit, value in _figures(record):
            values[metric, unit].append(value)
    for (metric, unit), own in values.items():
        found.add_samples(subject.with_metric(metric, unit), [[value] for value in own])


def _figures(record: Record) -> Iterator[tuple[str, str, object]]:
    for key, value in record.items():
        name = key.rstrip(":")  # Some versions write `request_goodput:`.
        if name in _RATES and value is not None:
            yield name, _RATES[name], value
        elif latency := _LATENCY.fullmatch(name):
            yield latency[1], "ms", value
        elif name == "elapsed_time":
            yield "time", "s", value
