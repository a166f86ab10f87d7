"""The worker's repository: getting a job's commits into it, and checking that they may run."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from paceline.errors import PacelineError
from paceline.jobs import Task
from paceline.secrets import SHORTEST_SECRET
from paceline_worker import git
from paceline_worker.git import Repository

RunGit = Callable[[Sequence[str]], int]  # Runs a command that may take long, and gives its exit status.

_REMOTE = re.compile(r"\w[\w+.-]*://|[\w.@-]+:")
_SHORTEST_TOKEN = 16  # A token may stand where the user does; `git@` is none.
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


class ForbiddenCommitError(PacelineError):
    """Nobody has vouched for a commit of the job."""


@dataclass(frozen=True)
class WorkerRepository:
    folder: Path  # A working tree's top, or a bare repository.
    remote: str | None = field(repr=False)  # Where missing commits are fetched from. It may hold a password.
    name: str
    is_mirror: bool = False

    @classmethod
    def at(cls, location: str, mirrors: Path) -> Self:
        """A folder is used where it is. An address gets a bare copy under `mirrors`, which never records it."""
        path = Path(location).expanduser()
        if path.is_dir():
            folder = Repository(path).top() or path.resolve()
            git.run(folder, "rev-parse", "--git-dir")  # Says so if this is no repository.
            return cls(folder, "origin" if Repository(folder).ask("remote", "get-url", "origin") else None, folder.name)
        if not _REMOTE.match(location):
            raise PacelineError(f"--repo: {location} is neither a folder nor a repository's address")
        public = _USER_AND_PASSWORD.sub("", location)
        folder = mirrors / hashlib.sha256(public.encode()).hexdigest()[:24]
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "HEAD").exists() and not Repository(folder).ask("init", "--bare", "."):
            raise PacelineError(f"git cannot make a repository in {folder}")
        return cls(folder, location, re.split("[/:]", public.rstrip("/"))[-1].removesuffix(".git"), is_mirror=True)

    @property
    def secrets(self) -> list[str]:
        found = []
        for login in _USER_AND_PASSWORD.findall(self.remote or ""):
            user, _, password = login.removesuffix("@").partition(":")
            if password:
                found.append(password if len(password) >= SHORTEST_SECRET else login)
            if len(user) >= _SHORTEST_TOKEN:
                found.append(user)
        return found

    @property
    def _git(self) -> Repository:
        return Repository(self.folder)

    def last_commit_with(self, path: Path) -> str | None:
        """The newest commit of any branch that changed this file or folder, or its parent if it was removed there."""
        last = self._git.ask("rev-list", "--branches", "--remotes", "-1", "--", str(path))
        revisions = [last, f"{last}^"] if last else []
        return next((one for one in revisions if self._git.ask("ls-tree", one, "--", str(path))), None)

    def fetch_branches(self, run: RunGit) -> bool:
        """Fetch every branch. A mirror gets the tags too, from which builds take their version."""
        tags = ["+refs/tags/*:refs/tags/*"] if self.is_mirror else []
        return self._fetch(run, "+refs/heads/*:refs/remotes/origin/*", *tags)

    def commits_of(self, task: Task, run: RunGit) -> tuple[str | None, str]:
        """The job's base and head in full, once they are here and may run."""
        named = [sha for sha in (task.base, task.head) if sha]
        if task.kind == "pull" or not all(self._full(sha) and self._is_safe(sha, task) for sha in named):
            self.fetch_branches(run)
        for sha in named:
            self._obtain(sha, task, run)
        base, head = task.base and self._full(task.base), self._full(task.head) or task.head
        if task.kind == "pull" and not (base := self._git.merge_base(head, self._git.tips(task.branch))):
            raise PacelineError(f"git finds no merge base of {head[:12]} and {task.branch}")
        for sha in named:
            if not (self._is_safe(sha, task) or (sha == task.head and self._is_clean_merge(head, task))):
                raise ForbiddenCommitError(f"{sha[:12]} is not approved, nor a commit of {task.branch} here")
        return base, head

    def _obtain(self, sha: str, task: Task, run: RunGit) -> None:
        folders = [] if task.pull_number is None else [f"{on}/{task.pull_number}" for on in ("pull", "merge-requests")]
        # Not every server lets a commit be asked for by itself.
        for wanted in ([sha], [f"+refs/{folder}/*:refs/paceline/{folder}/*" for folder in folders]):
            if wanted and not self._full(sha):
                self._fetch(run, *wanted)
        if not self._full(sha):
            raise PacelineError(f"the worker's repository has no commit {sha[:12]}, and could not fetch it")

    def _full(self, sha: str) -> str | None:
        found = self._git.resolve(sha)
        return found if found and found.startswith(sha) else None  # A branch can be named like a SHA.

    def _is_safe(self, sha: str, task: Task) -> bool:
        return sha in task.vouched or self._git.lies_on(self._full(sha) or "", task.branch)

    def _is_clean_merge(self, sha: str, task: Task) -> bool:
        """CI measures a merge of the approved head. A merge can hold anything, so git must get the same files."""
        commit = self._git.commit(sha)
        if not (task.vouched and commit and len(commit.parents) == 2):
            return False
        if not all(self._is_safe(parent, task) for parent in commit.parents):
            return False
        tree = self._git.ask("merge-tree", "--write-tree", *commit.parents)
        return tree is not None and tree == self._git.ask("rev-parse", f"{sha}^{{tree}}")

    def _fetch(self, run: RunGit, *refspecs: str) -> bool:
        if self.remote is None:
            return False
        return not run(git.command_line(self.folder, "fetch", *git.QUIET_FETCH, "--", self.remote, *refspecs))
