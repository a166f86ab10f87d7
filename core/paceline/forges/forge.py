"""What Paceline needs of a forge, in words that fit them all."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from paceline.comparison import Status

CHECK_PREFIX = "paceline/"


class Pipeline(NamedTuple):
    """GitLab's, of which a status is a job. That of a fork's merge request may be the fork's own."""

    project: int
    id: int
    sha: str  # The head, or the result of merging it.


class ForgePull(NamedTuple):
    number: int
    title: str
    state: Literal["open", "merged", "closed"]
    closed: datetime | None
    head: str
    branch: str
    ci_commit: str  # Where the forge files the CI jobs of this head.
    pipeline: Pipeline | None = None  # The one that decides whether this head may be merged.
    from_fork: bool = False
    target: str | None = None  # The branch that it aims at.


class Comment(NamedTuple):
    id: int
    author: str
    body: str


class ForgeCommit(NamedTuple):
    sha: str
    parents: list[str]
    time: datetime
    message: str


class OpenJob(NamedTuple):
    """A CI job that has not passed."""

    name: str
    state: Literal["failed", "pending"]
    url: str | None


class Annotation(NamedTuple):
    """Plain text beside a line of the repository."""

    path: str
    line: int
    title: str
    message: str
    is_changed: bool  # Whether the diff touches its function.


class Check(NamedTuple):
    name: str
    status: Status
    title: str
    url: str | None
    annotations: Sequence[Annotation] = ()  # The most urgent first. Only a GitHub App's check can show them.


class Forge(Protocol):
    """One repository. Every method may raise `ForgeError`."""

    def login(self) -> str:
        """Whose comments ours are."""

    def pull(self, number: int) -> ForgePull: ...

    def comments(self, number: int) -> Iterator[Comment]:
        """Oldest first."""

    def add_comment(self, number: int, body: str) -> Comment: ...

    def edit_comment(self, number: int, comment_id: int, body: str) -> None: ...

    def delete_comment(self, number: int, comment_id: int) -> None: ...

    def report(self, sha: str, check: Check, pull: ForgePull) -> None: ...

    def may_write(self, login: str, user_id: int) -> bool: ...

    def merge_base(self, one: str, other: str) -> str: ...

    def commits(self, revision: str) -> Iterator[ForgeCommit]:
        """A revision and its ancestors, newest first, those of merged branches too."""

    def landed_from(self, sha: str) -> int | None:
        """The merged pull request that brought a commit."""

    def open_jobs(self, sha: str) -> list[OpenJob]: ...


def first_parents(forge: Forge, revision: str, most: int, until: str | None = None) -> list[ForgeCommit]:
    """Up to `most` commits from `revision` along first parents, newest first, ending before `until`."""
    line: list[ForgeCommit] = []
    seen: dict[str, ForgeCommit] = {}
    wanted = None
    for commit in forge.commits(revision):
        seen[commit.sha] = commit
        wanted = wanted or commit.sha
        while wanted in seen and wanted != until and len(line) < most:
            line.append(seen[wanted])
            wanted = next(iter(line[-1].parents), "")
        if wanted in ("", until) or len(line) == most or len(seen) >= most * 10:
            break
    return line
