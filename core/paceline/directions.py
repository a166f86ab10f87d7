"""Guesses which way is better from a metric's name, for metrics whose unit does not tell."""

import re

from paceline.units import Better

_WORDS = re.compile(r"[a-z]+")
_RATE = re.compile(r"(?:/|per[ _-]?)s(?:ec|econd)?(?![a-z])|[a-z]?flops")
_HIGHER = {"throughput", "speedup", "bandwidth", "accuracy", "fps", "qps", "rps", "tps", "iops", "hz"}
_LOWER = {"time", "latency", "duration", "memory", "mem", "rss", "instructions", "cycles", "allocations", "allocs"}


def direction_in(metric: str) -> Better | None:
    text = metric.lower()
    words = set(_WORDS.findall(text))
    if words & _HIGHER or _RATE.search(text):
        return "higher"
    return "lower" if words & _LOWER else None
