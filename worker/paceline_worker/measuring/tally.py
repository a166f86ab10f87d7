"""What the pairs so far have found of one benchmark."""

from dataclasses import dataclass, field
from pathlib import Path

from paceline.wire import Identity, Result, Sampled
from paceline_worker.measuring.benchmarks import Benchmark


@dataclass
class SideTally:
    samples: dict[int, list[float]] = field(default_factory=dict)  # By pair, in the order of the turns.
    error: str | None = None
    benchmark: Benchmark | None = None  # As this side built it.

    def sampled(self) -> Sampled:
        if self.error:
            return Sampled(error=self.error)
        if self.benchmark and self.benchmark.figure:
            return Sampled(samples=self.benchmark.figure.samples)
        return Sampled(
            samples=[sample for samples in self.samples.values() for sample in samples],
            processes=[pair for pair, samples in self.samples.items() for _ in samples],
        )


@dataclass
class Tally:
    identity: Identity
    place: tuple[Path, str]  # The file within the suite, and the function.
    definition: str | None = None
    block_size: int | None = None
    blocks_per_turn: int | None = None
    base: SideTally = field(default_factory=SideTally)
    head: SideTally = field(default_factory=SideTally)

    @property
    def has_failed(self) -> bool:
        return bool(self.base.error or self.head.error)

    def results(self) -> list[Result]:
        """Its time. One of the suite's own numbers is read with the instruments, unless the head failed to give it."""
        if self.identity.metric != "time" and not self.head.error:
            return []
        name, params, metric = self.identity
        head, base = self.head.sampled(), self.base.sampled()
        return [
            Result(
                name=name, params=dict(params), metric=metric, definition=self.definition, baseline=base, **dict(head)
            )
        ]
