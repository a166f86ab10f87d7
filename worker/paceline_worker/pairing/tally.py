"""What the pairs so far have found of one benchmark."""

from dataclasses import dataclass, field
from pathlib import Path

from paceline.wire import Identity, Result, Sampled


@dataclass
class SideTally:
    samples: dict[int, list[float]] = field(default_factory=dict)  # By pair, in the order of the turns.
    error: str | None = None

    def sampled(self) -> Sampled:
        if self.error:
            return Sampled(error=self.error)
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
    base: SideTally = field(default_factory=SideTally)
    head: SideTally = field(default_factory=SideTally)

    @property
    def has_failed(self) -> bool:
        return bool(self.base.error or self.head.error)

    def results(self) -> list[Result]:
        """One for each metric."""
        name, params, _ = self.identity
        head, base = self.head.sampled(), self.base.sampled()
        return [Result(name=name, params=dict(params), definition=self.definition, baseline=base, **dict(head))]
