"""Stepping a measuring process through a suite's benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from paceline.errors import PacelineError, field_path
from paceline.wire import Identity, Result
from paceline_worker.harnesses.python.definition import definition_hash
from paceline_worker.harnesses.python.process import MeasuringProcess, SkippedError
from paceline_worker.measuring.instruments.choice import Instruments, Stress
from paceline_worker.measuring.instruments.readings import Gauge, Reading
from paceline_worker.measuring.skips import Skips
from paceline_worker.measuring.suite import Suite

_COMPILE_TIMEOUT = 1800.0  # A C++ Timer includes all of torch's headers.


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
    """One Timer, or one of the suite's own numbers."""

    identity: Identity
    function: BenchFunction
    definition: str
    instruments: Instruments = field(default_factory=Instruments)  # Those that its decorators ask for.
    figure: Reading | None = None  # Set for a `paceline.Metric`, which has nothing to time.


def list_functions(
    process: MeasuringProcess, suite: Suite, file: Path, skips: Skips | None = None
) -> list[BenchFunction]:
    """Import one of the suite's files. A function that it imports from another of them is left to that one."""
    others = {str(other) for other in suite.files if other != file}
    try:
        functions = process.request("functions", file=str(file))
    except SkippedError as skipped:
        if skips is not None:
            skips.add(file.relative_to(suite.root).as_posix(), str(skipped))
        return []
    return [
        BenchFunction(file, found["name"], found["source"])
        for found in functions
        if found["defined_in"] not in others or f"def {found['name']}(" not in found["source"]
    ]


def build_benchmarks(
    process: MeasuringProcess, function: BenchFunction, skips: Skips | None = None
) -> Iterator[Benchmark]:
    """Build the function's Timers one by one. Requests to `process` apply to the one last yielded."""
    process.request("begin", file=str(function.file), function=function.name)
    while built := process.request("advance"):
        if "skipped" not in built:
            yield _benchmark(function, built)
        elif skips is not None:
            what = Identity.of(function.name, built["params"], "time")
            skips.add(f"the rest of {what}" if built["after"] else str(what), built["skipped"])


def check_storable(identity: Identity, place: str) -> None:
    """Refuse labels that no result could carry, before any time is spent on them."""
    try:
        Result(name=identity.name, params=dict(identity.params), metric=identity.metric, samples=[0.0])
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise PacelineError(f"{place}: a Timer's {field_path(problem['loc'])}: {problem['msg']}") from None


def prepare(process: MeasuringProcess) -> list[str]:
    """Make the current Timer ready to be measured. Returns the UUIDs of the GPUs that it uses."""
    if process.request("needs_compiling"):
        process.request_within(_COMPILE_TIMEOUT, "compile", builds=str(process.launch.scratch))
    uuids: list[str] = process.request("find_gpus")
    return uuids


def _benchmark(function: BenchFunction, built: dict[str, Any]) -> Benchmark:
    figure = None
    if own := built.get("figure"):
        figure = Reading(Gauge(own["metric"], own["unit"], own["better"], own["exact"]), [own["value"]])
    stress = built.get("stress")
    return Benchmark(
        Identity.of(built["label"] or function.default_label, built["params"], own["metric"] if own else "time"),
        function,
        definition_hash(function.source, *built.get("code", ())),
        Instruments(frozenset(built.get("instruments", ())), Stress(**stress) if stress else None),
        figure,
    )
