"""Measures two sides in fresh pairs of processes, until every benchmark is settled or the budget is spent."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from paceline.verdicts.paired import is_settled
from paceline.wire import Identity, ResultFile, Testbed
from paceline_worker.checkouts.workspace import Workspace, make_workspaces
from paceline_worker.harnesses.python.fork_server import Pairs, Starter
from paceline_worker.harnesses.python.harness import SuitePairs
from paceline_worker.harnesses.python.iterator import Walker
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.host.facts import testbed_facts
from paceline_worker.host.gpus import GpuGuard
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.runner import Observer
from paceline_worker.measuring.suite import Suite
from paceline_worker.pairing.instruments import read_instruments
from paceline_worker.pairing.sides import Side

_MOST_FORKS = 6


def measure_pair(
    base: Side, head: Side, suite: Suite, plan: Plan, launch: Launch, observer: Observer
) -> ResultFile | None:
    """The head's results, each with the base's as its `baseline`. None when the plan selects nothing.

    `suite` is the head's: `find_suite(name, within=head.folder)`. The observer's `process` is the pair's number, and
    its `done` and `total` count within that pair. What the observer raises ends the measuring, with nothing left over.
    """
    return next(iter(measure_suites(base, head, [suite], plan, launch, observer)), None)


def measure_suites(
    base: Side, head: Side, suites: Sequence[Suite], plan: Plan, launch: Launch, observer: Observer
) -> list[ResultFile]:
    """As `measure_pair`, for suites that share one budget of time and one of false alarms."""
    started, deadline = datetime.now(UTC), time.monotonic() + plan.budget
    gpus = GpuGuard(observer.note)
    runs = [SuitePairs(suite, plan, observer, gpus) for suite in suites]
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="paceline-"))).resolve()
        workspaces = make_workspaces(base, head, suites, launch, scratch)
        pairs = stack.enter_context(contextlib.closing(Pairs(*(workspace.launch for workspace in workspaces))))
        once_through = _take_pair(pairs, workspaces, runs, 0, None, deadline)
        deadline += max(0, plan.budget_pairs * once_through - plan.budget)

        # Instruments come before the further pairs, since their rows share the false alarms. Their time is their own.
        remaining = deadline - time.monotonic()
        for run in runs:
            run.readings = read_instruments(
                list(run.tallies.values()), workspaces[0], workspaces[1], plan, gpus, observer
            )
        deadline = time.monotonic() + remaining

        rows = plan.other_rows + sum(_rows(run, plan) for run in runs)
        for pair in itertools.count(1):
            doubts = [_doubtful(run, plan, rows, pair) for run in runs]
            if not any(doubts) or time.monotonic() + pairs.cost >= deadline:
                break
            _take_pair(pairs, workspaces, runs, pair, doubts, deadline)
    return [
        ResultFile(
            commit=head.commit,
            paired_with=base.commit.sha if base.commit else None,
            suite=run.suite.name,
            partial=plan.is_partial,
            started=started,
            testbed=Testbed(name=plan.testbed, facts=testbed_facts(run.facts) | gpus.facts()),
            results=run.results(),
        )
        for run in runs
        if run.tallies
    ]


def _take_pair(
    pairs: Pairs,
    workspaces: Sequence[Workspace],
    runs: Sequence[SuitePairs],
    pair: int,
    wanted: Sequence[set[Identity]] | None,
    deadline: float,
) -> float:
    """Returns the seconds that going once through the suites took.

    `wanted` has the benchmarks to measure of each suite, and is None while they are still to be discovered.
    """
    with pairs.fresh() as starters:
        # One process can be slow for all its life. More forks even that out, for as long as the template took.
        enough = min(time.monotonic() + pairs.cost, deadline)
        for _ in range(_MOST_FORKS):
            began = time.monotonic()
            for position, run in enumerate(runs):
                with _walkers(workspaces, position, starters) as (base, head):
                    if wanted:
                        run.revisit(base, head, pair, wanted[position], deadline)
                    else:
                        run.discover(base, head)
            wanted = wanted or [set(run.tallies) for run in runs]
            if (ended := time.monotonic()) >= enough:
                break
    return ended - began


@contextlib.contextmanager
def _walkers(workspaces: Sequence[Workspace], suite: int, starters: Sequence[Starter]) -> Iterator[list[Walker]]:
    with contextlib.ExitStack() as stack:
        walkers = [Walker(one, one.suites[suite], start) for one, start in zip(workspaces, starters, strict=True)]
        for walker in walkers:
            stack.callback(walker.kill)
        yield walkers
        for walker in walkers:
            walker.close()


def _rows(run: SuitePairs, plan: Plan) -> int:
    identities = (result.identity for result in run.results())
    return sum(not plan.policy.ignores(plan.testbed, run.suite.name, identity) for identity in identities)


def _doubtful(run: SuitePairs, plan: Plan, rows: int, pairs: int) -> set[Identity]:
    """Asks of the very results that will be stored, so that judging them later gives the same answer."""
    place = plan.testbed, run.suite.name
    return {
        identity
        for identity, tally in run.tallies.items()
        if not tally.has_failed and pairs != plan.most_pairs
        for result in tally.results()
        if not plan.policy.ignores(*place, result.identity)
        if pairs < plan.least_pairs or not is_settled(result, plan.policy.floor_for(*place, result.identity), rows)
    }
