"""The work that one call of a benchmark does, and the rates that follow from its time. A rate has no verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from paceline.authoring import LARGEST_WORK
from paceline.units import BYTES, FLOPS, SECONDS, format_value

Kind = Literal["items", "tokens", "bytes", "flops"]
Work = dict[Kind, Annotated[float, Field(strict=True, gt=0, le=LARGEST_WORK)]]

_UNITS: dict[Kind, str] = {"items": "items/s", "tokens": "tokens/s", "bytes": f"{BYTES}/s", "flops": FLOPS}
_SHORTEST_TIME = 1e-100  # So that a rate stays finite.


@dataclass(frozen=True, slots=True)
class Rate:
    """One kind of work, divided by each side's time."""

    unit: str
    base: float | None
    head: float | None


def work_in(entries: Mapping[str, object]) -> Work | None:
    """Those entries that state work. A tool's own place for notes, such as `extra_info`, may hold anything else."""
    work: Work = {}
    for kind in _UNITS:
        amount = entries.get(kind)
        if isinstance(amount, int | float) and not isinstance(amount, bool) and 0 < amount <= LARGEST_WORK:
            work[kind] = float(amount)
    return work or None


def rates_of(work: Work | None, value: float | None, unit: str) -> dict[str, float]:
    """By unit. Only a time has any."""
    if not (work and value and value > _SHORTEST_TIME and unit == SECONDS):
        return {}
    return {per_second: work[kind] / value for kind, per_second in _UNITS.items() if kind in work}


def format_rates(rates: Mapping[str, float]) -> str:
    """`12.3 k tokens/s, 4.50 GFLOP/s`, from values by unit."""
    return ", ".join(format_value(rate, unit) for unit, rate in rates.items())


def compare_rates(rates: Iterable[Rate]) -> str:
    """`12.3 k tokens/s → 11.0 k tokens/s`, from the base to the head."""
    return ", ".join(f"{format_value(one.base, one.unit)} → {format_value(one.head, one.unit)}" for one in rates)
