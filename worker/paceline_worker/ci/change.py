"""Measuring a change in turn with its base, by the base's rules."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline.text import short_sha
from paceline.wire import MAX_EDITS, Edits, ResultFile
from paceline_worker import git
from paceline_worker.checkouts.sides import Side, find_commit
from paceline_worker.ci.base_suite import edited_files, with_the_bases_own
from paceline_worker.ci.request import Request
from paceline_worker.ci.rules import judging_settings, unheeded_keys
from paceline_worker.ci.service import policy_of
from paceline_worker.display.progress import ProgressDisplay
from paceline_worker.display.terminal import note
from paceline_worker.git import Repository
from paceline_worker.measuring.harness import Suite
from paceline_worker.measuring.rounds import Measurement, Survey, measure
from paceline_worker.origin.ci import CiJob
from paceline_worker.origin.describe import find_origin, named_base
from paceline_worker.origin.destination import Destination
from paceline_worker.origin.fetching import fetch_merge_base, fetch_revision, fetch_target
from paceline_worker.results.checks import explain_no_results
from paceline_worker.service.options import UploadOptions
from paceline_worker.settings import Endpoint, FileSettings


@dataclass(frozen=True)
class MeasuredChange:
    base: str
    head: str  # The pull request's own, where CI measures a merge.
    files: list[ResultFile]
    destination: Destination
    policy: Policy


def find_base(named: str | None, upload: UploadOptions, job: CiJob | None) -> str:
    """The commit to measure HEAD against, fetched if the clone lacks it. A branch gives its merge base."""
    if named:
        if not (tip := fetch_revision(named)):
            return find_commit(Path(), named).sha  # Says what is wrong.
        fetch_merge_base(tip)
        return named_base(named, find_commit(Path(), "HEAD"), Repository())
    if job and job.pull:
        fetch_target(job.pull)
    if not (pull := find_origin(upload).pull):
        raise PacelineError(
            "this job is a pull request's, and what it has checked out is not: check out its head or its merge commit"
        )
    if not (base := fetch_revision(pull.base)):
        raise PacelineError(f"the base, {short_sha(pull.base)}, cannot be fetched: check out with the whole history")
    return base


def measure_change(
    request: Request, base_sha: str, upload: UploadOptions, service_of: Callable[[FileSettings], Endpoint | None]
) -> MeasuredChange:
    """`upload.settings` are the head's."""
    with request.side(base_sha) as base, request.side("HEAD") as head:
        assert base.folder
        assert head.commit
        settings = judging_settings(FileSettings.find(base.folder / request.setup.cwd), upload.settings, base.folder)
        edited_keys, service = unheeded_keys(upload.settings, settings), service_of(settings)
        if service and (policy := policy_of(service)):
            settings = settings.model_copy(update={"policy": policy})
        destination = Destination.of(base, head, replace(upload, settings=settings, service=service))
        request = request.under(settings, base, head)
        request = replace(request, plan=replace(request.plan, testbed=destination.testbed))
        files = _measure(request, base, head, edited_keys)
    pull = destination.origin.pull
    place = {"commit": head.commit, "paired_with": base_sha}
    labelled = [destination.label(file.model_copy(update=place)) for file in files]
    return MeasuredChange(base_sha, (pull and pull.head) or head.commit.sha, labelled, destination, settings.policy)


def _measure(request: Request, base: Side, head: Side, edited_keys: list[str]) -> list[ResultFile]:
    assert base.commit
    assert head.commit
    assert head.folder
    at_base = {argument: suite for argument in request.arguments if (suite := _own_suite(request, argument, base))}
    # One that the base has may be gone. For any other, the finder says what is wrong.
    wanted = [one for one in request.arguments if one not in at_base or _own_suite(request, one, head)]
    suites = request.finder.find_all(wanted, [head.folder, request.top], request.setup.cwd, note)
    with ProgressDisplay("Measuring in turn", processes=None) as progress:
        paired = measure(suites, [base, head], request.plan, request.setup, progress) if suites else Measurement([])
    files: dict[str, ResultFile | None] = {file.suite: file for file in paired.files}
    for name, suite in {suite.name: suite for suite in at_base.values()}.items():
        files[name] = with_the_bases_own(files.get(name), paired.surveys.get(name, Survey()), suite, base, request)
    if not any(files.values()):
        explain_no_results(bool(paired.skipped), request.plan.patterns, request.arguments)
    listing = git.run(request.top, "diff", "--name-only", "--no-renames", "-z", base.commit.sha, head.commit.sha)
    changed = [Path(name) for name in listing.decode(errors="replace").split("\0") if name]
    edited = edited_files([*suites, *at_base.values()], changed)
    edits = Edits(settings=edited_keys[:MAX_EDITS], benchmarks=edited[:MAX_EDITS]) if edited or edited_keys else None
    return [file.model_copy(update={"edits": edits}) for file in files.values() if file]


def _own_suite(request: Request, argument: str, side: Side) -> Suite | None:
    """The suite, if that side's commit holds it."""
    assert side.folder
    with contextlib.suppress(PacelineError):
        suite = request.finder.find(argument, [side.folder, request.top], request.setup.cwd, lambda _: None)
        return suite if suite.path.is_relative_to(side.folder) else None
    return None
