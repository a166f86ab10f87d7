"""Timing the current benchmark in blocks of many calls: one side's samples, and two sides' turns.

The two differ on purpose. Trunk's history is made of block means, and a paired sample is the quickest of three blocks.
"""

import contextlib
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from paceline_worker.harnesses.python.iterator import Benchmark
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess
from paceline_worker.host.cpus import pinned
from paceline_worker.measuring.plan import Plan

T = TypeVar("T")

# Blocks are short so that most escape the scheduler's interruptions, which the median then ignores. They are never so
# short that reading the clock, which on a GPU means synchronising, is more than about a hundredth of one.
_SHORTEST_BLOCK = 1e-3
_BLOCKS_PER_PROCESS = 40
_PLAINLY_SLOW = 0.25  # Seconds that no interruption explains.
_LARGEST_BLOCK_SIZE = 10**9  # C++ Timers take a 32-bit count.
_LONGEST_BLOCK = 2.0  # Seconds of real time, for a clock that shows less.
_LEAST_TICKS = 30  # Of a coarse clock, in a block.
CLOCK_STANDS_STILL = "The benchmark's clock is too coarse to time it, or does not move while it runs"

_BLOCKS_PER_TURN = 3  # The first finds the caches full of the other side's data, and any may be interrupted.
_LONG_BLOCK = 10e-3  # Beyond this, neither of those is avoided by repeating, and a turn is one block.
_SECONDS_OF_TURNS = 0.2  # For both sides together.
_LEAST_TURNS = 3


@dataclass
class Calibration:
    """What the first round finds out about a benchmark, and the later ones keep to."""

    block_size: int | None = None
    blocks_per_turn: int | None = None
    is_serial: bool | None = None  # Whether one thread does all its work.


@dataclass
class Sampler:
    """One side's process, standing at the benchmark."""

    process: MeasuringProcess
    benchmark: Benchmark
    samples: list[float] = field(default_factory=list)
    error: BenchmarkError | None = None

    def time(self, block_size: int, blocks: int = 1) -> float:
        """The seconds of one call, on average over the quickest of these blocks."""
        size = self.benchmark.block_size or block_size
        return self._time_block(size, blocks) / size

    def choose_block_size(self, block_seconds: float) -> int:
        """How many calls fill a block. Finding out also warms the benchmark up."""
        if self.benchmark.block_size:
            return self.benchmark.block_size
        self.time(1)  # The first calls may compile, allocate or load.
        for size in _growing_sizes(4):
            seconds = self._time_block(size)
            if block_seconds / 4 <= seconds < _PLAINLY_SLOW:  # Long enough, unless it was interrupted.
                seconds = min(seconds, self._time_block(size, 2))
            if seconds <= 0:
                return self._size_for_coarse_clock()
            if seconds >= block_seconds / 4:
                return min(max(1, round(size * block_seconds / seconds)), _LARGEST_BLOCK_SIZE)
        # The clock counts little of what the calls take, as processor time does of a sleep.
        if seconds < _SHORTEST_BLOCK / 100:
            raise BenchmarkError(CLOCK_STANDS_STILL)
        return size

    def _size_for_coarse_clock(self) -> int:
        tick = 0.0
        for size in _growing_sizes(2):
            seconds = self._time_block(size)
            tick = tick or seconds  # The clock's first step, or a little more.
            if seconds >= _LEAST_TICKS * tick > 0:
                return size
        raise BenchmarkError(CLOCK_STANDS_STILL)

    def _time_block(self, size: int, count: int = 1) -> float:
        seconds: list[float] = self.process.request("time_blocks", number=size, count=count)
        return min(seconds)


def _growing_sizes(factor: int) -> Iterator[int]:
    """Block sizes from 1, until the caller has spent too long on one."""
    size = 1
    while size <= _LARGEST_BLOCK_SIZE:
        began = time.monotonic()
        yield size
        if time.monotonic() - began > _LONGEST_BLOCK:
            return
        size *= factor


def take_samples(sampler: Sampler, calibration: Calibration, plan: Plan) -> None:
    """One round's share of a lone side's samples."""
    if blocks := sampler.benchmark.blocks:
        sampler.samples += [sampler.time(1) for _ in range(blocks)]
        return
    seconds = plan.seconds_each / plan.rounds
    if calibration.block_size is None:
        calibration.block_size = sampler.choose_block_size(max(seconds / _BLOCKS_PER_PROCESS, _SHORTEST_BLOCK))
    else:
        sampler.time(calibration.block_size)  # To warm up.
    least, deadline = math.ceil(plan.min_samples / plan.rounds), time.monotonic() + seconds
    while len(sampler.samples) < least or time.monotonic() < deadline:
        sampler.samples.append(sampler.time(calibration.block_size))


def take_turns(samplers: Sequence[Sampler], calibration: Calibration, cores: int | None, pin: bool) -> None:
    """Samples of each side in turn, on the same `cores` many cores. One that fails keeps its error; the other goes on.

    A benchmark that does not say how many threads it uses gets one core if it is seen to need no more, and else all.
    """
    if limits := [one.benchmark.blocks for one in samplers if one.benchmark.blocks]:
        with _pinned(samplers, cores if pin else None):
            for _ in range(min(limits)):
                each_side(samplers, lambda one: one.samples.append(one.time(1)))
        return
    if pin and not cores:
        size = _block_size(samplers, calibration)
        if calibration.is_serial is None:
            calibration.is_serial = all(each_side(samplers, lambda one: _runs_serially(one, size)))
        cores = 1 if calibration.is_serial else None
    with _pinned(samplers, cores if pin else None):
        size = _block_size(samplers, calibration)
        warm_ups = each_side(samplers, lambda one: one.time(size))
        if calibration.blocks_per_turn is None:
            calibration.blocks_per_turn = _BLOCKS_PER_TURN if min(warm_ups, default=0) * size < _LONG_BLOCK else 1
        blocks = calibration.blocks_per_turn
        turns, deadline = 0, time.monotonic() + _SECONDS_OF_TURNS
        is_pair = len(samplers) > 1
        while turns < _LEAST_TURNS or (is_pair and time.monotonic() < deadline and not any(s.error for s in samplers)):
            each_side(samplers, lambda one: one.samples.append(one.time(size, blocks)))
            turns += 1


def each_side(samplers: Sequence[Sampler], action: Callable[[Sampler], T]) -> list[T]:
    """Act on the sides that have not failed: in random order, so that no neighbour's rhythm can favour one."""
    answers = []
    for sampler in random.sample(samplers, len(samplers)):
        if not sampler.error:
            try:
                answers.append(action(sampler))
            except BenchmarkError as error:
                sampler.error = error
    return answers


def _runs_serially(sampler: Sampler, block_size: int) -> bool:
    return bool(sampler.process.request("runs_serially", number=sampler.benchmark.block_size or block_size))


def _block_size(samplers: Sequence[Sampler], calibration: Calibration) -> int:
    if calibration.block_size is None:
        calibration.block_size = min(each_side(samplers, lambda one: one.choose_block_size(_SHORTEST_BLOCK)), default=1)
    return calibration.block_size


def _pinned(samplers: Sequence[Sampler], cores: int | None) -> contextlib.AbstractContextManager[None]:
    return pinned([sampler.process.pid for sampler in samplers], cores) if cores else contextlib.nullcontext()
