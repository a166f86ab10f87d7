"""Where each of a report's two revisions lies: on trunk, or on a branch that left it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from paceline.release_report import Revision
from paceline.text import short_sha
from paceline.wire import same_commit
from paceline_app.errors import NoRunsError
from paceline_app.store import commits, revisions, streams, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.revisions import Named
from paceline_app.store.trunk import MeasuredCommit

_LONGEST_GAP = 5000  # Between two measured commits of trunk.


@dataclass(frozen=True)
class End:
    name: str
    named: Named
    fork: float | None  # The position of its last commit on trunk, with a half if only its gap is known. None if lost.
    own: dict[int, list[MeasuredCommit]]  # By stream, the measured commits of its own branch, oldest first.
    measured: str | None  # Its commit, or the nearest ancestor with a run.
    skipped: int = 0  # The commits that are known to lie after `measured`, up to its own.
    is_placed_by_date: bool = False
    is_of_clone: bool = False  # Its name is a clone's, and may mean nothing here.

    @property
    def commit(self) -> str:
        return self.named.lineage[0]

    @property
    def revision(self) -> Revision:
        return Revision(name=self.name, commit=self.commit, measured=self.measured)

    @property
    def address(self) -> str:
        """What gives it on the compare page."""
        return self.measured or self.commit if self.is_of_clone else self.name

    @property
    def label(self) -> str:
        return self.revision.label

    def unmeasured(self, field: str) -> NoRunsError:
        lack = f"neither {self.label} nor any known ancestor of it was measured on trunk or a branch"
        return NoRunsError.at(field, f"{lack}; name a later revision, or measure this one")

    def notes(self) -> Iterator[str]:
        if other := self.named.passed_over:
            taken = f"{self.name} is taken as the branch, at its newest measured commit."
            yield f"{taken} A tag, or the clone, has that name for {short_sha(other)}: give that commit to compare it."
        if not self.measured:
            yield f"Nothing was measured at or before {self.label}."
        elif not same_commit(self.measured, self.commit):
            ancestor = short_sha(self.measured)
            gap = f" It is at least {self.skipped:,} commits earlier." if self.skipped > 1 else ""
            yield f"{self.label} was not measured, so its nearest measured ancestor, {ancestor}, stands in.{gap}"
        if self.is_placed_by_date:
            yield f"No upload tells how {self.label} descends from trunk, so it is placed by its date."


def place(connection: Connection, project: Project, name: str, named: Named) -> End:
    lineage = _as_stored(connection, project, named.lineage)
    named = named._replace(lineage=lineage)
    approach, junction = trunk.route(connection, project, lineage)
    if junction is None:  # Older than every run, or unrelated to them.
        known = commits.find(connection, project.id, lineage[0])
        return End(name, named, known.position if known else None, {}, None)
    fork: float = junction.position
    line = [commit.sha for commit in approach]
    is_by_date = junction.sha in line
    if is_by_date:
        fork -= 0.5
    elif approach:
        approach, fork = _leaving_trunk(connection, project, approach, junction)
    own = trunk.measured_on(connection, project, approach)
    on_trunk = trunk.newest_commits(connection, project, 1, before=int(fork) + 1)
    nearest = max((each[-1].commit for each in own.values()), key=lambda commit: commit.position, default=None)
    nearest = nearest or (next(iter(on_trunk), None) if is_by_date else junction)
    measured = nearest.sha if nearest else None
    skipped = line.index(measured) if measured in line else len(line)
    return End(name, named, fork, own, measured, skipped, is_by_date and bool(on_trunk))


def _as_stored(connection: Connection, project: Project, lineage: Sequence[str]) -> Sequence[str]:
    """Uploads may have abbreviated the commits that a clone or a forge gives in full."""
    if commits.find(connection, project.id, lineage[0]):
        return lineage
    spellings = {short: sha for sha in lineage for short in revisions.abbreviations(sha)}
    stored = {spellings[short]: short for short in commits.find_all(connection, project.id, spellings)}
    return [stored.get(sha, sha) for sha in lineage]


def _leaving_trunk(
    connection: Connection, project: Project, approach: list[StoredCommit], junction: StoredCommit
) -> tuple[list[StoredCommit], float]:
    """The part of the approach that is not on trunk, and the fork. Trunk's next measured commit tells which it is."""
    following = [
        each.commit
        for stream in streams.listed(connection, project.id)
        for each in trunk.measured(connection, project, stream.id, trunk.after(junction), first=1)
    ]
    if not following:
        return approach, junction.position
    next_one = min(following, key=lambda commit: commit.position)
    gap = commits.first_parents(connection, project.id, next_one.sha, _LONGEST_GAP, until=junction.sha)
    if gap[-1].parent != junction.sha:
        return approach, junction.position + 0.5
    on_trunk = {commit.sha for commit in gap}
    own = [commit for commit in approach if commit.sha not in on_trunk]
    return own, (approach[len(own)] if len(own) < len(approach) else junction).position
