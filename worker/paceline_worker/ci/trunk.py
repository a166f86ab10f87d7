"""Measuring a commit of trunk: by itself for the trends, and in turn with the last measured commit for its steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.verdicts.files import compare_paired
from paceline.verdicts.paired import MIN_PAIRS_TO_CLEAR
from paceline_worker.checkouts.sides import Side
from paceline_worker.ci.job_page import only_warning
from paceline_worker.ci.request import Request
from paceline_worker.ci.service import last_measured, policy_of
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note, print_results
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.rounds import measure
from paceline_worker.origin.describe import Origin, describe
from paceline_worker.origin.destination import Destination
from paceline_worker.results.checks import check_something_ran, explain_no_results
from paceline_worker.service.deliver import checked_origin, deliver
from paceline_worker.service.options import UploadOptions
from paceline_worker.service.other_history import note_other_history


def measure_trunk(request: Request, upload: UploadOptions) -> list[Comparison]:
    """A comparison for each commit that HEAD was measured in turn with. Raises unless a service has the results."""
    origin = checked_origin(upload)
    with request.side("HEAD") as head:
        assert head.folder
        request = request.under(upload.settings, head.folder)
        suites = request.finder.find_all(request.arguments, [head.folder, request.top], request.setup.cwd, note)
        with ProgressDisplay("Measuring", request.plan.rounds) as progress:
            measurement = measure(suites, [head], request.plan, request.setup, progress)
        if not measurement.files:
            explain_no_results(bool(measurement.skipped), request.plan.patterns, request.arguments)
            return []
        files = [describe(file.model_copy(update={"branch": origin.branch}), upload) for file in measurement.files]
        for file in files:
            print_results(file)
            note_other_history(file, upload)
        if deliver(files, upload):
            raise PacelineError("the results are not stored")
        check_something_ran(files)
        comparisons: list[Comparison] = []
        with only_warning("This commit was not measured in turn with an earlier one"):
            # Asked only now, when the job of the commit before has most likely reported too.
            for base, own in _by_last_measured(suites, origin, upload).items():
                comparisons += _in_turn(request, own, base, head, upload)
        return comparisons


def _by_last_measured(suites: Sequence[Suite], origin: Origin, upload: UploadOptions) -> dict[str, list[Suite]]:
    found = defaultdict(list)
    if upload.service and origin.commit and origin.testbed and origin.branch:
        for suite in suites:
            if base := last_measured(upload.service, origin.commit, origin.testbed.name, suite.name, origin.branch):
                found[base].append(suite)
    return found


def _in_turn(
    request: Request, suites: list[Suite], base_sha: str, head: Side, upload: UploadOptions
) -> list[Comparison]:
    assert upload.service
    assert head.commit
    policy = policy_of(upload.service) or request.plan.policy
    with request.side(base_sha) as base, ProgressDisplay("Measuring in turn", processes=None) as progress:
        destination = Destination.of(base, head, upload)
        plan = replace(request.plan, testbed=destination.testbed, policy=policy, least_pairs=MIN_PAIRS_TO_CLEAR)
        files = list(map(destination.label, measure(suites, [base, head], plan, request.setup, progress).files))
    if files and destination.deliver(files):
        raise PacelineError("the pairs are not stored")
    return [compare_paired(base_sha, head.commit.sha, files, policy)] if files else []
