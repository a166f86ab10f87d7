"""Tells a benchmark's inputs from its measurements, so that rows which differ in an input never pass for repeats."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from paceline.units import direction_in, words_in

# A size may as well be measured, as a binary's is. The others are never said of a measurement.
_SIZES = {"size", "len", "length", "dim", "shape", "n", "num", "model", "seq", "heads"}
_INPUTS = {"input", "payload", "limit", "timeout", "target", "requested", "budget", "interval", "params"}
_OF_INPUTS = {"batch", "block", "chunk", "buffer", "message", "msg", "data", "dataset", "file", "request"}
_SWEEP = 1.5  # The steps of a sweep are further apart than repeats of a measurement.


class Cell(NamedTuple):
    benchmark: tuple[str, ...]
    value: float
    is_whole: bool


def names_an_input(label: str) -> bool:
    """Whether a heading says that its column is given, not measured: `input (MB)`, `buffer size`, `memory limit`."""
    words = words_in(label)
    if direction_in(label):  # `input throughput` is measured, and `target qps` is not.
        return not {"limit", "target", "requested", "budget"}.isdisjoint(words)
    return not _INPUTS.isdisjoint(words) or bool({*words} & _OF_INPUTS and ({*words} & _SIZES or len(words) == 1))


def may_name_an_input(label: str) -> bool:
    return names_an_input(label) or (not direction_in(label) and not (_SIZES | _OF_INPUTS).isdisjoint(words_in(label)))


def looks_swept(label: str, cells: Iterable[Cell]) -> bool:
    """Whether a column of numbers differs between a benchmark's rows as an input does."""
    by_benchmark: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        by_benchmark[cell.benchmark].append(cell)
    varying = [own for own in by_benchmark.values() if len({cell.value for cell in own}) > 1]
    if not varying or may_name_an_input(label):
        return bool(varying)
    steps = [sorted({cell.value for cell in own}) for own in varying]
    if len(steps) > 1 and len(steps) == len(by_benchmark) and all(own == steps[0] for own in steps):
        return True
    is_measure = direction_in(label) and "duration" not in words_in(label)  # A load test is given its duration.
    return not is_measure and all(cell.is_whole for own in varying for cell in own) and all(map(is_far_apart, steps))


def is_far_apart(values: Sequence[float]) -> bool:
    return max(values) >= _SWEEP * min(values) and max(values) > min(values)
