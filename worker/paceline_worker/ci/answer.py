"""Giving a measured change its verdict, and saying that wherever the job can."""

from paceline.comparison import Comparison
from paceline_worker.ci.change import MeasuredChange
from paceline_worker.ci.commenting import (
    WITHOUT_SERVICE,
    OwnComment,
    only_warning,
    post_the_services,
    warn,
    write_summary,
)
from paceline_worker.ci.service import verdict_of
from paceline_worker.ci.shares import Share
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob
from paceline_worker.service.client import Client
from paceline_worker.service.options import check_credentials


def answer(change: MeasuredChange, own: Comparison, job: CiJob | None, posts: bool) -> Comparison:
    """The service's verdict, which knows of acceptances and other runs; else the job's `own`."""
    upload, pull = change.destination.upload, change.destination.origin.pull
    is_stored = _store(change)
    if not pull:
        return own
    is_shard = any(file.shard for file in change.files)
    verdict = None
    if upload.service and is_stored:
        # A shard that waited for the others might hold the very runner that they need.
        verdict = verdict_of(upload.service, pull, change.head, 0 if is_shard else upload.timeout)
    if upload.service and not verdict:
        own.notes.insert(0, WITHOUT_SERVICE)
    if job:
        with only_warning("Paceline could not post its comment"):
            _comment(change, own, job, pull.number, bool(verdict), posts)
    if verdict and is_shard and verdict.status == "pending":
        so_far = Comparison.of(verdict.base, verdict.head, verdict.rows, doubts=verdict.doubts)
        return verdict.model_copy(update={"status": so_far.status, "doubts": so_far.doubts})
    return verdict or own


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


def _comment(change: MeasuredChange, own: Comparison, job: CiJob, number: int, is_served: bool, posts: bool) -> None:
    service = change.destination.upload.service
    if service and is_served:
        with Client(service) as client:
            write_summary(client.comment(number, change.head))
            if posts:
                note(post_the_services(client, number, change.head))
        return
    OwnComment(job, service, [Share.of(own, change.files)], change.policy).publish(number, posts)
