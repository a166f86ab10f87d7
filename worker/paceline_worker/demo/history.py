"""Commits the demo's story to a scratch git repository, and checks every commit out."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Commit, Pull
from paceline_worker import git
from paceline_worker.demo import story
from paceline_worker.git import Repository

TRUNK_BRANCH = "main"
_AUTHOR = {"NAME": "Paceline demo", "EMAIL": "demo@paceline.invalid"}


@dataclass(frozen=True)
class Revision:
    commit: Commit
    branch: str
    pull: Pull | None
    checkout: Path


def create_history(folder: Path) -> list[Revision]:
    """Trunk's commits, oldest first and a day apart, then the pull requests, which start from its tip."""
    author = _Author(folder / "pixels", first_day=datetime.now(UTC) - timedelta(days=len(story.TRUNK) + 1))
    revisions = [author.start(), *(author.apply(edit) for edit in story.TRUNK)]
    base = revisions[-1].commit.sha
    for request in story.PULL_REQUESTS:
        author.git("checkout", "-b", request.branch, base)
        pull = Pull(number=request.number, base=base, target=TRUNK_BRANCH, title=request.edit.title)
        revisions.append(author.apply(request.edit, request.branch, pull))
    author.git("checkout", TRUNK_BRANCH)
    return revisions


class _Author:
    def __init__(self, folder: Path, first_day: datetime) -> None:
        self._folder, self._day = folder, first_day

    def start(self) -> Revision:
        for name, text in ((story.LIBRARY_PATH, story.LIBRARY), (story.SUITE_PATH, story.SUITE)):
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text)
        self.git("init")
        self.git("symbolic-ref", "HEAD", f"refs/heads/{TRUNK_BRANCH}")
        self.git("add", "--force", ".")
        return self._commit(story.FIRST_TITLE, TRUNK_BRANCH, None)

    def apply(self, edit: story.Edit, branch: str = TRUNK_BRANCH, pull: Pull | None = None) -> Revision:
        library = self._folder / story.LIBRARY_PATH
        library.write_text(library.read_text().replace(edit.old, edit.new))
        return self._commit(edit.title, branch, pull)

    def git(self, *arguments: str) -> None:
        """Needs no identity, and is out of reach of the user's hooks and signing keys."""
        signature = _AUTHOR | {"DATE": self._day.isoformat(timespec="seconds")}
        variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in signature.items()}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git.run(self._folder, *arguments, variables=variables)

    def _commit(self, title: str, branch: str, pull: Pull | None) -> Revision:
        self.git("commit", "--all", "--message", title)
        if not pull:
            self._day += timedelta(days=1)
        commit = Repository(self._folder).commit("HEAD")
        if not commit:
            raise PacelineError(f"git cannot read the demo's repository, {self._folder}")
        checkout = self._folder.with_name("checkouts") / commit.sha
        self.git("worktree", "add", "--detach", str(checkout))
        return Revision(commit, branch, pull, checkout.resolve())
