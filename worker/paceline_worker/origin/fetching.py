"""Fetching what a CI job's clone lacks. By default it has one commit, and no branches."""

import base64
import os

from paceline.errors import PacelineError
from paceline.jobs import is_git_sha
from paceline.secrets import redact
from paceline_worker import git
from paceline_worker.display.terminal import note
from paceline_worker.git import ANCESTORS, Repository
from paceline_worker.origin.branches import own_remotes
from paceline_worker.origin.ci import CiPull, current_job

_FURTHER = ("--deepen=50", "--deepen=1000", "--unshallow")


def fetch_history() -> None:
    """As many of HEAD's ancestors as a run names, by which the service finds the nearest that it has measured."""
    clone = Repository()
    if _is_shallow(clone) and (head := clone.resolve("HEAD")) and len(clone.ancestors(head)) < ANCESTORS:
        _fetch(clone, [f"--deepen={ANCESTORS}"], head)


def fetch_revision(revision: str) -> str | None:
    """The SHA of a commit, branch or tag. In a clone with no branches, `main` and `origin/main` are the remote's."""
    clone, name = Repository(), revision.removeprefix("origin/")
    if found := clone.resolve(revision) or next(iter(clone.tips(name)), None):
        return found
    if revision.startswith("HEAD"):  # An ancestor that a shallow clone lacks.
        fetch_history()
        return clone.resolve(revision)
    depth = ["--depth=1"] if _is_shallow(clone) else []
    if is_git_sha(name):
        return clone.resolve(name) if _fetch(clone, depth, name) else None
    # A pattern may match nothing, so one fetch serves a branch and a tag.
    _fetch(clone, depth, f"+refs/heads/{name}*:refs/remotes/origin/{name}*", f"refs/tags/{name}*:refs/tags/{name}*")
    return clone.resolve(f"refs/remotes/origin/{name}") or clone.resolve(revision)


def fetch_merge_base(tip: str) -> None:
    """Deepen a shallow clone until git finds where HEAD left the line of this commit."""
    clone = Repository()
    head = clone.resolve("HEAD") or ""
    for further in _FURTHER:
        if clone.merge_base(head, [tip]) or not _is_shallow(clone) or not _fetch(clone, [further], head, tip):
            return


def fetch_target(pull: CiPull) -> None:
    """What it takes to find the pull request's base, where neither CI nor a merge commit names that."""
    head = Repository().resolve("HEAD")
    is_named = head == pull.merge or (pull.merge_base and head == pull.head)
    if not is_named and (target := pull.target_tip or pull.target) and (tip := fetch_revision(target)):
        fetch_merge_base(tip)


def _is_shallow(clone: Repository) -> bool:
    return clone.ask("rev-parse", "--is-shallow-repository") == "true"


def _fetch(clone: Repository, options: list[str], *wanted: str) -> bool:
    job = current_job()
    remote = next(iter(own_remotes(job, clone) if job else ()), "origin")
    if not clone.ask("remote", "get-url", "--", remote):
        return False
    command = ["fetch", *git.QUIET_FETCH, *options, "--", remote, *wanted]
    for credentials in ({}, *_job_credentials()):
        try:
            git.run(clone.folder, *command, variables={"GIT_TERMINAL_PROMPT": "0", **credentials})
        except PacelineError as error:
            problem = redact(str(error))
        else:
            return True
    note(f"Not all that this clone lacks could be fetched: {problem}")
    return False


def _job_credentials() -> list[dict[str, str]]:
    """Variables that give git the job's token, for its own forge alone. A checkout need not have kept it."""
    server, token = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_TOKEN")
    if not (server and token):
        return []
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return [
        {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": f"http.{server.rstrip('/')}/.extraheader",
            f"GIT_CONFIG_VALUE_{count}": f"Authorization: Basic {login}",
        }
    ]
