"""Stepping a measuring process through a suite's benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from paceline.wire import Identity
from paceline_worker.measuring.definition import definition_hash
from paceline_worker.measuring.process import MeasuringProcess
from paceline_worker.measuring.suite import Suite

_PARAMS = ("sub_label", "description", "env", "num_threads")


@dataclass(frozen=True)
class BenchFunction:
    file: Path
    name: str  # With its `bench_`.
    source: str = field(repr=False)

    @property
    def default_label(self) -> str:
        return self.name.removeprefix("bench_") or self.name


@dataclass(frozen=True)
class Benchmark:
    """One Timer."""

    identity: Identity
    function: BenchFunction
    definition: str


def list_functions(process: MeasuringProcess, suite: Suite, file: Path) -> list[BenchFunction]:
    """Import one of the suite's files. A function that it imports from another of them is left to that one."""
    others = {str(other) for other in suite.files if other != file}
    return [
        BenchFunction(file, found["name"], found["source"])
        for found in process.request("functions", file=str(file))
        if found["defined_in"] not in others or f"def {found['name']}(" not in found["source"]
    ]


def build_benchmarks(process: MeasuringProcess, function: BenchFunction) -> Iterator[Benchmark]:
    """Build the function's Timers one by one. Requests to `process` apply to the one last yielded."""
    process.request("begin", file=str(function.file), function=function.name)
    while spec := process.request("advance"):
        params = {name: spec[name] for name in _PARAMS if spec[name]}
        identity = Identity.of(spec["label"] or function.default_label, params, "time")
        definition = definition_hash(function.source, spec["stmt"], spec["setup"], spec["global_setup"])
        yield Benchmark(identity, function, definition)
