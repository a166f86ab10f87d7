"""The forge that a CI job runs on, through the job's own token."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

from paceline.errors import PacelineError
from paceline.forges import gitea
from paceline.forges.forge import Forge, ForgePull
from paceline.forges.github import GitHub, github_api
from paceline.forges.gitlab import GitLab
from paceline.forges.links import ForgeLinks
from paceline.retries import with_retries
from paceline_worker.origin.ci import CiJob

T = TypeVar("T")

_TIMEOUT = 30
_ATTEMPTS = 7  # About nine seconds in all, when the forge does not say how long to wait.
_PATIENCE = 240


def job_links() -> ForgeLinks:
    """The kind of the job's forge, and its repository's pages."""
    if os.environ.get("GITLAB_CI") == "true":
        return ForgeLinks(os.environ.get("CI_PROJECT_URL"), "gitlab")
    is_gitea = os.environ.get("GITHUB_API_URL", "").rstrip("/").endswith(gitea.API_PATH)
    server, repository = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    return ForgeLinks(server and repository and f"{server.rstrip('/')}/{repository}", "gitea" if is_gitea else "github")


def job_forge() -> Forge:
    match job_links().kind:
        case "gitlab":
            token = _variable(
                "PACELINE_GITLAB_TOKEN", "a token with the scope api, since CI_JOB_TOKEN cannot write notes"
            )
            project = os.environ.get("CI_MERGE_REQUEST_PROJECT_ID") or _variable("CI_PROJECT_ID", "the project's id")
            return GitLab(_variable("CI_API_V4_URL", "the API's address"), project, token, _TIMEOUT)
        case "gitea":
            return gitea.Gitea(*_actions_access(), _TIMEOUT)
    return job_github()


def job_github() -> GitHub:
    url, repository, token = _actions_access()
    return GitHub(github_api(url, lambda: token, _TIMEOUT), repository)


def _actions_access() -> tuple[str, str, str]:
    token = _variable("GITHUB_TOKEN", "${{ github.token }}")
    return _variable("GITHUB_API_URL", "the API's address"), _variable("GITHUB_REPOSITORY", "OWNER/NAME"), token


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
