"""Tells a benchmark's inputs from its measurements, so that rows which differ in an input never pass for repeats."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from paceline.units import direction_in, words_in

# A size may as well be measured, as a binary's is. The others are never said of a measurement.
_SIZES = {"size", "len", "length", "dim", "shape", "n", "num", "model", "seq", "heads"}
_INPUTS = {"input", "payload", "limit", "timeout", "target", "requested", "budget", "interval", "params"}
_OF_INPUTS = {"batch", "block", "chunk", "buffer", "message", "msg", "data", "dataset", "file", "request"}
_SETTINGS = {"delay", "sleep", "audio", "video", "clip", "window", "ttl", "quota", "capacity"}
_MEASURES = {"cpu", "gpu", "user", "sys", "system", "real", "wall", "total", "elapsed", "gc", "p", "ttft", "tpot"}
_SWEEP = 1.5  # The steps of a sweep are further apart than repeats of a measurement.


class Cell(NamedTuple):
    benchmark: tuple[str, ...]
    value: float  # In the stored unit.
    written: float


def names_an_input(label: str) -> bool:
    """Whether a heading says that its column is given, not measured: `input (MB)`, `buffer size`, `memory limit`."""
    words = words_in(label)
    if direction_in(label):  # `input throughput` is measured, and `target qps` is not.
        return not {"limit", "target", "requested", "budget"}.isdisjoint(words)
    return not _INPUTS.isdisjoint(words) or bool({*words} & _OF_INPUTS and ({*words} & _SIZES or len(words) == 1))


def may_name_an_input(label: str) -> bool:
    return names_an_input(label) or (not direction_in(label) and not (_SIZES | _OF_INPUTS).isdisjoint(words_in(label)))


def by_benchmark(cells: Iterable[Cell]) -> list[list[Cell]]:
    groups: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.benchmark].append(cell)
    return list(groups.values())


def looks_swept(label: str, cells: Iterable[Cell], may_drive_the_value: bool) -> bool:
    """Whether a column of numbers differs between a benchmark's rows as an input does."""
    groups = by_benchmark(cells)
    varying = [own for own in groups if len({cell.value for cell in own}) > 1]
    if not varying or may_name_an_input(label):
        return bool(varying)
    steps = [sorted({cell.value for cell in own}) for own in varying]
    if len(steps) > 1 and len(steps) == len(groups) and all(own == steps[0] for own in steps):
        return True
    words, is_whole = set(words_in(label)), all(cell.written.is_integer() for own in varying for cell in own)
    is_ladder = all(is_far_apart(pair) for own in steps for pair in pairwise(own))
    is_named_as_measured = direction_in(label) or (words & _MEASURES and not is_whole)
    if is_named_as_measured and "duration" not in words:  # A load test is given its duration.
        # `memory (GB)` of 8, 16 and 32 is what the job was given.
        is_chosen = is_whole and all(cell.written and is_round(int(cell.written)) for own in varying for cell in own)
        return is_chosen and is_ladder and may_drive_the_value
    if is_whole:
        return bool(words & _SETTINGS) or all(map(is_far_apart, steps))
    return is_ladder and may_drive_the_value


def is_round(number: int) -> bool:
    return number % 10 == 0 or number.bit_count() == 1


def is_far_apart(values: Sequence[float]) -> bool:
    return max(values) >= _SWEEP * min(values) and max(values) > min(values)
