"""A project's commits in memory, for the pure functions that order them and tell which have left trunk."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from paceline_app.errors import InvalidError
from paceline_app.store.commits import StoredCommit

CLOCK_SKEW = timedelta(minutes=10)
_EARLIEST = datetime(2001, 2, 1, tzinfo=UTC)  # A clock that was never set starts in 1970, 1980, 2000 or 2001.


class Sighting(NamedTuple):
    """What a commit's runs tell of it. Those of pull requests have no say."""

    first_run: int  # The id of the first to arrive.
    received: datetime
    on_trunk: bool  # Whether a run of it feeds trunk's history.
    # When the first such run began and arrived. Imports are left out: they may name any branch's commits as trunk's.
    started_on_trunk: datetime | None
    received_on_trunk: datetime | None


class Ancestry:
    """A forest by first parents. Where nothing tells a commit's parent, as in a shallow clone, a tree begins."""

    def __init__(self, commits: Mapping[str, StoredCommit], sightings: Mapping[str, Sighting], now: datetime) -> None:
        self.commits = commits
        self.sightings = sightings
        self.root: dict[str, str] = {}  # Parents come before their children.
        self.depth: dict[str, int] = {}
        for sha in commits:
            self._trace(sha)
        self.trees: dict[str, list[str]] = defaultdict(list)
        for sha, root in self.root.items():
            self.trees[root].append(sha)
        claimed = {sha: commit.time for sha, commit in commits.items() if commit.time}
        plausible = {
            sha: time
            for sha, time in claimed.items()
            if _EARLIEST <= time <= (sightings[sha].received if sha in sightings else now) + CLOCK_SKEW
        }
        self.dates = plausible or claimed  # If none is plausible, they may at least agree with each other.

    def _trace(self, start: str) -> None:
        path: dict[str, None] = {}
        for commit in self.first_parents(start):
            if commit.sha in self.root:
                root, depth = self.root[commit.sha], self.depth[commit.sha] + 1
                break
            if commit.sha in path:
                message = f"with earlier uploads, this makes {commit.sha} its own ancestor"
                raise InvalidError.at("commit.parents", message)
            path[commit.sha] = None
            root, depth = commit.sha, 0
        for step, sha in enumerate(reversed(path)):
            self.root[sha], self.depth[sha] = root, depth + step

    def on_trunk(self, sha: str) -> bool:
        return sha in self.sightings and self.sightings[sha].on_trunk

    def first_parents(self, sha: str | None) -> Iterator[StoredCommit]:
        """A commit, and the way back from it to its tree's root."""
        while sha and (commit := self.commits.get(sha)):
            yield commit
            sha = commit.parent

    def parents(self, sha: str) -> list[str]:
        return [parent for parent in self.commits[sha].parents if parent in self.commits]

    def ancestors(self, shas: Iterable[str]) -> set[str]:
        """What lies behind any of these commits, through merges too."""
        found: set[str] = set()
        waiting = list(shas)
        while waiting:
            new = [parent for parent in self.parents(waiting.pop()) if parent not in found]
            found.update(new)
            waiting += new
        return found

    def sides(self, one: str, other: str) -> tuple[list[str], list[str]]:
        """The ways back from two commits of one tree, newest first, without the commit at which they meet."""
        ways: tuple[list[str], list[str]] = [], []
        ends = [one, other]
        while ends[0] != ends[1]:
            deeper = int(self.depth[ends[1]] > self.depth[ends[0]])
            ways[deeper].append(ends[deeper])
            ends[deeper] = self.commits[ends[deeper]].parent or ""
        return ways
