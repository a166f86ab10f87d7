"""What is done with one benchmark in one pair of processes: blocks of it are timed in turn."""

import contextlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from paceline.wire import Identity
from paceline_worker.harnesses.python.process import BenchmarkError, MeasuringProcess
from paceline_worker.harnesses.python.sampling import choose_block_size, time_block
from paceline_worker.host.cpus import pinned
from paceline_worker.measuring.tally import SideTally, Tally

T = TypeVar("T")

_BLOCK_SECONDS = 1e-3  # Well within a scheduler's time slice, so that most blocks are never interrupted.
_BLOCKS_PER_TURN = 3  # The first finds the caches full of the other side's data, and any may be interrupted.
_LONG_BLOCK = 10e-3  # Beyond this, neither of those is avoided by repeating, and a turn is one block.
_SECONDS = 0.2  # For both sides' turns together.
_LEAST_TURNS = 3


@dataclass
class Contender:
    """A side's process, standing at the benchmark."""

    process: MeasuringProcess
    tally: SideTally
    explain: Callable[[BenchmarkError], str]
    samples: list[float] = field(default_factory=list)


def take_turns(tally: Tally, contenders: Sequence[Contender], pair: int, pin: bool) -> None:
    """A side that fails keeps its error, and the other goes on alone."""
    pids = [contender.process.pid for contender in contenders]
    with pinned(pids, _threads(tally.identity)) if pin else contextlib.nullcontext():
        if tally.block_size is None:
            sizes = _each(contenders, lambda one: choose_block_size(one.process, _BLOCK_SECONDS))
            tally.block_size = min(sizes, default=1)
        size = tally.block_size
        warm_ups = _each(contenders, lambda one: time_block(one.process, size))
        if tally.blocks_per_turn is None:
            tally.blocks_per_turn = _BLOCKS_PER_TURN if min(warm_ups, default=0) * size < _LONG_BLOCK else 1
        blocks = tally.blocks_per_turn
        turns, deadline = 0, time.monotonic() + _SECONDS
        while turns < _LEAST_TURNS or (time.monotonic() < deadline and not tally.has_failed):
            _each(contenders, lambda one: one.samples.append(_turn(one.process, size, blocks)))
            turns += 1
    for contender in contenders:
        contender.tally.samples.setdefault(pair, []).extend(contender.samples)


def _turn(process: MeasuringProcess, block_size: int, blocks: int) -> float:
    """One sample: the seconds of one run of the statement, in the quickest of a few blocks."""
    seconds: list[float] = process.request("time_blocks", number=block_size, count=blocks)
    return min(seconds) / block_size


def _each(contenders: Sequence[Contender], action: Callable[[Contender], T]) -> list[T]:
    """In random order, so that neither going first nor a neighbour's rhythm can favour a side."""
    answers = []
    for contender in random.sample(contenders, len(contenders)):
        if not contender.tally.error:
            try:
                answers.append(action(contender))
            except BenchmarkError as error:
                contender.tally.error = contender.explain(error)
    return answers


def _threads(identity: Identity) -> int:
    return max(1, int(dict(identity.params).get("num_threads", 1)))
