"""The instruments that read the current benchmark of an ordinary measuring process."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from paceline.authoring import MAX_STRESS_THREADS
from paceline.units import BYTES, SECONDS
from paceline.wire import STRESS_PARAM, Identity
from paceline_worker.harnesses.python.process import MeasuringProcess
from paceline_worker.harnesses.python.sampling import time_block
from paceline_worker.measuring.benchmarks import Benchmark
from paceline_worker.measuring.instruments.choice import Instruments, Stress
from paceline_worker.measuring.instruments.profile import INSTRUCTIONS
from paceline_worker.measuring.instruments.readings import Gauge, Reading, largest

PEAK_MEMORY = Gauge("peak_memory", BYTES, exact=True)
PEAK_PYTHON_MEMORY = Gauge("peak_python_memory", BYTES)  # Free lists and caches move it by a few bytes.
PEAK_CUDA_MEMORY = Gauge("peak_cuda_memory", BYTES)  # Libraries size their workspaces by what is free.
OPERATORS = Gauge("operators", "calls", exact=True)
CUDA_TIME = Gauge("cuda_time", SECONDS)
CUDA_TIME_COLD = Gauge("cuda_time_cold", SECONDS)
THROUGHPUT = Gauge("throughput", "ops/s", "higher")
LATENCY_P50 = Gauge("latency_p50", SECONDS)
LATENCY_P99 = Gauge("latency_p99", SECONDS)

_PROBE_SECONDS = 0.05
_MOST_RUNS = 100
_INSTRUMENT_OF = {
    INSTRUCTIONS.metric: "instructions",
    **{gauge.metric: "memory" for gauge in (PEAK_MEMORY, PEAK_PYTHON_MEMORY, PEAK_CUDA_MEMORY)},
    **{gauge.metric: gauge.metric for gauge in (OPERATORS, CUDA_TIME, CUDA_TIME_COLD)},
}


@dataclass(frozen=True)
class Probe:
    gauge: Gauge  # The metric that fails when the probe does.
    read: Callable[[MeasuringProcess, Benchmark], list[Reading]]
    params: Mapping[str, str] = field(default_factory=dict)  # Beside the benchmark's own.


def probes_for(
    benchmark: Benchmark, chosen: Instruments, processes: int, note: Callable[[str], None]
) -> Iterator[Probe]:
    if benchmark.figure:
        yield Probe(benchmark.figure.gauge, lambda _, rebuilt: [rebuilt.figure] if rebuilt.figure else [])
        return
    if "cuda_time" in chosen.names:
        yield Probe(CUDA_TIME, partial(_event_time, CUDA_TIME))
    if "cuda_time_cold" in chosen.names:
        yield Probe(CUDA_TIME_COLD, partial(_event_time, CUDA_TIME_COLD))
    if "memory" in chosen.names:
        yield Probe(PEAK_MEMORY, _peak_memory)
    if "operators" in chosen.names:
        yield Probe(OPERATORS, _operators)
    if stress := chosen.stress:
        seconds = math.ceil(stress.seconds / processes)
        yield Probe(THROUGHPUT, partial(_stress, stress, seconds, note), {STRESS_PARAM: str(stress.threads)})


def instruments_behind(series: Collection[Identity]) -> Instruments:
    """What must be chosen to measure these series again."""
    names = frozenset(_INSTRUMENT_OF[one.metric] for one in series if one.metric in _INSTRUMENT_OF)
    counts = (dict(one.params).get(STRESS_PARAM, "") for one in series)
    threads = max((int(count) for count in counts if count.isdecimal()), default=0)
    return Instruments(names, Stress(threads) if 0 < threads <= MAX_STRESS_THREADS else None)


def _warm_up(process: MeasuringProcess) -> int:
    """Returns how many runs of the statement a probe can afford."""
    time_block(process, 1)
    return max(1, min(_MOST_RUNS, int(_PROBE_SECONDS / time_block(process, 1))))


def _peak_memory(process: MeasuringProcess, _: Benchmark) -> list[Reading]:
    _warm_up(process)
    peaks = process.request("peak_memory")
    gauges = {"tensors": PEAK_MEMORY, "python": PEAK_PYTHON_MEMORY, "cuda": PEAK_CUDA_MEMORY}
    return [Reading(gauges[kind], [peak]) for kind, peak in peaks.items()]


def _operators(process: MeasuringProcess, _: Benchmark) -> list[Reading]:
    table = process.request("operators", number=_warm_up(process))
    kept = largest({name: cost["seconds"] for name, cost in table.items()})
    calls = math.fsum(cost["calls"] for cost in table.values())
    return [Reading(OPERATORS, [calls], {"operators": {name: table[name] for name in kept}})]


def _event_time(gauge: Gauge, process: MeasuringProcess, _: Benchmark) -> list[Reading]:
    number = max(3, _warm_up(process))
    return [Reading(gauge, process.request("event_seconds", number=number, flush=gauge is CUDA_TIME_COLD))]


def _stress(
    stress: Stress, seconds: int, note: Callable[[str], None], process: MeasuringProcess, benchmark: Benchmark
) -> list[Reading]:
    _warm_up(process)
    process.request("start_stress", threads=stress.threads, seconds=seconds)
    for second in range(seconds):
        completed = process.request("stress_second", second=second)
        note(f"{benchmark.identity}, {stress.threads} threads, second {second + 1} of {seconds}: {completed:,} ops/s")
    run = process.request("finish_stress", edges=stress.edges)
    attachments = {"timeline": run["timeline"], "histogram": {"edges": stress.edges, "counts": run["counts"]}}
    return [
        Reading(gauge, [run[key]], attachments)
        for gauge, key in ((THROUGHPUT, "throughput"), (LATENCY_P50, "p50"), (LATENCY_P99, "p99"))
    ]
