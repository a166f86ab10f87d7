"""From what a profiler saw of a compiled benchmark on each side to profiles of its timed part."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from paceline.causes.profile import Frame, Function, Profile, Stack
from paceline.errors import PacelineError
from paceline.text import last_line
from paceline_worker.harnesses.tools.harness import failure_of
from paceline_worker.host.processes import Finished
from paceline_worker.measuring.tally import BASE, HEAD
from paceline_worker.profiling.native_frames import NativeFrames
from paceline_worker.profiling.symbols import NativeFrame, NativeStacks

WAITING = Function(name="(waiting)")

_SMALL_SLOWDOWN = 0.3  # Up to this, it gets the most seconds.
_LEAST_PART = 1 / 3  # Of those seconds.
_PILOT_SECONDS = 0.25
_MOSTLY = 0.7
_MAIN_THREAD = re.compile(r"main|_start|__libc_start\w*|_dl_\w+|runtime\.main")
_FIXTURE = re.compile(r".*::(SetUp|TearDown)")


class ProfileError(PacelineError):
    """One benchmark cannot be profiled. Others may."""


@dataclass(frozen=True)
class Recording:
    """One side's."""

    profiler: str
    stacks: NativeStacks
    is_sampled: bool = True  # Otherwise the weights are counts of instructions.
    cpu_seconds: float | None = None  # What all of the samples stand for, divided among the calls. It is rough.


class Length(NamedTuple):
    """How to make a turn last as long as a profile needs."""

    factor: float  # Of the turn's own iterations or time.
    repeats: int  # Of the invocation, where that fixes its iterations.
    turn: float  # The seconds that a plain turn took.


def checked(done: Finished) -> Finished:
    if done.failure:
        raise ProfileError(last_line(failure_of(done, "the profiled command")))
    return done


def seconds_to_sample(costs: Sequence[float], most: float) -> float:
    effect = math.log(costs[HEAD] / costs[BASE]) if min(costs) > 0 else 0
    return most * (max(_LEAST_PART, min(1, _SMALL_SLOWDOWN / effect)) if effect > 0 else _LEAST_PART)


def length_for(seconds: float, timed: float, run: Callable[[float], Finished]) -> Length:
    """`run` takes a turn, of `timed` seconds by the tool's own clock, so many times as long.

    The wall clock decides, since a benchmark may stop its timer for most of each iteration, or report its own time.
    """

    def wall(factor: float) -> float:
        began = time.monotonic()
        checked(run(factor))
        return time.monotonic() - began

    if (turn := wall(1)) > seconds / 2:
        return Length(1, 1, turn)
    pilot = max(2, _PILOT_SECONDS / turn)
    each = max(0, wall(pilot) - turn) / (pilot - 1)
    factor = max(1, seconds / max(each, timed, turn / 1000))
    return Length(factor, max(1, int(seconds / (turn + each * factor))), turn)


class TimedPart:
    """The stacks of one side's recording that its benchmark's timer has seen."""

    def __init__(self, frames: NativeFrames, side: int, recording: Recording, runner: re.Pattern[str] | None) -> None:
        """`runner` finds the names of the tool's functions that call a benchmark."""
        self._recording = recording
        self._weights: Counter[Stack] = Counter()
        for stack, weight in _timed(frames, side, recording.stacks, runner):
            self._weights[stack] += weight
        whole = recording.cpu_seconds
        self.cpu_seconds = whole and whole * self._weights.total() / recording.stacks.total()

    def profile(self, waiting: float) -> Profile:
        """`waiting` is the share of its time that the profiler could not see."""
        seen, profiler = self._weights.total(), self._recording.profiler
        if not (seen or waiting):
            raise ProfileError(f"{profiler} saw nothing of its timed part")
        shares = {stack: (1 - waiting) * weight / seen for stack, weight in self._weights.items()}
        shares |= {(Frame(WAITING),): waiting} if waiting else {}
        samples = round(max(seen, 1) / max(1 - waiting, 1e-3)) if self._recording.is_sampled else None
        return Profile.of(profiler, shares, samples)


def added_waiting(costs: Sequence[float], cpu_seconds: Sequence[float | None], tolerance: float) -> float:
    """The share of the head's time that its CPU time does not account for, where that is most of the slowdown.

    These profilers see only work. Scaled to a time that a sleep has lengthened, all of that would seem to have grown.
    """
    before, after = cpu_seconds[BASE], cpu_seconds[HEAD]
    if not before or after is None or not 0 < costs[BASE] < costs[HEAD]:
        return 0
    share = 1 - (after / costs[HEAD]) / min(1, before / costs[BASE])
    return share if share > max(tolerance, _MOSTLY * (1 - costs[BASE] / costs[HEAD])) else 0


def _timed(
    frames: NativeFrames, side: int, stacks: NativeStacks, runner: re.Pattern[str] | None
) -> Iterator[tuple[Stack, int]]:
    """Each from its first function of the project's. Without a runner, the whole process is the benchmark."""
    is_seen = runner and any(runner.search(frame.name) for stack in stacks for frame in stack)
    for whole, weight in stacks.items():
        calls = [at for at, frame in enumerate(whole) if runner and runner.search(frame.name)]
        below = whole[calls[-1] + 1 :] if calls else whole
        if is_seen and (_is_set_up(below, bool(calls)) or frames.is_set_up(side, below)):
            continue
        stack = frames.stack(side, below)
        first = next((at for at, frame in enumerate(stack) if frame.function.kind == "project"), None)
        if first is not None or calls or not is_seen:  # The others are the threads of a runtime, or of the profiler.
            yield stack[first:], weight


def _is_set_up(stack: Sequence[NativeFrame], is_under_runner: bool) -> bool:
    """A stack that is neither the main thread's nor the runner's is one of the project's threads, or was cut short."""
    return any((_FIXTURE if is_under_runner else _MAIN_THREAD).fullmatch(frame.name) for frame in stack)
