"""Measures the demo's revisions."""

from collections.abc import Sequence

from paceline.errors import PacelineError
from paceline.wire import Identity, Run, Testbed
from paceline_worker.demo import story
from paceline_worker.demo.history import Revision
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.harnesses.python.process import Launch
from paceline_worker.harnesses.python.sampling import Effort
from paceline_worker.measuring.runner import SuiteRunner
from paceline_worker.measuring.suite import find_suite

_EFFORT = Effort(processes=3, budget=0.12)  # Three is the fewest whose median ignores one unlucky process.


class _HistoryProgress(ProgressDisplay):
    """Counts the processes of all revisions, in place of one suite's benchmarks."""

    started = 0
    total = 0

    def measuring(self, identity: Identity, process: int, done: int, total: int | None) -> None:
        super().measuring(identity, process, self.started, self.total)


def measure_revisions(revisions: Sequence[Revision]) -> list[Run]:
    """The revisions take turns, a process at a time, so that a busy minute on this machine falls on all alike."""
    with _HistoryProgress(f"{len(revisions)} commits", _EFFORT.processes) as progress:
        progress.total = len(revisions) * _EFFORT.processes
        runners = [_runner(revision, progress) for revision in revisions]
        for number in range(_EFFORT.processes):
            for runner in runners:
                runner.run_process(number)
                progress.started += 1
    return [_as_run(revision, runner) for revision, runner in zip(revisions, runners, strict=True)]


def _runner(revision: Revision, progress: ProgressDisplay) -> SuiteRunner:
    launch = Launch(import_path=[revision.checkout], cwd=revision.checkout)
    return SuiteRunner(find_suite(story.SUITE_PATH, within=revision.checkout), _EFFORT, launch, progress)


def _as_run(revision: Revision, runner: SuiteRunner) -> Run:
    file = runner.result_file()
    assert file
    assert file.testbed
    if failed := next((result for result in file.results if result.error), None):
        raise PacelineError(f"the demo could not measure {failed.identity}:\n{failed.error}")
    testbed = Testbed(name=story.TESTBED, facts=file.testbed.facts)
    place = {"commit": revision.commit, "branch": revision.branch, "pull": revision.pull, "testbed": testbed}
    return Run(**dict(file) | place | {"suite_path": story.SUITE_PATH})
