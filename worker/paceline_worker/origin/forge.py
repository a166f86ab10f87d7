"""The forge that a CI job runs on, through the job's own token."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

from paceline.errors import PacelineError
from paceline.forges.forge import ForgePull
from paceline.forges.github import GitHub, github_api
from paceline.forges.gitlab import GitLab
from paceline.retries import with_retries
from paceline_worker.origin.ci import CiJob

T = TypeVar("T")

_TIMEOUT = 30
_ATTEMPTS = 7  # About nine seconds in all, when the forge does not say how long to wait.
_PATIENCE = 240


def job_forge() -> GitHub | GitLab:
    if os.environ.get("GITLAB_CI") == "true":
        token = _variable("PACELINE_GITLAB_TOKEN", "a token with the scope api, since CI_JOB_TOKEN cannot write notes")
        project = os.environ.get("CI_MERGE_REQUEST_PROJECT_ID") or _variable("CI_PROJECT_ID", "the project's id")
        return GitLab(_variable("CI_API_V4_URL", "the API's address"), project, token, _TIMEOUT)
    return job_github()


def job_github() -> GitHub:
    token = _variable("GITHUB_TOKEN", "${{ github.token }}")
    api = github_api(_variable("GITHUB_API_URL", "the API's address"), lambda: token, _TIMEOUT)
    return GitHub(api, _variable("GITHUB_REPOSITORY", "OWNER/NAME"))


def _variable(name: str, meaning: str) -> str:
    if not re.fullmatch("[!-~]+", value := os.environ.get(name, "").strip()):
        raise PacelineError(f"the job cannot reach its forge: set {name} to {meaning}")
    return value


def with_forge_retries(attempt: Callable[[], T]) -> T:
    """Repeat what is safe to repeat through a short outage or rate limit."""
    return with_retries(attempt, patience=_PATIENCE, attempts=_ATTEMPTS)


def forwarded_pull(job: CiJob, github: GitHub) -> ForgePull | None:
    """The open pull request whose present head the finished workflow ran on. Only GitHub's own word goes into this."""
    source, _, branch = (job.branch or "").rpartition(":")
    owner = (source or github.root.removeprefix("/repos/")).partition("/")[0]
    pulls = with_forge_retries(lambda: github.pulls_from(owner, branch))
    return next((pull for pull in pulls if pull.head == job.sha), None)
