"""What to measure of a suite, and for how long."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from paceline.policy import Policy
from paceline.wire import DEFAULT_TESTBED, Identity
from paceline_worker.measuring.instruments.choice import Instruments
from paceline_worker.measuring.selection import matches

DEFAULT_BUDGET = 90.0


@dataclass(frozen=True)
class Plan:
    patterns: Sequence[str] = ()  # As `-k` takes them.
    identities: Collection[Identity] | None = None  # Only these benchmarks, whichever of their metrics is named.
    budget: float = DEFAULT_BUDGET  # Seconds. The first pair is always finished, so that every benchmark has a result.
    budget_pairs: int = 0  # The budget grows to hold this many pairs of a long suite.
    policy: Policy = field(default_factory=Policy)  # For its floors, and the series that it ignores.
    testbed: str = DEFAULT_TESTBED  # For the policy's patterns.
    other_rows: int = 0  # The comparison's rows that are not measured here. They share its false-alarm budget.
    least_pairs: int = 1  # Taken even of what is settled, while the budget lasts.
    most_pairs: int | None = None
    pin: bool = True
    instruments: Instruments = field(default_factory=Instruments)  # Beside those that decorators ask for.

    @property
    def is_partial(self) -> bool:
        return bool(self.patterns) or self.identities is not None

    def selects(self, identity: Identity, function_name: str = "") -> bool:
        named = self.identities is None or any(identity[:2] == wanted.benchmark[:2] for wanted in self.identities)
        return named and matches(self.patterns, identity, function_name)
