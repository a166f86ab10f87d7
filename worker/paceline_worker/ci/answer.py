"""Giving a measured change its verdict, and saying that wherever the job can."""

from paceline.comparison import Comparison
from paceline.errors import PacelineError
from paceline.policy import Policy
from paceline_worker.ci.change import MeasuredChange
from paceline_worker.ci.commenting import WITHOUT_SERVICE, OwnComment, post_the_services
from paceline_worker.ci.job_page import only_warning, warn, write_summary
from paceline_worker.ci.request import Request
from paceline_worker.ci.service import verdict_of
from paceline_worker.ci.shares import Share
from paceline_worker.display.terminal import note
from paceline_worker.host.secrets import publishable
from paceline_worker.origin.ci import CiJob
from paceline_worker.origin.describe import find_origin
from paceline_worker.service.client import Client
from paceline_worker.service.options import UploadOptions, check_credentials
from paceline_worker.settings import Endpoint

_NOT_POSTED = "Paceline could not post its comment"


def answer(request: Request, change: MeasuredChange, own: Comparison, job: CiJob | None, posts: bool) -> Comparison:
    """The service's verdict, which knows of acceptances and other runs; else the job's `own`."""
    upload, pull, is_shard = change.destination.upload, change.destination.origin.pull, bool(request.plan.shard)
    own.notes[:0] = change.cautions
    for caution in change.cautions if job else ():
        warn(caution)
    if not change.files:
        own.doubts = ["Nothing was measured, since this job's host skips every benchmark: its log says why."]
    is_stored = bool(change.files) and _store(change)
    if not pull:
        return own
    verdict = None
    if upload.service and is_stored:
        # A shard that waited for the others might hold the very runner that they need.
        verdict = verdict_of(upload.service, pull, change.head, 0 if is_shard else upload.timeout)
    if upload.service and change.files and not verdict:
        own.notes.insert(0, WITHOUT_SERVICE)
    if job:
        share = Share.of(own, change.files, change.destination.testbed, request.digest, request.plan.shard)
        with only_warning(_NOT_POSTED):
            if upload.service and verdict:
                _pass_on(upload.service, share, job, pull.number, posts)
            else:
                OwnComment(job, upload.service, [share], change.policy).publish(pull.number, posts)
    if verdict and is_shard and verdict.status == "pending":
        so_far = Comparison.of(verdict.base, verdict.head, verdict.rows, doubts=verdict.doubts)
        return verdict.model_copy(update={"status": so_far.status, "doubts": so_far.doubts})
    return verdict or own


def tell_of_failure(error: PacelineError, request: Request, upload: UploadOptions, job: CiJob, posts: bool) -> None:
    """Or else the verdict of the push before would seem to stand."""
    with only_warning(_NOT_POSTED):
        origin = find_origin(upload)
        if origin.pull and origin.commit and origin.testbed:
            cause = publishable(str(error), request.top).splitlines()[0].removesuffix(".")
            head = origin.pull.head or origin.commit.sha
            comparison = Comparison.of(
                origin.pull.base, head, [], doubts=[f"This push could not be measured: {cause}."]
            )
            share = Share.of(comparison, [], origin.testbed.name, request.digest, request.plan.shard)
            OwnComment(job, upload.service, [share], Policy()).publish(origin.pull.number, posts)


def _store(change: MeasuredChange) -> bool:
    upload, pull = change.destination.upload, change.destination.origin.pull
    if not upload.service:
        return False
    with only_warning(
        "The results are not stored" + ", since a fork's job has no credentials" * bool(pull and pull.from_fork)
    ):
        check_credentials(upload.service)
        if not change.destination.deliver(change.files):
            return True
        warn("The results are not stored; the log says why.")
    return False


def _pass_on(service: Endpoint, share: Share, job: CiJob, number: int, posts: bool) -> None:
    with Client(service) as client:
        write_summary(client.comment(number, share.head))
        if posts:
            note(post_the_services(client, job, number, share.head, lambda other: other.key == share.key))
