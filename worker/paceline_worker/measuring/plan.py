"""What to measure, how thoroughly, and with which instruments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from paceline.authoring import STRESS_SECONDS
from paceline.policy import Policy
from paceline.verdicts.statements import Statements
from paceline.wire import DEFAULT_TESTBED, Identity, Result, Shard

PROFILE = "profile"  # The one instrument that gives no series, and that is not only for Python.
_USUAL_BUCKETS = tuple(float(f"{digit}e{power}") for power in range(-6, 1) for digit in (1, 2, 5))  # 1 µs to 5 s.


@dataclass(frozen=True)
class Stress:
    threads: int
    seconds: int = STRESS_SECONDS  # Over all processes.
    buckets: Sequence[float] = ()

    @property
    def edges(self) -> list[float]:
        return list(self.buckets or _USUAL_BUCKETS)


@dataclass(frozen=True)
class Instruments:
    """The instruments that a decorator or the command line asks for."""

    names: frozenset[str] = frozenset()  # Of `paceline.authoring.INSTRUMENTS`.
    stress: Stress | None = None

    def __or__(self, other: "Instruments") -> "Instruments":
        """Both; of two stress runs, this one's."""
        return Instruments(self.names | other.names, self.stress or other.stress)

    def __bool__(self) -> bool:
        return bool(self.names or self.stress)


@dataclass(frozen=True)
class Plan:
    patterns: Sequence[str] = ()  # As `-k` takes them.
    identities: Sequence[Identity] | None = None  # Only these benchmarks, whichever of their metrics is named.
    passed_over: frozenset[Identity] = frozenset()  # Not these benchmarks.
    shard: Shard | None = None
    instruments: Instruments = field(default_factory=Instruments)  # Beside those that decorators ask for.
    testbed: str = DEFAULT_TESTBED
    hang_timeout: float = 120.0  # Seconds for any one step: importing a file, setting a benchmark up, timing a block.
    show_output: bool = False

    # For one side. A benchmark's samples and its time are divided among the rounds.
    rounds: int = 5
    min_samples: int = 10  # Taken even when that overruns the time.
    seconds_each: float = 0.5

    # For two sides.
    budget: float = 90.0  # Seconds in all. The first pair is always finished, so that every benchmark has a result.
    budget_pairs: int = 0  # The budget grows to hold this many pairs of a long suite.
    settles_obvious: bool = False  # What looks far worse gets the few pairs that prove it, even beyond the budget.
    least_pairs: int = 1  # Taken even of what is settled, while the budget lasts.
    most_pairs: int | None = None
    policy: Policy = field(default_factory=Policy)  # For its floors, and the series that it ignores.
    other_rows: int = 0  # The comparison's rows that are not measured here. They count towards its multiplicity.
    pin: bool = True
    explains: bool = True  # Each regression is profiled, the largest first,
    explaining_budget: float = 300.0  # for as long as this lasts.

    @property
    def is_partial(self) -> bool:
        return bool(self.patterns) or self.identities is not None

    def awaited(self, budget: float | None) -> Self:
        """For pairs whose verdict somebody waits for. Without a budget, a long suite still gets enough of them."""
        within = replace(self, budget_pairs=6) if budget is None else replace(self, budget=budget)
        return replace(within, settles_obvious=True)

    def floor_of(self, suite: str, paired: Result) -> float:
        return Statements.of_pairs([paired]).floor(self.policy, self.testbed, suite, paired.identity)

    def names(self, identity: Identity) -> bool:
        """Whether the benchmark is among `identities`, or those are left open, and it is not passed over."""
        if identity.benchmark in self.passed_over:
            return False
        return self.identities is None or any(identity[:2] == wanted.benchmark[:2] for wanted in self.identities)

    def matches(self, identity: Identity, function: str = "") -> bool:
        """Whether any pattern occurs in the benchmark's name or params, or is the name of its `bench_*` function."""
        return not self.patterns or any(_matches(pattern, identity, function) for pattern in self.patterns)


def _matches(pattern: str, identity: Identity, function: str) -> bool:
    expression = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE | re.DOTALL)
    if pattern.startswith("bench_") and expression.fullmatch(function):
        return True
    # The params' keys count only when asked for: `read` must not select everything that has `num_threads`.
    text = str(identity) if "=" in pattern else " ".join([identity.name, *(value for _, value in identity.params)])
    return bool(expression.search(text))
