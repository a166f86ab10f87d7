"""Units: conversion to the stored ones, which direction is better, and how values are shown."""

import functools
import math
import re
from dataclasses import dataclass
from typing import Literal

Better = Literal["lower", "higher"]

SECONDS = "s"
BYTES = "B"
FLOPS = "FLOP/s"


def _spellings(table: dict[str, float]) -> dict[str, float]:
    return {name: factor for names, factor in table.items() for name in names.split()}


_TIMES = _spellings(
    {
        "ps picosecond picoseconds": 1e-12,
        "ns nsec nanosecond nanoseconds": 1e-9,
        "us µs μs usec microsecond microseconds": 1e-6,
        "ms msec millis millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "min minute minutes": 60,
        "h hr hour hours": 3600,
    }
)
_SIZES = _spellings(
    {
        "b byte bytes": 1,
        "kb kilobyte kilobytes": 1e3,
        "mb megabyte megabytes": 1e6,
        "gb gigabyte gigabytes": 1e9,
        "tb terabyte terabytes": 1e12,
        "kib": 2**10,
        "mib": 2**20,
        "gib": 2**30,
        "tib": 2**40,
    }
)
_BITS = re.compile(r"[KMGT]i?b")
_OPERATIONS = {"op", "ops", "iter", "iters", "iteration", "iterations", "call", "calls", "operation", "operations"}
_COUNTS = {"instruction", "instructions", "instr", "alloc", "allocs", "allocation", "allocations"}
_WORDS = re.compile(r"[a-z]+")
CAMEL_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")
_RATE = re.compile(r"(?:/|per[ _-]?)s(?:ec|econd)?(?![a-z])|[a-z]?flops")
_HIGHER = {"throughput", "speedup", "bandwidth", "accuracy", "fps", "qps", "rps", "tps", "iops", "hz", "gbps"}
_LOWER = {"time", "latency", "duration", "memory", "mem", "rss", "instructions", "cycles", "allocations", "allocs"}

_RESIDENT = {"rss", "maxrss", "resident", "pss", "uss", "vmrss", "vmhwm", "hwm", "footprint"}
_SAMPLED = {*_RESIDENT, "memory", "mem", "peakmem", "ram", "vram", "heap", "peak", "working"}

_TIME_PREFIXES = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))
_PREFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))


@dataclass(frozen=True)
class Unit:
    name: str  # As stored: `s`, `B`, `<thing>/s`, or an unknown unit unchanged.
    factor: float = 1  # Turns a value in the given unit into one in the stored unit.
    better: Better | None = None  # None when the unit does not tell.
    exact: bool = False  # A count that repeats exactly when the code is the same.

    def convert(self, value: float) -> float:
        # Dividing by a whole number keeps 1.2 ms equal to 0.0012 s; multiplying by 0.001 may not.
        return value / round(1 / self.factor) if self.factor < 1e-2 and self.name == SECONDS else value * self.factor


def _size_factor(text: str) -> float | None:
    return None if _BITS.fullmatch(text) else _SIZES.get(text.lower())


@functools.lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit:
    """What `text` means. Times become seconds, sizes bytes and rates per second; the rest is kept as it is."""
    text = text.strip()
    amount, _, per = (part.strip() for part in re.sub(r"(?i) per ", "/", text).partition("/"))
    size = _size_factor(amount)
    if period := _TIMES.get(per.lower()):
        if size:
            return Unit(f"{BYTES}/s", size / period, "higher")
        if amount.lower() not in _TIMES:
            return Unit("ops/s" if amount.lower() in _OPERATIONS else f"{amount}/s", 1 / period, "higher")
    elif not per or per.lower() in _OPERATIONS:
        if duration := _TIMES.get(amount.lower()):
            return Unit(SECONDS, duration, "lower")
        if size:
            return Unit(BYTES, size, "lower", exact=True)
        if amount.lower() in _COUNTS:
            return Unit(text, better="lower", exact=True)
    return Unit(text)


def direction_in(metric: str) -> Better | None:
    """Which way is better, guessed from a metric's name. For metrics whose unit does not tell."""
    text = metric.lower()
    words = set(_WORDS.findall(text))
    if words & _HIGHER or _RATE.search(text):
        return "higher"
    return "lower" if words & _LOWER else None


def words_in(text: str) -> list[str]:
    """`peakRSS_mb` as `peak`, `rss` and `mb`."""
    return _WORDS.findall(CAMEL_BREAK.sub(" ", text).lower())


def is_exact(metric: str, unit: str) -> bool:
    """Whether a metric is taken for an exact count when its result does not say."""
    return (parse_unit(unit).exact and _RESIDENT.isdisjoint(words_in(metric))) or metric.lower() in _COUNTS


def is_memory_in_use(label: str) -> bool:
    """Whether a size of this name is read off a running process, so that it differs between runs of the same code."""
    return not _SAMPLED.isdisjoint(words_in(label))


def display_scale(value: float, unit: str) -> tuple[float, str]:
    """The divisor and the label that show `value` best. Every surface scales through this, so the two agree."""
    size = float(f"{abs(value):.3g}")  # 999.7 ms is shown as 1.00 s, not as 1000 ms.
    if unit == SECONDS:
        return next((step for step in _TIME_PREFIXES if size >= step[0]), _TIME_PREFIXES[-1 if size else 0])
    divisor, prefix = next((step for step in _PREFIXES if size >= step[0]), _PREFIXES[-1])
    if unit in (BYTES, f"{BYTES}/s", FLOPS):
        return divisor, prefix + unit
    return divisor, f"{prefix} {unit}".strip()


def format_value(value: float | None, unit: str, figures: int = 3) -> str:
    """`1.21e-6, "s"` as `1.21 µs`; a dash where there is no value."""
    if value is None or not math.isfinite(value):
        return "–"
    divisor, label = display_scale(value, unit)
    scaled = float(f"{value / divisor:.{figures}g}")
    if not scaled or (divisor == 1 and unit != SECONDS and value == round(value)):
        return f"{scaled:.0f} {label}".strip()
    if not 1e-4 <= abs(scaled) < 1e6:
        return f"{scaled:.{figures}g} {label}".strip()
    decimals = max(0, figures - 1 - math.floor(math.log10(abs(scaled))))
    return f"{scaled:.{decimals}f} {label}".strip()


def format_percent(fraction: float) -> str:
    """The size of a fraction, without its sign: `0.204` as `20%`, `0.006` as `0.6%`."""
    percent = abs(fraction) * 100
    return f"{percent:,.0f}%" if percent >= 9.95 else f"{percent:.1f}%" if percent >= 0.095 else f"{percent:.2f}%"


def format_change(change: float | None) -> str:
    """A change (head / base − 1) with its sign: `+20%`, `−0.6%`."""
    if change is None:
        return "–"
    return "0%" if abs(change) < 5e-5 else ("+" if change > 0 else "−") + format_percent(change)
