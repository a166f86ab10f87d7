"""Timing the current benchmark of a measuring process, in blocks of many runs of its statement."""

import math
import time
from dataclasses import dataclass, field

from paceline_worker.harnesses.python.process import MeasuringProcess
from paceline_worker.measuring.instruments.choice import Instruments

# Blocks are short so that most escape the scheduler's interruptions, which the median then ignores. They are never so
# short that reading the clock, which on a GPU means synchronising, is more than about a hundredth of one.
_BLOCKS_PER_PROCESS = 40
_SHORTEST_BLOCK = 1e-3
_PLAINLY_SLOW = 0.25  # Seconds that no interruption explains.
_LARGEST_BLOCK_SIZE = 10**9  # C++ Timers take a 32-bit count.


@dataclass(frozen=True)
class Effort:
    """How thoroughly each benchmark is measured. The samples and the time are divided among the processes."""

    processes: int = 5
    min_samples: int = 10  # Taken even when that overruns the budget.
    budget: float = 0.5  # Seconds, the Timer's `setup` included.
    instruments: Instruments = field(default_factory=Instruments)  # Beside those that decorators ask for.

    @property
    def block_seconds(self) -> float:
        return max(self.budget / self.processes / _BLOCKS_PER_PROCESS, _SHORTEST_BLOCK)


def time_block(process: MeasuringProcess, block_size: int) -> float:
    """One sample: the seconds that a run of the statement took, on average over a block."""
    seconds: float = process.request("time_block", number=block_size)
    return seconds / block_size


def choose_block_size(process: MeasuringProcess, block_seconds: float) -> int:
    """How many runs of the statement fill a block. Finding out also warms the benchmark up."""
    time_block(process, 1)  # The first run may compile, allocate or load.
    size = 1
    while size < _LARGEST_BLOCK_SIZE:
        each = time_block(process, size)
        if block_seconds / 4 <= each * size < _PLAINLY_SLOW:  # Long enough, unless it was interrupted.
            each = min(each, time_block(process, size), time_block(process, size))
        if each * size >= block_seconds / 4:
            return min(max(1, round(block_seconds / each)), _LARGEST_BLOCK_SIZE)
        size *= 4
    return _LARGEST_BLOCK_SIZE


def take_samples(process: MeasuringProcess, block_size: int, effort: Effort) -> list[float]:
    """One process's share of the samples of a benchmark that is warm."""
    least = math.ceil(effort.min_samples / effort.processes)
    deadline = time.monotonic() + effort.budget / effort.processes
    samples: list[float] = []
    while len(samples) < least or time.monotonic() < deadline:
        samples.append(time_block(process, block_size))
    return samples
