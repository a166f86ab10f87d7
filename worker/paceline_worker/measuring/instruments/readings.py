"""What an instrument reads in one process, and how the readings of several processes become a result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from paceline.errors import field_path
from paceline.units import Better
from paceline.wire import Identity, Result

_KEPT_ENTRIES = 300  # Of a profile. Every run stores one for each benchmark.


@dataclass(frozen=True)
class Gauge:
    """A metric, and what its numbers mean."""

    metric: str
    unit: str
    better: Better = "lower"
    exact: bool = False


@dataclass(frozen=True)
class Reading:
    gauge: Gauge
    samples: list[float]
    attachments: dict[str, Any] = field(default_factory=dict)


def largest(costs: Mapping[str, float]) -> list[str]:
    """The names that a stored profile keeps, the costliest first."""
    return sorted(costs, key=lambda name: (-costs[name], name))[:_KEPT_ENTRIES]


@dataclass
class Log:
    """One series' readings, by process."""

    identity: Identity
    definition: str
    gauge: Gauge
    readings: dict[int, Reading] = field(default_factory=dict)
    error: str | None = None

    def result(self) -> Result:
        gauge = self.gauge
        about: dict[str, Any] = {"name": self.identity.name, "params": dict(self.identity.params)}
        about |= {"metric": gauge.metric, "unit": gauge.unit, "better": gauge.better, "definition": self.definition}
        if self.error:
            return Result(**about, exact=gauge.exact, error=self.error)
        readings = list(self.readings.values())
        try:
            return Result(
                **about,
                exact=gauge.exact and all(reading.samples == readings[0].samples for reading in readings),
                samples=[sample for reading in readings for sample in reading.samples],
                processes=[number for number, reading in self.readings.items() for _ in reading.samples],
                attachments=_pooled([reading.attachments for reading in readings]) or None,
            )
        except ValidationError as invalid:  # A suite's own number, such as a negative size.
            problem = invalid.errors()[0]
            return Result(**about, error=f"cannot be stored: {field_path(problem['loc'])}: {problem['msg']}")


def _pooled(attachments: list[dict[str, Any]]) -> dict[str, Any]:
    pooled = dict(attachments[0])
    if "timeline" in pooled:
        pooled["timeline"] = [count for each in attachments for count in each["timeline"]]
    if "histogram" in pooled:
        counts = zip(*(each["histogram"]["counts"] for each in attachments), strict=True)
        pooled["histogram"] = {"edges": pooled["histogram"]["edges"], "counts": list(map(sum, counts))}
    if "operators" in pooled:
        tables = [each["operators"] for each in attachments]
        tables.sort(key=lambda table: sum(cost["seconds"] for cost in table.values()))
        pooled["operators"] = tables[(len(tables) - 1) // 2]
    return pooled
