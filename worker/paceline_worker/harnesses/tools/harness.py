"""Running a suite's tool on one side, reading what it gave, and putting that in the tally."""

import contextlib
import random
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from paceline import formats
from paceline.errors import PacelineError
from paceline.wire import Identity, Result
from paceline_worker.checkouts.build import command_environment
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools.shell import missing_program
from paceline_worker.host.cpus import pinned
from paceline_worker.host.processes import Finished, run_command
from paceline_worker.measuring.harness import Context, Harness, Suite
from paceline_worker.measuring.tally import HEAD, Observation, Tally

_NO_RESULT = "The tool gave no result for this benchmark"


@dataclass(frozen=True)
class Outcome:
    """What one side gave of one benchmark. With none of these, the tool ended well and did not have the benchmark."""

    series: Sequence[Observation] = ()
    error: str = ""
    skip: str = ""  # The tool's reason.


@dataclass(frozen=True)
class Output:
    """The results that one invocation gave."""

    results: Sequence[Result] = ()
    problem: str = ""  # Why there are none.
    notes: Sequence[str] = ()
    crash: str = ""  # What it says of the process's own end, which a pipe may have kept from its exit status.


class ToolHarness(Harness):
    takes_command = True

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self.sides = range(len(workspaces))
        self._environments = [command_environment(side.python) | side.variables for side in workspaces]
        self._known: dict[Identity, dict[Identity, Observation]] = {}  # Each benchmark's series, from any side.

    @classmethod
    def missing(cls, suite: Suite) -> str | None:
        return missing_program(suite)

    def cwd(self, side: int) -> Path:
        return self.workspaces[side].locate(self.suite.cwd)

    def environment(self, side: int) -> Mapping[str, str]:
        return self._environments[side]

    def run(self, side: int, line: str, timeout: float) -> Finished:
        """Run a line for the shell in the suite's folder on that side."""
        if not self.cwd(side).is_dir():
            return Finished(b"", b"", f"has no folder {self.suite.declaration.cwd} to run in")
        return self.shown(run_command(line, self.cwd(side), self.environment(side), timeout))

    def shown(self, done: Finished) -> Finished:
        """Pass on what the tool printed, if the user asked for that."""
        if self.context.plan.show_output:
            self.context.observer.output(done.stdout + done.stderr)
        return done

    def shuffled_sides(self) -> list[int]:
        return random.sample(self.sides, len(self.sides))

    def on_its_cores(self) -> contextlib.AbstractContextManager[None]:
        """What is started meanwhile is pinned, if the suite declares `cores`. A tool may use, and name, all it sees."""
        cores = self.suite.declaration.cores
        return pinned([], cores) if cores and self.context.plan.pin else contextlib.nullcontext()

    def read(self, data: bytes, format_: str | None = None) -> Output:
        """The results that `paceline upload` would make of the tool's output."""
        options = self.suite.declaration.read_options
        if not data.strip():
            return Output(problem="its output is empty")
        try:
            reading = formats.read(data, "its output", replace(options, format=format_ or options.format))
        except PacelineError as error:
            return Output(problem=str(error))
        results = [result for result in reading.file.results if not (result.error and result in reading.run_failures)]
        return Output(results, notes=reading.notes, crash="\n".join(one.error or "" for one in reading.run_failures))

    def record(self, benchmark: Identity, outcomes: Sequence[Outcome], round_: int) -> None:
        """Put one round of a benchmark in the tally. A side that has no result fails in all of its series."""
        ran_before = benchmark in self._known
        known = self._known.setdefault(benchmark, {})
        head = outcomes[HEAD]
        if head.skip or not (head.series or head.error or ran_before):
            reason = self.publishable(HEAD, head.skip or "the tool gives no result for it")
            for identity in (benchmark, *known):
                self.tally.skip(identity, reason)
            return
        known.update({one.identity: one for outcome in outcomes for one in outcome.series})
        for side, outcome in enumerate(outcomes):
            for observation in outcome.series:
                self.tally.add(side, round_, replace(observation, error=self.publishable(side, observation.error)))
            if not outcome.series:
                error = self.publishable(side, outcome.error or outcome.skip or _NO_RESULT)
                for observation in known.values() or [Observation(benchmark)]:
                    self.tally.add(side, round_, replace(observation, samples=(), error=error))


def outcome_of(results: Sequence[Result]) -> Outcome:
    """One benchmark's results from one invocation. Each gives one value, since only turns may be paired by position."""
    if len(results) == 1 and results[0].error and results[0].metric == "time":
        return Outcome(error=results[0].error)  # Readers give a failure as time's, whatever the metrics are.
    values = ([] if result.value is None else [result.value] for result in results)
    return Outcome([replace(Observation.of(one), samples=value) for one, value in zip(results, values, strict=True)])


def joined(turns: Sequence[Outcome]) -> Outcome:
    """One side's turns as one outcome, with a sample from each. It is the last turn's if that one gave nothing."""
    if not turns[-1].series:
        return turns[-1]
    by_series: dict[Identity, list[Observation]] = {}
    for observation in (one for turn in turns for one in turn.series):
        by_series.setdefault(observation.identity, []).append(observation)
    series = []
    for observations in by_series.values():
        samples = [sample for one in observations for sample in one.samples]
        if len(samples) < len(turns):  # Their positions would not be those of their turns.
            samples = [statistics.median(samples)]
        series.append(replace(observations[0], samples=samples))
    return Outcome(series)


def failure_of(done: Finished, what: str) -> str:
    """The end of what a process printed, and how it ended. Both are in the last line, which some pages show alone."""
    return f"{done.tail} ({what} {done.failure})" if done.tail else f"{what.capitalize()} {done.failure}"
