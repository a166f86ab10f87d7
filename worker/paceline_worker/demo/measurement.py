"""Measures the demo's revisions."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity, ResultFile, Run
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.demo import story
from paceline_worker.demo.history import Revision
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import open_rounds

# Three rounds are the fewest whose median ignores one unlucky process.
_PLAN = Plan(testbed=story.TESTBED, rounds=3, seconds_each=0.12)


class _HistoryProgress(ProgressDisplay):
    """Counts the processes of all revisions, in place of one suite's benchmarks."""

    started = 0
    total = 0

    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        super().measuring(identity, round_, self.started, self.total)


def measure_revisions(revisions: Sequence[Revision]) -> list[Run]:
    """The revisions take turns, a round at a time, so that a busy minute on this machine falls on all alike."""
    with contextlib.ExitStack() as stack:
        progress = stack.enter_context(_HistoryProgress(f"{len(revisions)} commits", _PLAN.rounds))
        progress.total = len(revisions) * _PLAN.rounds
        measurements = []
        for revision in revisions:
            suite = SuiteFinder().find(story.SUITE_PATH, [revision.checkout], Path(), progress.note)
            side = Side(revision.checkout, revision.commit, in_place=True)
            measurements.append(stack.enter_context(open_rounds([suite], [side], _PLAN, Setup(), progress)))
        iterators = [iter(rounds) for rounds in measurements]
        for _ in range(_PLAN.rounds):
            for iterator in iterators:
                next(iterator)
                progress.started += 1
        files = [rounds.measurement().files[0] for rounds in measurements]
    return list(map(_as_run, revisions, files))


def _as_run(revision: Revision, file: ResultFile) -> Run:
    if failed := next((result for result in file.results if result.error), None):
        raise PacelineError(f"the demo could not measure {failed.identity}:\n{failed.error}")
    return Run(**dict(file) | {"branch": revision.branch, "pull": revision.pull})
