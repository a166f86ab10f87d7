"""Judging the runs that measured trunk's commits in turn, once for each state of their evidence."""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence

from paceline.policy import Policy
from paceline.verdicts.paired import judge_paired
from paceline.verdicts.pairs import pairs_of
from paceline.verdicts.statements import Statements
from paceline_app.store import catalog, commits, forges, joins, ratios, results, slot_sets, trunk
from paceline_app.store.commits import StoredCommit
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.ratios import PairedCommit, Ratio
from paceline_app.store.streams import Stream

_LONGEST_LINE = 20_000


class TrunkRatios:
    """A stream's ratios as its runs give them now: the stored ones, with those that are out of date judged afresh."""

    def __init__(self, connection: Connection, project: Project, stream: Stream) -> None:
        self._connection, self._stream = connection, stream
        paired = _without_replaced(connection, project, ratios.paired_on_trunk(connection, project, stream.id))
        self.previous = {each.commit.sha: each.previous for each in paired}
        self.slots = slot_sets.union(run.slots for each in paired for run in each.runs)
        policy, joined = project.settings.policy, joins.of_streams(connection, [stream.id])[stream.id]
        settings = repr((policy.floor, policy.floors, policy.ignore, sorted(joined.items())))
        self._bases = {each.commit.sha: _basis(each, settings) for each in paired}
        stored = ratios.bases(connection, stream.id)
        self.outdated = {sha for sha, _ in stored.items() ^ self._bases.items()}
        self._fresh = {
            (ratio.slot, ratio.sha): ratio
            for each in paired
            if each.commit.sha in self.outdated
            for ratio in _judged(connection, policy, stream, each)
        }

    def proven(self) -> list[Ratio]:
        stored = [ratio for ratio in ratios.proven(self._connection, self._stream.id) if ratio.sha not in self.outdated]
        return stored + [ratio for ratio in self._fresh.values() if ratio.proof]

    def between(self, slot: int, previous: str, last: str) -> list[Ratio] | None:
        """A series' ratios at the commits after `previous` up to `last`; None unless they leave no gap."""
        line = set()
        while last != previous:
            if last not in self.previous:
                return None
            line.add(last)
            last = self.previous[last]
        found = ratios.at_commits(self._connection, self._stream.id, slot, line - self.outdated)
        found += [self._fresh[slot, sha] for sha in line if (slot, sha) in self._fresh]
        return found if len(found) == len(line) else None

    def store(self, connection: Connection) -> None:
        if self.outdated:
            ratios.replace(connection, self._stream.id, self.outdated, self._bases, list(self._fresh.values()))


def shown(
    connection: Connection, project: Project, stream: Stream, slots: Collection[int], last: int | None = None
) -> list[tuple[StoredCommit, Ratio]]:
    """The stored ratios in these slots, oldest commit first: all, or those of the `last` few commits that have any."""
    found = ratios.in_slots(connection, stream.id, slots)
    graph = commits.find_all(connection, project.id, {ratio.sha for ratio in found})
    placed = sorted(((graph[ratio.sha], ratio) for ratio in found), key=lambda pair: (pair[0].position, pair[0].sha))
    kept = set(list(dict.fromkeys(ratio.sha for _, ratio in placed))[-(last or 0) :])
    return [(commit, ratio) for commit, ratio in placed if ratio.sha in kept]


def _without_replaced(connection: Connection, project: Project, paired: Sequence[PairedCommit]) -> list[PairedCommit]:
    """Leave out the commits that trunk went past, as when one is amended after `ab` found it slow.

    A paired run does not say where trunk stands, so the store never marks such a commit as dropped.
    """
    if not paired:
        return []
    link = forges.find(connection, project.id)
    tips = [commit.sha for commit in trunk.newest_commits(connection, project, 1)]
    tips += [link.trunk_tip] if link and link.trunk_tip else []
    heirs: dict[str | None, str] = {}  # Of a commit's children, the one through which trunk goes on.
    for tip in (paired[-1].commit.sha, *tips):  # The later ones know better.
        line = commits.first_parents(connection, project.id, tip, _LONGEST_LINE, until=paired[0].commit.parent)
        heirs |= {commit.parent: commit.sha for commit in line}
    replaced: set[str] = set()
    for commit, *_ in paired:
        is_aside = heirs.get(commit.parent, commit.sha) != commit.sha or commit.parent in replaced
        if is_aside and not (commit.first_measured or commit.tip_at):
            replaced.add(commit.sha)
    return [each for each in paired if each.commit.sha not in replaced]


def _basis(paired: PairedCommit, settings: str) -> int:
    described = repr(([(run.id, run.result_count) for run in paired.runs], settings))
    return int.from_bytes(hashlib.sha256(described.encode()).digest()[:7])


def _judged(connection: Connection, policy: Policy, stream: Stream, paired: PairedCommit) -> Iterator[Ratio]:
    """A commit's ratios. Its series share the false-positive rate, and the pairs of its repeats are pooled."""
    known = catalog.of_runs(connection, stream, paired.runs)
    by_column = {
        column: own
        for column, found in results.load(connection, known, paired.runs).items()
        if (own := [result for result in found if result.baseline])
        and not policy.ignores(stream.testbed, stream.suite, known.series[column].identity)
    }
    newest = {
        column: run.id for run in paired.runs for column in known.columns_of(slot_sets.unpack(run.slots)).tolist()
    }
    for column, own in by_column.items():
        series = known.series[column]
        floor = Statements.of_pairs(own).floor(policy, stream.testbed, stream.suite, series.identity)
        row = judge_paired(series, own, floor, len(by_column))
        if row.base is None or row.head is None:
            continue
        low, high = row.interval if row.interval and all(map(math.isfinite, row.interval)) else (None, None)
        is_step = row.verdict in ("regression", "improvement") and row.base != row.head
        yield Ratio(
            slot=known.slots[column],
            sha=paired.commit.sha,
            run_id=newest[column],
            base=row.base,
            head=row.head,
            low=low,
            high=high,
            pairs=len(pairs_of(own)),
            has_failures=any(result.error for result in own),
            proof=row.reason if is_step else None,
        )
