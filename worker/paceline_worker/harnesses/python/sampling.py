"""Timing the current benchmark in blocks of many calls, on one side."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from paceline.rates import Work
from paceline_worker.harnesses.python.iterator import Benchmark
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess
from paceline_worker.measuring.plan import Plan

T = TypeVar("T")

# Blocks are short so that most escape the scheduler's interruptions, which the median then ignores. They are never so
# short that reading the clock, which on a GPU means synchronising, is more than about a hundredth of one.
SHORTEST_BLOCK = 1e-3
_BLOCKS_PER_PROCESS = 40
_PLAINLY_SLOW = 0.25  # Seconds that no interruption explains.
_LARGEST_BLOCK_SIZE = 10**9  # C++ Timers take a 32-bit count.
_LONGEST_BLOCK = 2.0  # Seconds of real time, for a clock that shows less.
_LEAST_TICKS = 30  # Of a coarse clock, in a block.
CLOCK_STANDS_STILL = "The benchmark's clock is too coarse to time it, or does not move while it runs"


@dataclass
class Calibration:
    """What the first round finds out about a benchmark, and the later ones keep to."""

    block_size: int | None = None
    blocks_per_turn: int | None = None
    is_serial: bool | None = None  # Whether one thread does all its work.
    tail_calls: int | None = None  # The calls that a pair needs to show how the sides' periodic costs differ.
    usual_seconds: float = 0.0  # Of the last pair's turns, less those that only a first pair takes.
    counts_calls: bool = False  # The test fails unless it gets all the calls that it has asked for.


@dataclass
class Sampler:
    """One side's process, standing at the benchmark."""

    process: MeasuringProcess
    benchmark: Benchmark
    samples: list[float] = field(default_factory=list)
    error: BenchmarkError | None = None
    blocks: list[float] = field(default_factory=list)  # The seconds of a call, in each block of every turn.
    calls: int = 0  # In those.
    is_cut_short: bool = False
    uses_gpu: bool = False
    work: Work | None = None
    first_core: int | None = None  # On which each turn begins, where the process is not pinned.

    def time(self, block_size: int) -> float:
        """The seconds of one call, on average over a block."""
        size = self.benchmark.block_size or block_size
        return self._time_block(size) / size

    def take_turn(self, block_size: int, blocks: int) -> None:
        """A sample is the quickest of the turn's blocks, each without what neighbours took of it."""
        size = self.benchmark.block_size or block_size
        timed = self.process.request("time_own_blocks", number=size, count=blocks, core=self.first_core)
        each = [seconds / size for seconds in timed]
        self.samples.append(min(each))
        self.blocks += each
        self.calls += size * blocks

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
        if seconds < SHORTEST_BLOCK / 100:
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
        calibration.block_size = sampler.choose_block_size(max(seconds / _BLOCKS_PER_PROCESS, SHORTEST_BLOCK))
    else:
        sampler.time(calibration.block_size)  # To warm up.
    least, deadline = math.ceil(plan.min_samples / plan.rounds), time.monotonic() + seconds
    while len(sampler.samples) < least or time.monotonic() < deadline:
        sampler.samples.append(sampler.time(calibration.block_size))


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
