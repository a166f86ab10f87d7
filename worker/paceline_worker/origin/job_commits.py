"""Whether the commit that a CI job measured is the one that the job was started for."""

import re
from dataclasses import replace

from paceline.wire import Commit, same_commit
from paceline_worker.git import Repository
from paceline_worker.origin.branches import is_on_own_branch, own_remotes
from paceline_worker.origin.ci import CiJob, CiPull

_FULL_SHA = 40


def same_sha(one: str | None, other: str | None) -> bool:
    """Whether two SHAs, either of which may be abbreviated, name one commit."""
    if not one or not other:
        return False
    one, other = one.lower(), other.lower()
    # A label such as `release-1` is no abbreviation of `release-10`.
    return same_commit(one, other) if max(len(one), len(other)) >= _FULL_SHA else one == other


def for_commit(job: CiJob, commit: Commit, git: Repository) -> CiJob:
    """The job, with the branch and the pull request that are this commit's."""
    if job.pull and job.own_branch and not _is_about(job, commit):
        is_checked_out = git.resolve("HEAD") == commit.sha
        if is_on_own_branch(commit.sha, job.own_branch, job, git):
            # The pull request's files may have been laid over it.
            return CiJob(commit.sha, None if is_checked_out and git.is_dirty() else job.own_branch, job.url)
        if not job.pull.head and is_checked_out:
            return replace(job, pull=_commented_on(job, job.pull, commit, git))
    return job if _is_about(job, commit) else _for_another_commit(job, commit)


def _commented_on(job: CiJob, pull: CiPull, commit: Commit, git: Repository) -> CiPull:
    """The pull request of a comment, completed from what the job has checked out."""
    is_merge = len(commit.parents) == 2 and (
        commit.parents[0] == job.sha or commit.title == f"Merge {commit.parents[1]} into {commit.parents[0]}"
    )
    head = commit.parents[1] if is_merge else commit.sha
    branches = [f"refs/remotes/{remote}/" for remote in own_remotes(job, git)]
    refs = git.ask("for-each-ref", f"--points-at={head}", "--format=%(refname)", *branches) if branches else None
    is_own = any(not re.search(r"/(pull|pr)/\d", ref) for ref in (refs or "").split())
    return replace(pull, head=head, merge=commit.sha if is_merge else None, from_fork=not is_own)


def _is_about(job: CiJob, commit: Commit) -> bool:
    """Whether the job's branch and pull request are this commit's. A job may also measure the base, or backfill."""
    if not job.pull:
        return same_sha(job.sha, commit.sha)
    if same_sha(commit.sha, job.pull.head) or same_sha(commit.sha, job.pull.merge):
        return True
    # The job may have merged the target into the head by itself. Trunk's own merge of it is not the pull request's.
    return not same_sha(commit.sha, job.sha) and any(same_sha(parent, job.pull.head) for parent in commit.parents)


def _for_another_commit(job: CiJob, commit: Commit) -> CiJob:
    pull = job.pull
    on_target = pull and any(same_sha(commit.sha, sha) for sha in (pull.target_tip, pull.merge_base, job.sha))
    return CiJob(commit.sha, pull.target if pull and on_target else None, job.url)
