"""Measuring with a tool that can select one benchmark: many short invocations, the sides in turn."""

import math
import re
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from paceline.causes.profile import Profile
from paceline.errors import PacelineError
from paceline.formats import ReadOptions
from paceline.formats.collector import Collector, Subject
from paceline.wire import Identity, Result
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools.harness import Outcome, ToolHarness, failure_of, joined, outcome_of
from paceline_worker.harnesses.tools.native_recorder import NativeRecorder
from paceline_worker.harnesses.tools.profiles import ProfileError, Recording, TimedPart, added_waiting
from paceline_worker.host.processes import Finished
from paceline_worker.measuring.harness import Context, Profiled, Round, Suite
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.tally import BASE, HEAD, Tally
from paceline_worker.profiling.native_frames import NativeFrames
from paceline_worker.profiling.py_spy import CannotSampleError

_TURN_SECONDS = 0.01  # Of timed work in one invocation. A host's speed changes little from one such turn to the next.
_PAIR_SECONDS = 0.5  # No further turn of a pair is begun after this.
_MOST_TURNS_IN_A_PAIR = 5
_MOST_TURNS_IN_A_ROUND = 100
_PAIRED_TOLERANCE = 0.05  # Of a CPU time that was measured with the wall time.
_SPECIAL = frozenset("\\.+*?()|[{^$")  # In POSIX's, Go's and Rust's expressions. Some refuse any other escape.


@dataclass(frozen=True)
class ToolBenchmark:
    """What one invocation measures."""

    program: str  # The executable that holds it, by a name that is the same on both sides.
    name: str  # As the tool selects it.
    subject: Subject = field(compare=False)  # As the tool's output names it.
    variant: int = 0  # Tells apart those of one name.
    series: int = field(default=1, compare=False)  # How many metrics it is expected to have.


@dataclass
class Listing:
    """One side's benchmarks, in the tool's order."""

    benchmarks: list[ToolBenchmark] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # Of the programs that failed while they were listing.
    failing: set[ToolBenchmark] = field(default_factory=set)  # Perhaps before giving their sub-benchmarks.

    def add(self, program: str, names: Sequence[str], subjects: Sequence[Subject], series: int = 1) -> None:
        """Add a program's benchmarks. Those of one name are selected together, and told apart by their order."""
        seen: Counter[str] = Counter()
        for name, subject in zip(names, subjects, strict=True):
            self.benchmarks.append(ToolBenchmark(program, name, subject, seen[name], series))
            seen[name] += 1

    def complete_from(self, base: "Listing") -> None:
        """Add the base's benchmarks that a failure kept this side from listing, so that they fail under their names."""
        own = set(self.benchmarks)
        for benchmark in base.benchmarks:
            parents = {
                one for one in self.failing if one.program == benchmark.program and _is_within(benchmark.name, one.name)
            }
            if benchmark not in own and (parents or benchmark.program in self.errors):
                self.benchmarks = [*(one for one in self.benchmarks if one not in parents), benchmark]
        for benchmark in set(self.benchmarks) - own:
            self.errors.pop(benchmark.program, None)


class SelectingHarness(ToolHarness):
    runner: ClassVar[re.Pattern[str] | None] = None  # Finds the names of the tool's functions that call a benchmark.
    cpu_tolerance: ClassVar[float] = 1  # How far off a recording's `cpu_seconds` may be, as a share.
    how_to_add_lines: ClassVar[str] = "add -g to the compiler's flags, as with -DCMAKE_CXX_FLAGS=-g, and do not strip"

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self._benchmarks: dict[Identity, ToolBenchmark] = {}
        plan = context.plan
        self._least_turns = math.ceil(plan.min_samples / plan.rounds)
        self.turn_seconds = _TURN_SECONDS
        if len(workspaces) == 1:
            self.turn_seconds = max(_TURN_SECONDS, plan.seconds_each / plan.rounds / self._least_turns)

    @abstractmethod
    def list_benchmarks(self, side: int) -> Listing:
        """That side's benchmarks, of those that the user's own flags select."""

    @abstractmethod
    def invoke(self, side: int, benchmark: ToolBenchmark) -> Outcome:
        """Measure the benchmark for about `turn_seconds`, in a process of its own."""

    def prepare(self, benchmark: ToolBenchmark) -> dict[int, Outcome]:
        """Do what must come before a benchmark's first turn, and return the outcomes of the sides that this ended."""
        return {}

    @abstractmethod
    def record_profile(self, side: int, benchmark: ToolBenchmark, costs: Sequence[float]) -> Recording:
        """Run the benchmark under a profiler. `costs` has each side's seconds for one call."""

    def profile(
        self, wanted: Sequence[Identity], is_due: Callable[[Identity], bool]
    ) -> Generator[Profiled, None, None]:
        note = self.context.observer.note
        for benchmark in dict.fromkeys(identity.benchmark for identity in wanted):
            if not (series := [one for one in wanted if one.benchmark == benchmark and is_due(one)]):
                continue
            try:
                with self.on_its_cores():
                    profiled = self.profile_series(self._benchmarks[benchmark], series)
            except CannotSampleError as error:
                note(f"{self.suite.name} cannot be profiled: {self.publishable(HEAD, str(error))}")
                return
            except (ProfileError, OSError, ValueError) as error:
                note(f"{benchmark} cannot be profiled: {self.publishable(HEAD, str(error))}")
            else:
                yield from profiled

    def profile_series(self, benchmark: ToolBenchmark, series: Sequence[Identity]) -> list[Profiled]:
        """One recording of each side serves all of a benchmark's series."""
        costs = self.costs(series[0], "time") or self.tally.costs(series[0])
        frames = self._native_frames
        parts = [
            TimedPart(frames, side, self.record_profile(side, benchmark, costs), self.runner) for side in self.sides
        ]
        if cpu_seconds := self.costs(series[0], "cpu_time"):
            waiting = added_waiting(costs, cpu_seconds, _PAIRED_TOLERANCE)
        else:
            waiting = added_waiting(costs, [part.cpu_seconds for part in parts], self.cpu_tolerance)
        edits = frames.edits_in_reach()

        def profiles(metric: str) -> list[Profile]:
            return [part.profile(waiting if side and metric == "time" else 0) for side, part in enumerate(parts)]

        return [Profiled(identity, profiles(identity.metric), edits) for identity in series]

    def costs(self, identity: Identity, metric: str) -> Sequence[float] | None:
        """Each side's value of another metric of that benchmark, if it has one."""
        other = identity._replace(metric=metric)
        return self.tally.costs(other) if other in self.tally.repeatable() else None

    @cached_property
    def recorder(self) -> NativeRecorder:
        return NativeRecorder(self, self.how_to_add_lines)

    @cached_property
    def _native_frames(self) -> NativeFrames:
        return NativeFrames(self.workspaces)

    def discover(self, selection: Selection, round_: Round) -> None:
        with self.on_its_cores():
            listing = self.list_benchmarks(HEAD)
            base = Listing()
            if len(self.sides) > 1 and (listing.errors or listing.failing):
                base = self.list_benchmarks(BASE)
                listing.complete_from(base)
        for program, error in listing.errors.items():
            if not listing.benchmarks:
                raise PacelineError(f"{self.suite.name} cannot list its benchmarks: {self.publishable(HEAD, error)}")
            if selection.admits_broken(program):
                errors = [base.errors.get(program, ""), error][-len(self.sides) :]
                self.tally.add_broken(program, [self.publishable(side, text) for side, text in enumerate(errors)])
        identities = identities_of([one.subject for one in listing.benchmarks], self.suite.declaration.read_options)
        self._benchmarks = dict(zip(identities, listing.benchmarks, strict=True))
        admitted = [
            identity
            for identity, benchmark in self._benchmarks.items()
            if selection.admits(identity, benchmark.program, series=benchmark.series)
        ]
        self.measure(admitted, replace(round_, deadline=math.inf))

    def measure(self, wanted: Collection[Identity], round_: Round) -> None:
        asked_for = {identity.benchmark for identity in wanted}
        identities = [identity for identity in self._benchmarks if identity in asked_for]
        for done, identity in enumerate(identities):
            if time.monotonic() > round_.deadline:
                break
            self.context.observer.measuring(identity, round_.number, done, len(identities))
            with self.on_its_cores():
                outcomes = self._take_turns(self._benchmarks[identity], is_first=not round_.number)
            self.record(identity, [_named(outcome, identity) for outcome in outcomes], round_.number)

    def own_outcome(self, benchmark: ToolBenchmark, results: Sequence[Result], done: Finished, nth: int = 0) -> Outcome:
        """The benchmark's part of an invocation's results. `nth` counts among the benchmarks of its name."""
        own = identities_of([benchmark.subject] * (nth + 1), self.suite.declaration.read_options)[-1]
        results = [result for result in results if result.identity.benchmark == own]
        if done.failure and not any(result.metric == "time" for result in results):
            return Outcome(error=failure_of(done, "the benchmark"))
        return outcome_of(results)

    def _take_turns(self, benchmark: ToolBenchmark, is_first: bool) -> list[Outcome]:
        """Each side's outcome of one round. A side takes no turn after one that gave it nothing."""
        ended = self.prepare(benchmark) if is_first else {}
        turns: list[list[Outcome]] = [[ended[side]] if side in ended else [] for side in self.sides]
        began, taken = time.monotonic(), 0
        while not taken or (turns[HEAD][-1].series and self._has_time(taken, time.monotonic() - began)):
            for side in self.shuffled_sides():
                if not turns[side] or turns[side][-1].series:
                    turns[side].append(self.invoke(side, benchmark))
            taken += 1
        return list(map(joined, turns))

    def _has_time(self, turns: int, seconds: float) -> bool:
        """Whether a round that has had these takes another turn."""
        if len(self.sides) > 1:
            return turns < _MOST_TURNS_IN_A_PAIR and seconds < _PAIR_SECONDS
        plan = self.context.plan
        is_early = seconds < plan.seconds_each / plan.rounds and turns < _MOST_TURNS_IN_A_ROUND
        return turns < self._least_turns or is_early


def identities_of(subjects: Sequence[Subject], options: ReadOptions) -> list[Identity]:
    """The benchmarks' identities in an upload of them all: renamed, shortened, and told apart where they clash."""
    found = Collector(options)
    for count, subject in enumerate(subjects, 1):
        found.fail(subject, "")
        if len(found.results) < count:
            raise PacelineError(found.notes[0])
    return [result.identity.benchmark for result in found.results]


def literally(name: str) -> str:
    """A regular expression that stands for this text."""
    return "".join(f"\\{letter}" if letter in _SPECIAL else letter for letter in name)


def _is_within(name: str, parent: str) -> bool:
    return name.startswith(f"{parent}/")


def _named(outcome: Outcome, benchmark: Identity) -> Outcome:
    """Under the name that the benchmark has beside the whole suite, where another's may clash with it."""
    series = [replace(one, identity=benchmark._replace(metric=one.identity.metric)) for one in outcome.series]
    return replace(outcome, series=series)
