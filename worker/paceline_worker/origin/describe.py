"""Says where a result file belongs: flags win, then what the file says, then CI variables and git."""

import functools
import re
from typing import Any

from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import (
    DEFAULT_TESTBED,
    Commit,
    Label,
    Link,
    Pull,
    ResultFile,
    Testbed,
    WireModel,
    validated,
)
from paceline_worker.display.terminal import note
from paceline_worker.git import Repository
from paceline_worker.origin.branches import local_branch, may_be_a_forks, trunk_name
from paceline_worker.origin.ci import CiJob, CiPull, current_job
from paceline_worker.origin.job_commits import for_commit, same_sha
from paceline_worker.service.options import UploadOptions


class Origin(WireModel):
    """Where a run belongs: the fields of a result file that can be known before anything is measured."""

    commit: Commit | None = None
    branch: Label | None = None
    pull: Pull | None = None
    testbed: Testbed | None = None
    ci_url: Link | None = None
    key: Label | None = None

    @classmethod
    def of(cls, file: ResultFile) -> "Origin":
        return cls.model_construct(**{name: getattr(file, name) for name in cls.model_fields})


def describe(file: ResultFile, upload: UploadOptions) -> ResultFile:
    """`file` with its commit, branch, pull request and testbed. What nothing tells is left for `deliver` to ask for."""
    origin = find_origin(upload, Origin.of(file))
    # The results are valid already, and there may be very many.
    described = validated(
        ResultFile, dict(file) | dict(origin), suite=upload.suite or file.suite, results=file.results[:1]
    )
    key = origin.key or (None if _is_relabelled(file, described) else file.key)
    return described.model_copy(update={"key": key, "results": file.results})


def find_origin(upload: UploadOptions, stated: Origin | None = None) -> Origin:
    """What is `stated`, overridden by the flags and completed from CI variables and git."""
    stated = stated or Origin()
    git = Repository()
    job = started = current_job()
    if complaint := git.complaint():
        _note_once(f"git will not read this repository, so the commit's history is left out:\n{complaint}")
    commit = _commit(stated.commit, upload.commit, git, job)
    if job and commit:
        job = for_commit(job, commit, git)
    pull = _pull(stated, commit, upload, git, job.pull if job else None)
    branch = upload.branch or stated.branch or (job.branch if job else None)
    # In a pull request's job, a checkout that CI does not know is on `main` more often than it is trunk. Nor does
    # a checkout say anything of what another workflow measured.
    may_guess = not (started and started.pull) and not (job and job.forwards)
    if not branch and commit and (pull or may_guess):
        branch = _branch(commit, pull, upload, git, started)
    found = {
        "commit": commit,
        "branch": branch,
        "pull": pull,
        "testbed": find_testbed(stated.testbed, upload),
        "ci_url": stated.ci_url or (job.url if job else None),
        "key": upload.key,
    }
    return validated(Origin, found)


@functools.cache
def _note_once(text: str) -> None:
    note(text)


def _is_relabelled(file: ResultFile, described: ResultFile) -> bool:
    """Whether flags made this another run than the one that the file's key names."""
    return bool(
        (file.commit and described.commit and not same_sha(file.commit.sha, described.commit.sha))
        or (file.testbed and file.testbed.name != DEFAULT_TESTBED and file.testbed != described.testbed)
        or (described.testbed and described.testbed.facts != (file.testbed.facts if file.testbed else {}))
        or (file.pull and described.pull and file.pull.number != described.pull.number)
        or (file.branch and file.branch != described.branch)
        or file.suite != described.suite
    )


def _commit(stated: Commit | None, flag: str | None, git: Repository, job: CiJob | None) -> Commit | None:
    if flag:
        known = git.commit(flag) or validated(Commit, {"sha": flag})
    elif stated:
        # A file's `v1.2` or `main` is a label from another time or place, not one of this checkout's refs.
        known = (git.commit(stated.sha) if re.fullmatch("[0-9a-f]{7,}", stated.sha) else None) or stated
    elif not (job and job.forwards) and (head := git.commit("HEAD")):
        if git.is_dirty():
            _note_once(f"The working tree has uncommitted changes; the results are filed under {short_sha(head.sha)}.")
        return head
    elif job and job.pull and job.own_branch:
        return None  # The job's commit is the target's, and the results may as well be the pull request's.
    else:
        return (git.commit(job.sha) or validated(Commit, {"sha": job.sha})) if job and job.sha else None
    return _completed(stated, known) if stated and same_sha(stated.sha, known.sha) else known


def _completed(stated: Commit, known: Commit) -> Commit:
    """What the file says of a commit, with the gaps filled from git."""
    agree = len(stated.lineage) == 1 or stated.lineage[1:2] == known.lineage[1:2]
    return Commit(
        sha=max(stated.sha, known.sha, key=len),
        parents=stated.parents or (known.parents if agree else []),
        ancestors=max(stated.ancestors, known.ancestors if agree else [], key=len),
        merges=stated.merges or (known.merges if agree else None),
        time=stated.time or known.time,
        title=stated.title or known.title,
        pull=stated.pull or known.pull,
    )


def _pull(
    stated: Origin, commit: Commit | None, upload: UploadOptions, git: Repository, ci: CiPull | None
) -> Pull | None:
    named = stated.pull or ci
    number = named.number if named and upload.pull is None else upload.pull
    if number is None:
        if upload.base or upload.target:
            raise PacelineError("--base and --target describe a pull request: give --pull N as well")
        return None
    if commit is None:
        raise PacelineError(f"which commit of pull request {number} was measured? Give --commit SHA")
    ci = ci if ci and ci.number == number else CiPull(number)
    fields: dict[str, Any] = {"number": number, "target": ci.target, "title": ci.title}
    if ci.head and not same_sha(ci.head, commit.sha):
        fields["head"] = ci.head
    if stated.pull and stated.pull.number == number:
        moved = stated.commit and not same_sha(stated.commit.sha, commit.sha)
        fields |= stated.pull.model_dump(exclude_none=True, exclude={"head"} if moved else None)
    fields["target"] = upload.target or fields["target"]
    if ci.from_fork or _forwards_a_fork():
        fields["from_fork"] = True
    if upload.base:
        fields |= {"base": named_base(upload.base, commit, git), "base_ancestors": []}
    elif "base" not in fields:
        fields["base"] = _found_base(commit, ci, fields["target"] or trunk_name(upload, git), git)
    if fields["base"] not in commit.lineage and not fields.get("base_ancestors"):
        fields["base_ancestors"] = git.ancestors(fields["base"])
    return validated(Pull, fields)


def _forwards_a_fork() -> bool:
    job = current_job()
    return bool(job and job.forwards_fork)


def named_base(name: str, commit: Commit, git: Repository) -> str:
    """A commit is taken as it is. A branch has moved on since the pull request left it, so it gives the merge base."""
    tips = git.tips(name.removeprefix("origin/").removeprefix("upstream/"))
    return _merge_base(commit, tips, git) or git.resolve(name) or name


def _merge_base(commit: Commit, tips: list[str], git: Repository) -> str | None:
    # A tip that is the commit itself is a fork's or a local `main` that carries the pull request.
    base = git.merge_base(commit.sha, [tip for tip in tips if tip != commit.sha])
    return None if base == commit.sha else base


def _found_base(commit: Commit, ci: CiPull, target: str | None, git: Repository) -> str:
    if same_sha(commit.sha, ci.merge):
        # A train that fast-forwards has the request's own commits, rebased, and no merge.
        if base := commit.parents[0] if len(commit.parents) > 1 else ci.target_tip or next(iter(commit.parents), None):
            return base
    elif ci.merge_base and same_sha(commit.sha, ci.head):
        return ci.merge_base
    tips = git.tips(target) if target else []
    if ci.target_tip and git.resolve(ci.target_tip):
        tips.append(ci.target_tip)
    if base := _merge_base(commit, tips, git):
        return base
    if ci.target_tip:
        _note_once(
            f"This clone is too shallow to find the merge base, so the tip of {target} stands in for it. "
            "Fetch the history (`fetch-depth: 0`), or measure CI's merge commit."
        )
        return ci.target_tip
    raise PacelineError(
        f"git finds no merge base of {short_sha(commit.sha)} and {target or 'trunk'} here: give --base SHA, "
        "name the branch that the pull request aims at with --target, or fetch more history"
    )


def _branch(commit: Commit, pull: Pull | None, upload: UploadOptions, git: Repository, job: CiJob | None) -> str | None:
    branch = local_branch(commit, pull, upload, git)
    if branch and not pull and may_be_a_forks(branch, commit, upload, git, job):
        _note_once(
            f"Nothing shows that {short_sha(commit.sha)} is on the project's {branch}, and not on a fork's. "
            f"Give --pull N for a pull request, or --branch {branch} if it is the project's."
        )
        return None
    return branch


def find_testbed(stated: Testbed | None, upload: UploadOptions) -> Testbed:
    named = stated.name if stated and stated.name != DEFAULT_TESTBED else None
    name = upload.testbed or named or upload.settings.testbed or DEFAULT_TESTBED
    return validated(Testbed, {"name": name, "facts": stated.facts if stated else {}}).with_facts(upload.facts)
