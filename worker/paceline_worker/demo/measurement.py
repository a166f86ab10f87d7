"""Measures the demo's trunk for its history, and its pull requests in turn."""

import contextlib
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Identity, ResultFile, Run
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.demo import project, story
from paceline_worker.demo.history import TRUNK_BRANCH, Revision
from paceline_worker.demo.scratch_service import PACELINE
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import open_rounds
from paceline_worker.settings import Endpoint

# Three rounds are the fewest whose median ignores one unlucky process.
_PLAN = Plan(testbed=story.TESTBED, rounds=3, seconds_each=0.12)


class _HistoryProgress(ProgressDisplay):
    """Counts the processes of all revisions, in place of one suite's benchmarks."""

    started = 0
    total = 0

    def measuring(self, identity: Identity, round_: int, done: int, total: int | None) -> None:
        super().measuring(identity, round_, self.started, self.total)


def measure_trunk(revisions: Sequence[Revision]) -> list[Run]:
    """The revisions take turns, a round at a time, so that a busy minute on this machine falls on all alike."""
    with contextlib.ExitStack() as stack:
        progress = stack.enter_context(_HistoryProgress(f"{len(revisions)} commits", _PLAN.rounds))
        progress.total = len(revisions) * _PLAN.rounds
        measurements = []
        for revision in revisions:
            suite = SuiteFinder().find(project.PYTEST_SUITE, [revision.checkout], Path(), progress.note)
            side = Side(revision.checkout, revision.commit, in_place=True)
            measurements.append(stack.enter_context(open_rounds([suite], [side], _PLAN, Setup(), progress)))
        iterators = [iter(rounds) for rounds in measurements]
        for _ in range(_PLAN.rounds):
            for iterator in iterators:
                next(iterator)
                progress.started += 1
        files = [rounds.measurement().files[0] for rounds in measurements]
    return list(map(_as_run, files))


def ab_arguments(request: story.PullRequest) -> list[str]:
    suites = (project.PYTEST_SUITE, project.TIMER_SUITE)
    return ["ab", TRUNK_BRANCH, request.branch, *suites, f"--pull={request.number}", *request.flags]


def measure_pull(request: story.PullRequest, repository: Path, service: Endpoint) -> None:
    """Its table is left out, since the comment says the same."""
    variables = {"URL": service.url, "PROJECT": service.project, "TOKEN": service.token, "TESTBED": story.TESTBED}
    variables |= {"CACHE": str(repository.with_name("cache"))}
    environment = os.environ | {f"PACELINE_{name}": str(value) for name, value in variables.items()}
    command = [*PACELINE, *ab_arguments(request), f"--branch={request.branch}"]
    with subprocess.Popen(command, cwd=repository, env=environment, stdout=subprocess.DEVNULL) as ab:
        try:
            if ab.wait() not in (0, 1):  # It exits with 1 on a regression.
                raise PacelineError(f"the demo could not measure pull request {request.number}")
        finally:
            ab.terminate()


def _as_run(file: ResultFile) -> Run:
    if failed := next((result for result in file.results if result.error), None):
        raise PacelineError(f"the demo could not measure {failed.identity}:\n{failed.error}")
    return Run(**dict(file) | {"branch": TRUNK_BRANCH})
