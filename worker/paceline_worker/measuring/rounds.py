"""Measuring in rounds: a fixed number on one side, or on two until every benchmark is settled or time is up."""

import contextlib
import itertools
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity, ResultFile, Testbed
from paceline_worker.checkouts.build import BuildStep
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup, Workspaces
from paceline_worker.host.facts import testbed_facts
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.explaining import explain
from paceline_worker.measuring.harness import Context, Harness, Observer, Round, Suite
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.selection import Selection
from paceline_worker.measuring.stopping import Stopping
from paceline_worker.measuring.tally import BASE, HEAD, Tally

_INSTRUMENT_PAIRS = 5


@dataclass(frozen=True)
class Survey:
    """What going through one suite showed, beside its results."""

    places: dict[Identity, str] = field(default_factory=dict)  # Every benchmark, with what gave it.
    broken: list[Identity] = field(default_factory=list)  # Files and functions that failed before giving theirs.
    skips: dict[str, str] = field(default_factory=dict)  # With the reasons.
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Measurement:
    files: list[ResultFile]  # One for each suite that gave a result. With two sides, each result has a `baseline`.
    surveys: dict[str, Survey] = field(default_factory=dict)  # By suite.

    @property
    def skipped(self) -> list[str]:
        """What this host could not measure."""
        return [what for survey in self.surveys.values() for what in survey.skips]

    @property
    def found(self) -> list[Identity]:
        """Every benchmark of the suites, selected or not."""
        return [identity for survey in self.surveys.values() for identity in survey.places]


def measure(
    suites: Sequence[Suite], sides: Sequence[Side], plan: Plan, setup: Setup, observer: Observer
) -> Measurement:
    """Measure the head's suites on the head, or on a base and the head. They share the budget and the multiplicity.

    May raise `BuildError`. What the observer raises ends the measuring, with no process or file left over.
    """
    with open_rounds(suites, sides, plan, setup, observer) as rounds:
        for _ in rounds:
            pass
        return rounds.measurement()


@contextlib.contextmanager
def open_rounds(
    suites: Sequence[Suite], sides: Sequence[Side], plan: Plan, setup: Setup, observer: Observer
) -> Iterator["Rounds"]:
    """As `measure`, with the sides built and no round taken yet."""
    with contextlib.ExitStack() as resources:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="paceline-"))).resolve()
        context = Context(plan, setup, observer, GpuGuard(observer.note), scratch, resources)
        workspaces = Workspaces(sides, setup, scratch, resources, observer.note)
        harnesses = []
        for suite in suites:
            steps = _build_steps(suite, setup, sides[HEAD].in_place)
            is_declared = suite.declaration.sources is not None
            compiled = suite.harness.compiled or (is_declared and not suite.harness.restores)
            prepared = workspaces.prepare(steps, suite.sources(workspaces.matching), compiled, is_declared)
            harnesses.append(suite.harness(suite, prepared, Tally(len(sides), suite.declaration.statistic), context))
        yield Rounds(harnesses, sides, context)


class Rounds:
    """Iterating takes the rounds, with a pause after each."""

    def __init__(self, harnesses: Sequence[Harness], sides: Sequence[Side], context: Context) -> None:
        self._harnesses, self._sides, self._context, self._plan = harnesses, sides, context, context.plan
        self._started = datetime.now(UTC)
        self._surveys: dict[str, Survey] = {}
        self._stopping: Stopping | None = None

    def __iter__(self) -> Iterator[None]:
        for _ in self._pairs() if len(self._sides) > 1 else self._fixed_rounds():
            for harness in self._harnesses:
                harness.tally.report_skips(self._context.observer.note)
            yield
        explain(self._harnesses, self._context, self._stopping)

    def listing(self) -> list[Selection]:
        """Each suite's benchmarks, found in place of any round."""
        selections = [Selection(self._plan, only_listing=True) for _ in self._harnesses]
        for harness, selection in zip(self._harnesses, selections, strict=True):
            harness.discover(selection, Round(0, deadline=0))
        return selections

    def measurement(self) -> Measurement:
        base, head = self._sides[BASE], self._sides[HEAD]
        files = [
            ResultFile(
                commit=head.commit,
                paired_with=base.commit.sha if len(self._sides) > 1 and base.commit else None,
                suite=harness.suite.name,
                suite_path=harness.suite.argument,
                shard=self._plan.shard,
                partial=self._plan.is_partial,
                started=self._started,
                testbed=Testbed(
                    name=self._plan.testbed, facts=testbed_facts(harness.facts) | self._context.gpus.facts()
                ),
                results=results,
            )
            for harness in self._harnesses
            if (results := harness.tally.results())
        ]
        return Measurement(files, self._surveys)

    def _fixed_rounds(self) -> Iterator[None]:
        self._discover(Round(0))
        yield
        for number in range(1, self._plan.rounds):
            for harness in self._harnesses:
                if wanted := harness.tally.repeatable():
                    harness.measure(wanted, Round(number))
            yield
        for harness in self._harnesses:
            harness.read_instruments(self._plan.rounds, math.inf)
        yield

    def _pairs(self) -> Iterator[None]:
        plan, began = self._plan, time.monotonic()
        self._discover(Round(0, began + plan.budget))
        first_pair = time.monotonic() - began
        yield
        # Instruments come before the further pairs, since their rows count too. Their time is their own.
        for harness in self._harnesses:
            harness.read_instruments(max(_INSTRUMENT_PAIRS, plan.least_pairs), time.monotonic() + plan.budget)
        yield
        later_pair = first_pair - sum(harness.seconds_spent_once for harness in self._harnesses)
        budget = max(plan.budget, first_pair + (plan.budget_pairs - 1) * later_pair)
        deadline = time.monotonic() + budget - first_pair
        stopping = self._stopping = Stopping(self._harnesses, plan)
        for number in itertools.count(1):
            unsettled = [(harness, stopping.unsettled(harness, number)) for harness in self._harnesses]
            if number == plan.most_pairs or not any(wanted for _, wanted in unsettled):
                return
            if number == 1 and budget > first_pair:
                self._context.observer.note(stopping.forecast(first_pair, budget - first_pair))
            is_late = time.monotonic() >= deadline
            for harness, wanted in unsettled:
                if wanted and time.monotonic() < deadline:
                    harness.measure(wanted, Round(number, deadline))
            if is_late:
                obvious = [(harness, stopping.obvious(harness, wanted)) for harness, wanted in unsettled]
                if not any(wanted for _, wanted in obvious):
                    return
                for harness, wanted in obvious:
                    if wanted:
                        harness.measure(wanted, Round(number))
            yield

    def _discover(self, round_: Round) -> None:
        for harness in self._harnesses:
            selection = Selection(self._plan)
            harness.discover(selection, round_)
            self._surveys[harness.suite.name] = Survey(
                selection.found, selection.broken, harness.tally.skips, harness.cautions
            )
            if not (selection.found or selection.broken or harness.tally.skips or self._plan.is_partial):
                raise PacelineError(f"{harness.suite.name}: the {harness.name} harness finds no benchmark in it")
            self._fill_empty_shard(harness, list(selection.matching))

    def _fill_empty_shard(self, harness: Harness, matching: Sequence[Identity]) -> None:
        """Repeat another shard's benchmark, since the service waits for every shard and a run cannot be empty."""
        if not (self._plan.shard and matching):
            return
        first = self._plan.shard.index % len(matching)
        for repeat in (*matching[first:], *matching[:first]):
            if harness.tally.has_benchmarks():
                return
            if str(repeat) not in harness.tally.skips:
                harness.measure([repeat], Round(0))  # Only measuring tells whether this host can run it.
                if harness.tally.has_benchmarks():
                    self._context.observer.note(f"This shard has no benchmark of its own here, so it repeats {repeat}")


def _build_steps(suite: Suite, setup: Setup, in_place: bool) -> list[BuildStep]:
    """The command line's build, else the suite's, else the project's; then the tool's own."""
    declaration, cwd = suite.declaration, suite.declaration.cwd or Path()
    if setup.build is None and declaration.build is not None:
        steps = [BuildStep(declaration.build, cwd)]
    else:
        steps = [BuildStep((setup.project_build if setup.build is None else setup.build) or "")]
    if not in_place:  # There the tool builds as it runs, where the user's own settings put the build.
        steps.append(BuildStep(suite.harness.build_command(suite) or "", cwd))
    return [step for step in steps if step.command]
