"""What GitHub Actions and GitLab CI say about the job that is running. Gitea's Actions speak as GitHub's do."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paceline.errors import PacelineError

_ROUTINE_EVENTS = ("push", "schedule")
_PULL_REF = re.compile(r"refs/pull/(\d+)/(?:merge|head)")
_QUEUE_REF = re.compile(r"refs/heads/gh-readonly-queue/(?P<target>.+)/pr-(?P<number>\d+)-(?P<base>[0-9a-f]+)")


@dataclass(frozen=True)
class CiPull:
    number: int
    head: str | None = None  # The pull request's own head. A comment's event does not tell it.
    merge: str | None = None  # The synthetic commit that merges the head into the target, when CI made one.
    target: str | None = None
    target_tip: str | None = None  # Where the target stood; newer than the merge base if it has moved on.
    merge_base: str | None = None
    title: str | None = None
    from_fork: bool = False


@dataclass(frozen=True)
class CiJob:
    sha: str | None
    branch: str | None
    url: str | None  # The same for every attempt, so that a file uploaded again by a re-run is stored once.
    pull: CiPull | None = None
    forwards: bool = False  # The job passes on another workflow's results, so its checkout is not what was measured.
    forwards_fork: bool = False  # Those results are a fork's, of which GitHub names no pull request.
    own_branch: str | None = None  # The branch of the job's own repository that `sha` is on, if any.
    repository: str | None = None  # Its path on the forge.
    is_routine: bool = False  # A push or a schedule started it, so nobody chose what it checks out.


def current_job() -> CiJob | None:
    variables = {name: value for name, value in os.environ.items() if value}
    if variables.get("GITHUB_ACTIONS") == "true":
        job, repository, event = _github_job(variables), "GITHUB_REPOSITORY", "GITHUB_EVENT_NAME"
    elif variables.get("GITLAB_CI") == "true":
        job, repository, event = _gitlab_job(variables), "CI_PROJECT_PATH", "CI_PIPELINE_SOURCE"
    else:
        return None
    return replace(job, repository=variables.get(repository), is_routine=variables.get(event) in _ROUTINE_EVENTS)


def _github_job(variables: Mapping[str, str]) -> CiJob:
    event = _github_event(variables.get("GITHUB_EVENT_PATH"))
    if run := event.get("workflow_run"):
        return _forwarded_job(run, variables.get("GITHUB_REPOSITORY"))
    sha, ref = variables.get("GITHUB_SHA"), variables.get("GITHUB_REF", "")
    url = None
    if (repository := variables.get("GITHUB_REPOSITORY")) and (run_id := variables.get("GITHUB_RUN_ID")):
        url = f"{variables.get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}/actions/runs/{run_id}"
    branch = ref.removeprefix("refs/").removeprefix("heads/") or variables.get("GITHUB_REF_NAME")

    if queued := _QUEUE_REF.fullmatch(ref):
        base = event.get("merge_group", {}).get("base_sha") or queued["base"]
        return CiJob(sha, branch, url, CiPull(int(queued["number"]), sha, target=queued["target"], merge_base=base))
    pull_ref = _PULL_REF.fullmatch(ref)
    issue = event.get("issue") or {}
    if issue.get("pull_request") is not None:  # A comment's job runs on the default branch.
        pull = CiPull(issue["number"], target_tip=sha, title=issue.get("title"))
        return CiJob(sha, f"pull/{pull.number}", url, pull, own_branch=branch)
    if not pull_ref and "pull_request" not in event:
        return CiJob(sha, branch, url, own_branch=branch)
    # Under `pull_request_target`, and once a pull request is merged, GITHUB_SHA is a commit of the target.
    merge = sha if ref.endswith("/merge") and pull_ref else None
    if "pull_request" in event:
        pull = _github_pull(event["pull_request"], merge, event.get("number"))
    else:
        pull = CiPull(int(ref.split("/")[2]), None if merge else sha, merge, variables.get("GITHUB_BASE_REF"))
    head_branch = variables.get("GITHUB_HEAD_REF") or event.get("pull_request", {}).get("head", {}).get("ref")
    return CiJob(sha, head_branch or f"pull/{pull.number}", url, pull, own_branch=None if pull_ref else branch)


def _github_event(path: str | None) -> dict[str, Any]:
    # A container started by the job may be given the variables without the file.
    if not path or not Path(path).is_file():
        return {}
    try:
        return dict(json.loads(Path(path).read_bytes()))
    except (ValueError, TypeError) as error:
        raise PacelineError(f"{path} (GITHUB_EVENT_PATH) is not a JSON object: {error}") from None


def _github_pull(pull: Mapping[str, Any], merge: str | None = None, number: int | None = None) -> CiPull:
    head, base = pull.get("head", {}), pull.get("base", {})
    source, target = ((side.get("repo") or {}).get("id") for side in (head, base))  # A deleted fork's is null.
    return CiPull(
        number or pull["number"],
        head.get("sha"),
        None if merge == head.get("sha") else merge,  # A runner such as act calls the head a merge.
        base.get("ref"),
        base.get("sha"),
        title=pull.get("title"),
        from_fork=source != target,
    )


def _forwarded_job(run: Mapping[str, Any], repository: str | None) -> CiJob:
    branch, source = run.get("head_branch"), (run.get("head_repository") or {}).get("full_name")
    if source != repository:
        branch = f"{source}:{branch}"  # A fork's `main` is not trunk.
    elif run.get("event") in ("issue_comment", "repository_dispatch"):
        branch = None  # GitHub names the default branch, whatever that workflow checked out.
    pulls = run.get("pull_requests") if str(run.get("event")).startswith("pull_request") else None
    # The list also has pull requests that only share the branch's name, as a fork's `main` does with many.
    own = [
        pull for pull in pulls or () if source == repository and pull.get("head", {}).get("sha") == run.get("head_sha")
    ]
    pull = _github_pull(own[0]) if own else None
    return CiJob(
        run.get("head_sha"), branch, run.get("html_url"), pull, forwards=True, forwards_fork=source != repository
    )


def _gitlab_job(variables: Mapping[str, str]) -> CiJob:
    sha, url = variables.get("CI_COMMIT_SHA"), variables.get("CI_PIPELINE_URL") or variables.get("CI_JOB_URL")
    prefix = "CI_MERGE_REQUEST_"
    request = {name.removeprefix(prefix): value for name, value in variables.items() if name.startswith(prefix)}
    if not request.get("IID", "").isdecimal():
        tag = variables.get("CI_COMMIT_TAG")
        branch = f"tags/{tag}" if tag else variables.get("CI_COMMIT_BRANCH") or variables.get("CI_COMMIT_REF_NAME")
        return CiJob(sha, branch, url, own_branch=branch)
    head = request.get("SOURCE_BRANCH_SHA", sha)  # Set only where CI_COMMIT_SHA is a merged result.
    pull = CiPull(
        int(request["IID"]),
        head,
        merge=None if sha == head else sha,
        target=request.get("TARGET_BRANCH_NAME"),
        target_tip=request.get("TARGET_BRANCH_SHA"),
        merge_base=request.get("DIFF_BASE_SHA"),
        title=request.get("TITLE"),
        from_fork=request.get("SOURCE_PROJECT_ID") != request.get("PROJECT_ID"),
    )
    return CiJob(sha, request.get("SOURCE_BRANCH_NAME", f"pull/{pull.number}"), url, pull)
