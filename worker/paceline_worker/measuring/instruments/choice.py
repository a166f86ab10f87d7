"""Which instruments a decorator or the command line asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

from paceline.authoring import STRESS_SECONDS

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
    names: frozenset[str] = frozenset()  # Of `paceline.authoring.INSTRUMENTS`.
    stress: Stress | None = None

    def __or__(self, other: "Instruments") -> "Instruments":
        """Both; of two stress runs, this one's."""
        return Instruments(self.names | other.names, self.stress or other.stress)
