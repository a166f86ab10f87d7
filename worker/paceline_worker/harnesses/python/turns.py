"""Timing the current benchmark on two sides in turn, for as long as one pair of processes is worth."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from paceline.stats.nanstats import MAD_TO_DEVIATION
from paceline_worker.harnesses.python.sampling import SHORTEST_BLOCK, Calibration, Sampler, each_side
from paceline_worker.host.cpus import any_core, pinned

# A shared host's speed wanders within milliseconds, so the shorter the turns, the more of that cancels.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 0.25e-3, 2e-3
_BLOCKS_PER_TURN = 2  # The first finds the caches full of the other side's data.
_LONG_BLOCK = 1.5e-3  # Beyond this that hardly matters, and a turn is one block.
_LEAST_TURNS = 3
_TURNS_TO_KNOW_ERROR = 8
_MEDIAN_INEFFICIENCY = 1.25

# To show periodic costs, one pair takes the first of these numbers of calls that a side can make in these seconds.
_TAIL_CALLS = ((1000, 1.2), (64, 1.0))
_MOST_FOLLOWED_SECONDS = 2.5  # Of a side's calls, to see whether a stall recurs.
_MOST_TAIL_SECONDS = 12.0  # Of real time for both sides, with their stalls, setups and neighbours.
_NOTABLE_GAP = 0.04  # Between the change of the mean and that of the typical call, for it to be followed up.


@dataclass(frozen=True)
class Effort:
    """Turns end at this standard error of the ratio, or after these seconds for both sides."""

    precision: float
    seconds: float
    seeks_tail: bool


def take_turns(
    samplers: Sequence[Sampler], calibration: Calibration, cores: int | None, pin: bool, effort: Effort
) -> None:
    """Samples of each side in turn, on the same `cores` many cores. One that fails keeps its error; the other goes on.

    A benchmark that does not say how many threads it uses gets one core if it is seen to need no more, and else all.
    """
    if limits := [one.benchmark.blocks for one in samplers if one.benchmark.blocks]:
        with _placed(samplers, cores, pin):
            _take_fixed_turns(samplers, min(limits), calibration, effort)
        return
    if pin and not cores:
        size = _block_size(samplers, calibration)
        if calibration.is_serial is None:
            calibration.is_serial = all(each_side(samplers, lambda one: _runs_serially(one, size)))
        cores = 1 if calibration.is_serial else None
    with _placed(samplers, cores, pin):
        size = _block_size(samplers, calibration)
        warm_ups = each_side(samplers, lambda one: one.time(size))
        if calibration.blocks_per_turn is None:
            calibration.blocks_per_turn = _BLOCKS_PER_TURN if min(warm_ups, default=0) * size < _LONG_BLOCK else 1
        _Turns(samplers, size, calibration.blocks_per_turn).take(calibration, effort)


def _take_fixed_turns(samplers: Sequence[Sampler], most: int, calibration: Calibration, effort: Effort) -> None:
    """The suite has said how many calls to make. Only slow ones are cut short."""
    turns, began = _Turns(samplers, 1, 1, most), time.monotonic()
    turns.take(calibration, effort)
    left = (time.monotonic() - began) * (most / turns.taken - 1)
    if left > effort.seconds and not calibration.counts_calls:
        for sampler in samplers:
            sampler.is_cut_short = True
        each_side(samplers, lambda one: one.process.request("cut_short"))
    else:
        while turns.taken < most:
            turns.take_one()


def warm_blocks(samplers: Sequence[Sampler]) -> list[list[float]]:
    """Each side's blocks, less what beginning a turn usually costs both, which would draw their means together."""
    if any(not one.blocks or len(one.blocks) != _BLOCKS_PER_TURN * len(one.samples) for one in samplers):
        return [one.blocks for one in samplers]
    turns = [list(zip(one.blocks[::2], one.blocks[1::2], strict=True)) for one in samplers]
    cold = max(0, min(statistics.median(first - second for first, second in side) for side in turns))
    return [[block for turn in side for block in (max(turn[0] - cold, min(turn)), turn[1])] for side in turns]


def mean_cost(blocks: Sequence[float]) -> float:
    """The mean seconds of a call. The slowest block counts as the next one does, since a cost has to recur."""
    ordered = sorted(blocks)
    return statistics.fmean([*ordered[:-1], ordered[-2]] if len(ordered) >= _LEAST_TURNS else ordered)


class _Turns:
    def __init__(self, samplers: Sequence[Sampler], size: int, blocks: int, most: float = math.inf) -> None:
        self._samplers, self._size, self._blocks, self._most = samplers, size, blocks, most
        self._began, self.taken = time.monotonic(), 0

    def take(self, calibration: Calibration, effort: Effort) -> None:
        while self.taken < min(_LEAST_TURNS, self._most):
            self.take_one()
        while self._goes_on(effort.seconds) and not self._is_within(effort.precision):
            self.take_one()
        usual = time.monotonic() - self._began
        if self._goes_on(math.inf) and min(min(one.blocks) for one in self._samplers) > 0:
            self._look_at_tail(calibration, effort)
        calibration.usual_seconds = time.monotonic() - self._began if calibration.tail_calls else usual

    def take_one(self) -> None:
        each_side(self._samplers, lambda one: one.take_turn(self._size, self._blocks))
        self.taken += 1

    def _look_at_tail(self, calibration: Calibration, effort: Effort) -> None:
        """Go on until costs that fall on only some calls have shown. Later pairs do the same if the sides' differ."""
        call = min(statistics.median(one.samples) for one in self._samplers)
        if calibration.tail_calls is not None:
            # With one number in every pair, one side could have one stall more than the other in all of them.
            self._take_until(calibration.tail_calls * random.uniform(0.8, 1.2))
        elif effort.seeks_tail:
            self._take_until(next((calls for calls, seconds in _TAIL_CALLS if calls * call <= seconds), 0))
        else:
            return
        enough = self._calls
        # A stall that has come only once may or may not recur.
        if not self._has_failed and self._gap(statistics.fmean) > _NOTABLE_GAP + self._gap(mean_cost):
            self._take_until(min(2.5 * self._calls, _MOST_FOLLOWED_SECONDS / call))
            enough = self._calls
        differs = not self._has_failed and self._gap(mean_cost) > _NOTABLE_GAP
        calibration.tail_calls = max(calibration.tail_calls or 0, enough) if differs else 0

    @property
    def _calls(self) -> int:
        return min(one.calls for one in self._samplers)

    @property
    def _has_failed(self) -> bool:
        return len(self._samplers) < 2 or any(one.error for one in self._samplers)

    def _take_until(self, calls: float) -> None:
        while self._calls < calls and self._goes_on(_MOST_TAIL_SECONDS):
            self.take_one()

    def _goes_on(self, seconds: float) -> bool:
        return not self._has_failed and self.taken < self._most and time.monotonic() - self._began < seconds

    def _ratios(self) -> list[float]:
        base, head = (one.samples for one in self._samplers)
        return [math.log(h / b) if min(b, h) > 0 else 0 for b, h in zip(base, head, strict=True)]

    def _gap(self, average: Callable[[Sequence[float]], float]) -> float:
        """How far the ratio of the sides' average calls lies from that of their typical ones."""
        base, head = map(average, warm_blocks(self._samplers))
        return abs(math.log(head / base) - statistics.median(self._ratios())) if min(base, head) > 0 else 0

    def _is_within(self, precision: float) -> bool:
        """Whether the median ratio of the turns so far has this standard error."""
        if len(ratios := self._ratios()) < _TURNS_TO_KNOW_ERROR:
            return False
        middle = statistics.median(ratios)
        deviation = MAD_TO_DEVIATION * statistics.median(abs(ratio - middle) for ratio in ratios)
        return _MEDIAN_INEFFICIENCY * deviation / math.sqrt(len(ratios)) < precision


def _runs_serially(sampler: Sampler, block_size: int) -> bool:
    return bool(sampler.process.request("runs_serially", number=sampler.benchmark.block_size or block_size))


def _block_size(samplers: Sequence[Sampler], calibration: Calibration) -> int:
    if calibration.block_size is None:
        calibration.block_size = min(each_side(samplers, _choose_block_size), default=1)
    return calibration.block_size


def _choose_block_size(sampler: Sampler) -> int:
    """A block lasts at least as long as what surrounds it, such as a setup."""
    size = sampler.choose_block_size(SHORTEST_BLOCK if sampler.uses_gpu else _SHORTEST_BLOCK)
    began = time.monotonic()
    if sampler.benchmark.block_size or size == 1 or not (seconds := sampler.time(size) * size) > 0:
        return size
    untimed = min(time.monotonic() - began - seconds, _LONGEST_BLOCK)
    return max(size, round(size * untimed / seconds))


def _placed(samplers: Sequence[Sampler], cores: int | None, pin: bool) -> contextlib.AbstractContextManager[None]:
    """Cores differ in speed from moment to moment. So sides that may use all of them at least begin on the same one."""
    if pin and cores:
        return pinned([sampler.process.pid for sampler in samplers], cores)
    core = any_core() if pin else None
    for sampler in samplers:
        sampler.first_core = core
    return contextlib.nullcontext()
