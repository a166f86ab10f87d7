"""Measuring a change in turn with its base, by the base's rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline.text import short_sha
from paceline.wire import ResultFile
from paceline_worker.checkouts.sides import find_commit
from paceline_worker.ci.both_sides import measure_suites
from paceline_worker.ci.request import Request
from paceline_worker.ci.rules import Rules
from paceline_worker.ci.service import policy_of
from paceline_worker.git import Repository
from paceline_worker.origin.ci import CiJob
from paceline_worker.origin.describe import find_origin, named_base
from paceline_worker.origin.destination import Destination
from paceline_worker.origin.fetching import fetch_merge_base, fetch_revision, fetch_target
from paceline_worker.service.options import UploadOptions
from paceline_worker.settings import Endpoint, FileSettings


@dataclass(frozen=True)
class MeasuredChange:
    base: str
    head: str  # The pull request's own, where CI measures a merge.
    files: list[ResultFile]
    destination: Destination
    policy: Policy
    cautions: list[str]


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
        assert head.folder
        assert head.commit
        rules = Rules.of(request, base.folder, head.folder, upload.settings)
        settings, service = rules.settings, None
        try:
            service = service_of(settings)
        except PacelineError:
            # Else its token is set, and this change is the first to name the service.
            if settings.url or not upload.settings.url:
                raise
        if service and (policy := policy_of(service)):
            settings = settings.model_copy(update={"policy": policy})
        destination = Destination.of(base, head, replace(upload, settings=settings, service=service))
        request = request.under(settings, head.folder)
        request = replace(request, plan=replace(request.plan, testbed=destination.testbed))
        files, cautions = measure_suites(request, rules, base, head)
    pull = destination.origin.pull
    place = {"commit": head.commit, "paired_with": base_sha}
    labelled = [destination.label(file.model_copy(update=place)) for file in files]
    own_head = (pull and pull.head) or head.commit.sha
    return MeasuredChange(base_sha, own_head, labelled, destination, settings.policy, cautions)
