"""What was found for one series, before the policy has its say."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from paceline.comparison import Verdict
from paceline.evidence import Series
from paceline.units import SECONDS, format_percent


class Budget(NamedTuple):
    """Among how many a comparison's chance of a false alarm is shared."""

    rows: int
    suites: int  # Each testbed's suite counts as one.


@dataclass(slots=True)
class Finding:
    """The fields of a `Row` that depend on the evidence."""

    verdict: Verdict
    reason: str
    base: float | None = None
    head: float | None = None
    interval: tuple[float, float] | None = None
    detectable: float | None = None
    noise: float | None = None
    error: str | None = None
    paired: bool = False

    @property
    def change(self) -> float | None:
        if not self.base or self.head is None:
            return None
        change = self.head / self.base - 1
        return change if math.isfinite(change) else None


def describe(series: Series, fraction: float) -> str:
    """A signed fraction of the base as `20% slower`, or as `3.0% lower` for what is not a time."""
    up, down = ("slower", "faster") if series.unit == SECONDS and series.better == "lower" else ("higher", "lower")
    return f"{format_percent(fraction)} {up if fraction > 0 else down}"
