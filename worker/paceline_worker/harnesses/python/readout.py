"""An instrument, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from paceline.wire import Identity
from paceline_worker.harnesses.python.iterator import Benchmark
from paceline_worker.harnesses.python.sampling import Sampler
from paceline_worker.measuring.tally import MetricSpec
from paceline_worker.profiling.sightings import Sighting


class Readout(NamedTuple):
    """What an instrument read of one metric in one process."""

    metric: MetricSpec
    samples: list[float]
    attachments: dict[str, Any]
    sightings: Sequence[Sighting] | None = None  # What its value is made of, if that was looked for.


@dataclass(frozen=True)
class Instrument:
    metric: MetricSpec  # The one that fails when the instrument does.
    read: Callable[[Sampler], list[Readout]]
    params: Mapping[str, str] = field(default_factory=dict)  # Beside the benchmark's own.
    is_costly: bool = False  # Then it is read no more once its series are settled.

    def series(self, benchmark: Benchmark, metric: MetricSpec | None = None) -> Identity:
        name, params, _ = benchmark.identity
        return Identity.of(name, {**dict(params), **self.params}, (metric or self.metric).name)
