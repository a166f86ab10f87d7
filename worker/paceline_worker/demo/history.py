"""Commits the demo's story to a scratch git repository."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from paceline.errors import PacelineError
from paceline.wire import Commit
from paceline_worker import git
from paceline_worker.demo import project, story
from paceline_worker.git import Repository

TRUNK_BRANCH = "main"
_AUTHOR = {"NAME": "Paceline demo", "EMAIL": "demo@paceline.invalid"}


@dataclass(frozen=True)
class Revision:
    commit: Commit
    checkout: Path


def create_history(repository: Path) -> list[Revision]:
    """Gives trunk's commits, oldest first and a day apart. Each pull request is a branch from its tip."""
    author = _Author(repository, first_day=datetime.now(UTC) - timedelta(days=len(story.TRUNK) + 1))
    author.start()
    revisions = [author.check_out()]
    for edit in story.TRUNK:
        author.apply(edit)
        revisions.append(author.check_out())
    for request in story.PULL_REQUESTS:
        author.git("checkout", "-b", request.branch, TRUNK_BRANCH)
        author.apply(request.edit)
    author.git("checkout", TRUNK_BRANCH)
    return revisions


class _Author:
    def __init__(self, folder: Path, first_day: datetime) -> None:
        self._folder, self._day = folder, first_day

    def start(self) -> None:
        for name, text in project.FILES.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_text(text)
        self.git("init")
        self.git("symbolic-ref", "HEAD", f"refs/heads/{TRUNK_BRANCH}")
        self.git("add", "--force", ".")
        self.git("commit", "--message", story.FIRST_TITLE)

    def apply(self, edit: story.Edit) -> None:
        file = self._folder / edit.file
        file.write_text(file.read_text().replace(edit.old, edit.new))
        self.git("commit", "--all", "--message", edit.title)

    def git(self, *arguments: str) -> None:
        """Needs no identity, and is out of reach of the user's hooks and signing keys."""
        signature = _AUTHOR | {"DATE": self._day.isoformat(timespec="seconds")}
        variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in signature.items()}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        git.run(self._folder, *arguments, variables=variables)

    def check_out(self) -> Revision:
        """Ends the day."""
        self._day += timedelta(days=1)
        commit = Repository(self._folder).commit("HEAD")
        if not commit:
            raise PacelineError(f"git cannot read the demo's repository, {self._folder}")
        checkout = self._folder.with_name("checkouts") / commit.sha
        self.git("worktree", "add", "--detach", str(checkout))
        return Revision(commit, checkout.resolve())
