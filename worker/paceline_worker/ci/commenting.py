"""Posting the comment with a CI job's own token, and writing the step summary."""

import contextlib
import os
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from paceline.errors import PacelineError
from paceline.forges.forge import Forge
from paceline.forges.posting import delete_comments, own_comments, put_comment
from paceline.policy import Policy
from paceline.text import printable
from paceline_worker.ci.joint_comment import joint_comment
from paceline_worker.ci.shares import Share, newest, shares_in
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob
from paceline_worker.origin.forge import job_forge, job_links, with_forge_retries
from paceline_worker.service.client import Client
from paceline_worker.settings import Endpoint

WITHOUT_SERVICE = "The service was not heard, so this is judged without its history and acceptances."
_OVERTAKEN = "Not posted: this job did not measure the pull request's newest push."
_MOST_WRITES = 5
_SECONDS_TO_SETTLE = (2, 4)  # Longer than another job takes from reading the comment to writing it.


def write_summary(body: str) -> None:
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("a", encoding="utf-8") as file:
            file.write(body)


def warn(text: str) -> None:
    """In GitHub Actions it also shows on the job's page."""
    is_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    note(f"::warning::{printable(text).replace('%', '%25')}" if is_actions else f"Warning: {text}")


@contextlib.contextmanager
def only_warning(what: str) -> Iterator[None]:
    try:
        yield
    except PacelineError as error:
        warn(f"{what}: {error}")


def post_the_services(client: Client, number: int, head: str | None) -> str:
    """Returns what became of it."""
    project = client.service.project
    if (connected := client.get("/forge")) and connected["posts"]:
        with contextlib.suppress(PacelineError):  # A job may have stood in for it during an outage.
            forge = job_forge()
            ours = own_comments(forge, number, project, forge.login())
            delete_comments(forge, number, [comment for comment in ours if shares_in(comment.body)])
        return "The service posts this comment itself."
    forge = job_forge()
    if head and _is_overtaken(forge, number, head):
        return _OVERTAKEN
    # The shards of a matrix finish together. Reading again after each write lets none leave an older text behind.
    posted = None
    outcomes: list[str] = []
    while (body := client.comment(number, head)) != posted and len(outcomes) < _MOST_WRITES:
        outcomes.append(with_forge_retries(lambda: put_comment(forge, number, project, body)))
        posted = body
    return f"The comment on pull request {number} is {outcomes[0]}."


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
        write_summary(self._text())
        if posts:
            note(self._post(number))

    def _text(self, earlier: Sequence[str] = ()) -> str:
        shares = newest([*(one for body in earlier for one in shares_in(body)), *self.shares], self.shares[0].head)
        return joint_comment(self._project, shares, self.policy, job_links(), self.job.url)

    def _post(self, number: int) -> str:
        """No forge refuses an edit because of another. So a job that has company looks again, and may write again."""
        forge, outcomes = job_forge(), list[str]()
        own = {share.key for share in self.shares}
        has_company = any(share.shard for share in self.shares)

        def compose(earlier: list[str]) -> str:
            nonlocal has_company
            has_company |= any(one.key not in own for body in earlier for one in shares_in(body))
            return self._text(earlier)

        while len(outcomes) < _MOST_WRITES:
            if _is_overtaken(forge, number, self.shares[0].head):
                return _OVERTAKEN
            outcomes.append(with_forge_retries(lambda: put_comment(forge, number, self._project, compose)))
            if has_company:
                time.sleep(random.uniform(*_SECONDS_TO_SETTLE))
            if not has_company or with_forge_retries(lambda: self._is_held(forge, number)):
                break
        return f"The comment on pull request {number} is {outcomes[0]}."

    def _is_held(self, forge: Forge, number: int) -> bool:
        comments = own_comments(forge, number, self._project, forge.login())
        held = {one.key: one.started for comment in comments[:1] for one in shares_in(comment.body)}
        return all(share.key in held and held[share.key] >= share.started for share in self.shares)


def _is_overtaken(forge: Forge, number: int, head: str) -> bool:
    return head != with_forge_retries(lambda: forge.pull(number)).head
