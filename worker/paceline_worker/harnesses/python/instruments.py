"""The instruments that read the current benchmark of a measuring process, and the metrics that they give."""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator
from functools import partial

from paceline import callgrind
from paceline.instrument_metrics import INSTRUMENT_OF, instruments_of, stress_threads_of
from paceline.profiles import largest
from paceline.units import BYTES, SECONDS
from paceline.wire import STRESS_PARAM, Identity
from paceline_worker.harnesses.python.leaks import leak_finder
from paceline_worker.harnesses.python.process import SkippedError
from paceline_worker.harnesses.python.readout import Instrument, Readout
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.plan import Instruments, Stress
from paceline_worker.measuring.tally import MetricSpec

INSTRUCTIONS = MetricSpec(callgrind.INSTRUCTIONS, callgrind.INSTRUCTIONS, "lower", exact=True)
OPERATORS = MetricSpec("operators", "calls", "lower", exact=True)
CUDA_TIME = MetricSpec("cuda_time", SECONDS, "lower", exact=False)
CUDA_TIME_COLD = MetricSpec("cuda_time_cold", SECONDS, "lower", exact=False)
_PEAKS = {
    "tensors": MetricSpec("peak_memory", BYTES, "lower", exact=True),
    "python": MetricSpec("peak_python_memory", BYTES, "lower", exact=False),  # Free lists move it by a few bytes.
    "cuda": MetricSpec("peak_cuda_memory", BYTES, "lower", exact=False),  # Libraries size workspaces by what is free.
}
_UNDER_STRESS = {
    "throughput": MetricSpec("throughput", "ops/s", "higher", exact=False),
    "p50": MetricSpec("latency_p50", SECONDS, "lower", exact=False),
    "p99": MetricSpec("latency_p99", SECONDS, "lower", exact=False),
}
_READING_SECONDS = 0.05
_MOST_CALLS = 100


def instruments_for(
    chosen: Instruments, rounds: int, seconds: float, note: Callable[[str], None]
) -> Iterator[Instrument]:
    """Those that can share a process, for a benchmark whose call takes `seconds` on its slower side."""
    for metric in (CUDA_TIME, CUDA_TIME_COLD):
        if metric.name in chosen.names:
            yield Instrument(metric, partial(_event_time, metric))
    if "memory" in chosen.names:
        yield Instrument(_PEAKS["tensors"], _peak_memory)
    if "operators" in chosen.names:
        yield Instrument(OPERATORS, _operators)
    if "leaks" in chosen.names:
        yield leak_finder(seconds)
    if chosen.stress:
        stress = dataclasses.replace(chosen.stress, seconds=math.ceil(chosen.stress.seconds / rounds))
        params = {STRESS_PARAM: str(stress.threads)}
        yield Instrument(_UNDER_STRESS["throughput"], partial(_stress, stress, note), params)


def most_series(chosen: Instruments) -> int:
    """How many series these instruments can give one benchmark."""
    named = sum(instrument in chosen.names for instrument in INSTRUMENT_OF.values())
    return named + (len(_UNDER_STRESS) if chosen.stress else 0)


def instruments_behind(series: Collection[Identity]) -> Instruments:
    """What must be chosen to measure these series again."""
    threads = stress_threads_of(series)
    return Instruments(frozenset(instruments_of(series)), Stress(threads) if threads else None)


def _warm_up(sampler: Sampler) -> int:
    """Gives how many calls an instrument can afford, after one setup."""
    sampler.time(1)
    if sampler.benchmark.block_size:
        return 1
    return max(1, min(_MOST_CALLS, int(_READING_SECONDS / max(sampler.time(1), _READING_SECONDS / _MOST_CALLS))))


def _peak_memory(sampler: Sampler) -> list[Readout]:
    _warm_up(sampler)
    return [Readout(_PEAKS[kind], [peak], {}) for kind, peak in sampler.process.request("peak_memory").items()]


def _operators(sampler: Sampler) -> list[Readout]:
    table = sampler.process.request("operators", number=_warm_up(sampler))
    kept = largest({name: cost["seconds"] for name, cost in table.items()})
    calls = math.fsum(cost["calls"] for cost in table.values())
    return [Readout(OPERATORS, [calls], {"operators": {name: table[name] for name in kept}})]


def _event_time(metric: MetricSpec, sampler: Sampler) -> list[Readout]:
    number = max(1 if sampler.benchmark.block_size else 3, _warm_up(sampler))
    seconds = sampler.process.request("event_seconds", number=number, flush=metric is CUDA_TIME_COLD)
    return [Readout(metric, seconds, {})]


def _stress(stress: Stress, note: Callable[[str], None], sampler: Sampler) -> list[Readout]:
    if sampler.benchmark.block_size:
        raise SkippedError("the suite fixes how often it is called after each setup, so it cannot be put under stress")
    _warm_up(sampler)
    process, title = sampler.process, f"{sampler.benchmark.identity}, {stress.threads} threads"
    process.request("start_stress", threads=stress.threads, seconds=stress.seconds)
    for second in range(stress.seconds):
        completed = process.request("stress_second", second=second)
        note(f"{title}, second {second + 1} of {stress.seconds}: {completed:,} ops/s")
    run = process.request("finish_stress", edges=stress.edges)
    attachments = {"timeline": run["timeline"], "histogram": {"edges": stress.edges, "counts": run["counts"]}}
    return [Readout(metric, [run[key]], attachments) for key, metric in _UNDER_STRESS.items()]
