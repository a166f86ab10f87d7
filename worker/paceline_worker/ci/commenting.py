"""Posting the comment with a CI job's own token."""

import contextlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from paceline.errors import PacelineError
from paceline.forges.forge import Forge
from paceline.forges.posting import delete_comments, own_comments, put_comment
from paceline.policy import Policy
from paceline_report.comment import is_about
from paceline_worker.ci.job_page import write_summary
from paceline_worker.ci.joint_comment import joint_comment
from paceline_worker.ci.shares import Share, newest, shares_in
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob
from paceline_worker.origin.forge import job_forge, job_links, with_forge_retries
from paceline_worker.service.client import Client
from paceline_worker.settings import Endpoint

WITHOUT_SERVICE = "The service was not heard, so this is judged without its history and acceptances."
_OVERTAKEN = "Not posted: this job did not measure the pull request's newest push."
_APART = " apart from the service"  # After the project's name, in that comment's marker.
_MOST_WRITES = 5
_SECONDS_TO_SETTLE = (2, 4)  # Longer than another job takes from reading the comment to writing it.


def post_the_services(
    client: Client, job: CiJob, number: int, head: str | None, is_stored: Callable[[Share], bool] = lambda _: True
) -> str:
    """Returns what became of it. `is_stored` tells which shares of an outage the service has by now."""
    project = client.service.project
    if (connected := client.get("/forge")) and connected["posts"]:
        with contextlib.suppress(PacelineError):  # This job need have no token for the forge.
            if head and not _is_overtaken(forge := job_forge(), number, head):
                _make_way(forge, job, number, head, project, is_stored, deletes=True)
        return "The service posts this comment itself."
    forge = job_forge()
    if head and _is_overtaken(forge, number, head):
        return _OVERTAKEN
    with_forge_retries(lambda: _make_way(forge, job, number, head or "", project, is_stored, deletes=False))
    # The shards of a matrix finish together. Reading again after each write lets none leave an older text behind.
    posted = None
    outcomes: list[str] = []
    while (body := client.comment(number, head)) != posted and len(outcomes) < _MOST_WRITES:
        outcomes.append(with_forge_retries(lambda: put_comment(forge, number, project, body)))
        posted = body
    return f"The comment on pull request {number} is {outcomes[0]}."


def _make_way(
    forge: Forge, job: CiJob, number: int, head: str, project: str, is_stored: Callable[[Share], bool], deletes: bool
) -> None:
    """Jobs may have stood in for the service. What it still lacks of this push stays, in a comment of its own."""
    login, topic = forge.login(), project + _APART
    standing_in = [one for one in own_comments(forge, number, project, login) if shares_in(one.body)]
    apart = own_comments(forge, number, topic, login)
    shares = newest((share for one in (*standing_in, *apart) for share in shares_in(one.body)), head)
    if left := [share for share in shares if not is_stored(share)]:
        put_comment(forge, number, topic, joint_comment(topic, left, Policy(), job_links(), job.url))
    delete_comments(forge, number, [*([] if left else apart), *(standing_in if deletes else [])])


@dataclass(frozen=True)
class OwnComment:
    """The comment where no service gives one."""

    job: CiJob
    service: Endpoint | None  # One that is set, and away.
    shares: Sequence[Share]
    policy: Policy

    @property
    def _project(self) -> str:
        return self.service.project if self.service else (self.job.repository or "").rpartition("/")[2] or "benchmarks"

    def publish(self, number: int, posts: bool) -> None:
        write_summary(self._text(self._project))
        if posts:
            note(self._post(number))

    def _text(self, topic: str, earlier: Sequence[str] = ()) -> str:
        shares = newest([*(one for body in earlier for one in shares_in(body)), *self.shares], self.shares[0].head)
        return joint_comment(topic, shares, self.policy, job_links(), self.job.url)

    def _post(self, number: int) -> str:
        """No forge refuses an edit because of another. So a job that has company looks again, and may write again."""
        forge, outcomes = job_forge(), list[str]()
        topic = with_forge_retries(lambda: self._topic(forge, number))
        own = {share.key for share in self.shares}
        has_company = any(share.shard for share in self.shares)

        def compose(earlier: list[str]) -> str:
            nonlocal has_company
            has_company |= any(one.key not in own for body in earlier for one in shares_in(body))
            return self._text(topic, earlier)

        while len(outcomes) < _MOST_WRITES:
            if _is_overtaken(forge, number, self.shares[0].head):
                return _OVERTAKEN
            outcomes.append(with_forge_retries(lambda: put_comment(forge, number, topic, compose)))
            if has_company:
                time.sleep(random.uniform(*_SECONDS_TO_SETTLE))
            if not has_company or with_forge_retries(lambda: self._is_held(forge, number, topic)):
                break
        return f"The comment on pull request {number} is {outcomes[0]}."

    def _topic(self, forge: Forge, number: int) -> str:
        """What the service has said of this push, after another job, is not to be written over."""
        ours = own_comments(forge, number, self._project, forge.login()) if self.service else []
        is_taken = any(is_about(one.body, self.shares[0].head) and not shares_in(one.body) for one in ours)
        return self._project + _APART * is_taken

    def _is_held(self, forge: Forge, number: int, topic: str) -> bool:
        comments = own_comments(forge, number, topic, forge.login())
        held = {one.key: one.started for comment in comments[:1] for one in shares_in(comment.body)}
        return all(share.key in held and held[share.key] >= share.started for share in self.shares)


def _is_overtaken(forge: Forge, number: int, head: str) -> bool:
    return head != with_forge_retries(lambda: forge.pull(number)).head
