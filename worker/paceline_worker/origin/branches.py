"""The branch of a commit, where neither a flag nor CI names it. A fork's `main` must not be taken for trunk."""

import re

from paceline.wire import Commit, Pull
from paceline_worker.git import USUAL_TRUNKS, Repository
from paceline_worker.origin.ci import CiJob
from paceline_worker.service.options import UploadOptions


def trunk_name(upload: UploadOptions, git: Repository) -> str | None:
    return upload.settings.trunk or git.default_branch()


def local_branch(commit: Commit, pull: Pull | None, upload: UploadOptions, git: Repository) -> str | None:
    """What this clone calls the commit's branch."""
    checked_out = git.checked_out_branch()
    if checked_out and git.resolve("HEAD") == commit.sha:
        return checked_out
    if pull:
        return f"pull/{pull.number}"
    if upload.commit and not git.resolve(commit.sha):
        return checked_out  # The flag gives a label of the user's own to what was measured here.
    for branch in (trunk_name(upload, git), checked_out):
        if branch and git.lies_on(commit.sha, branch):
            return branch
    return next(iter(git.branches_at(commit.sha)), None)


def may_be_a_forks(branch: str, commit: Commit, upload: UploadOptions, git: Repository, job: CiJob | None) -> bool:
    """Whether a local branch is called like one that keeps a history, and there is reason to think it another's."""
    if branch not in (trunk_name(upload, git), *USUAL_TRUNKS) and not branch.startswith("release/"):
        return False
    sha = git.resolve(commit.sha) or git.resolve("HEAD") or commit.sha
    if job and not _measures_another_project(job, git):
        return not is_on_own_branch(sha, branch, job, git)
    upstream = git.resolve(f"refs/remotes/upstream/{branch}")
    remote, followed = (git.ask("config", "--get", f"branch.{branch}.{key}") for key in ("remote", "merge"))
    if remote == "upstream" and followed == f"refs/heads/{branch}":
        return False
    is_borrowed = remote not in (None, "origin", ".") or str(followed).startswith("refs/pull/")
    own_tip = upstream or (git.resolve(f"refs/remotes/origin/{branch}") if is_borrowed else None)
    return not git.stood_at(own_tip, sha) if own_tip else str(followed).startswith("refs/pull/")


def is_on_own_branch(sha: str, branch: str, job: CiJob, git: Repository) -> bool:
    """Whether that branch of the job's own repository once stood at the commit."""
    tips = [f"refs/remotes/{remote}/{branch}" for remote in own_remotes(job, git)]
    if job.sha and branch == job.own_branch:
        tips.append(job.sha)
    return sha in tips or any(git.stood_at(tip, sha) for tip in tips)


def own_remotes(job: CiJob, git: Repository) -> list[str]:
    return [name for name, path in _remotes(git).items() if job.repository and _ends_in(path, job.repository)]


def _measures_another_project(job: CiJob, git: Repository) -> bool:
    """Whether a job that takes no outside input works in an unrelated clone, as a repository of benchmarks does."""
    name = (job.repository or "").rpartition("/")[2]
    is_related = git.resolve(job.sha or "") or any(_ends_in(path, name) for path in _remotes(git).values())
    return job.is_routine and not is_related


def _remotes(git: Repository) -> dict[str, str]:
    """Each remote's address, by its name."""
    return dict(re.findall(r"(?m)^remote\.(\S+)\.url (.*)$", git.ask("config", "--get-regexp", r"^remote\.") or ""))


def _ends_in(url: str, path: str) -> bool:
    return url.lower().replace(":", "/").rstrip("/").removesuffix(".git").endswith(f"/{path.lower()}")
