"""The comment that CI jobs write by themselves, from the shares of all that have reported."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from paceline.comparison import Comparison, Row, Status, urgency
from paceline.forges.links import ForgeLinks
from paceline.policy import Policy
from paceline.verdicts.judgement import reach_notes
from paceline_report.comment import render_comment
from paceline_report.comment.context import CommentContext, Gains, HeadSummary
from paceline_worker.ci.shares import Line, Share, hidden_line

_WORST_FIRST: tuple[Status, ...] = ("failure", "regression", "pending", "inconclusive", "clean")


def joint_comment(project: str, shares: Sequence[Share], policy: Policy, forge: ForgeLinks, url: str | None) -> str:
    context = _JobsContext(shares, forge, url)
    return render_comment(project, _joined(shares, context.rows, policy), context, ending=hidden_line(shares))


@dataclass(frozen=True)
class _JobsContext(CommentContext):
    whole = "CI's log"

    shares: Sequence[Share]
    pages: ForgeLinks
    url: str | None

    @cached_property
    def _lines(self) -> dict[int, tuple[Share, Line]]:
        """By the `id` of the row. Where shards have one benchmark, its most urgent row stands."""
        found: dict[object, tuple[Share, Line]] = {}
        for share, line in sorted(self._each_line(), key=lambda pair: urgency(pair[1].row)):
            found.setdefault((line.row.testbed, line.row.suite, line.row.identity), (share, line))
        return {id(line.row): (share, line) for share, line in found.values()}

    def _each_line(self) -> Iterator[tuple[Share, Line]]:
        for position, share in enumerate(self.shares):
            for index, line in enumerate(share.lines):
                for copy in range(line.count):
                    row = line.row if line.row.name else replace(line.row, params={"": f"{position} {index} {copy}"})
                    yield share, line.model_copy(update={"row": row})

    @property
    def rows(self) -> list[Row]:
        return [line.row for _, line in self._lines.values()]

    @property
    def forge(self) -> ForgeLinks:
        return self.pages

    @property
    def links(self) -> dict[str, str]:
        return {"CI's log": self.url} if self.url else {}

    def measured_commit(self, row: Row) -> str:
        return self._lines[id(row)][0].commit

    def head_summaries(self, rows: Sequence[Row]) -> list[HeadSummary]:
        return [self._lines[id(row)][1].summary for row in rows]

    def grown_functions(self, row: Row) -> Gains:
        return self._lines[id(row)][1].gains


def _joined(shares: Sequence[Share], rows: list[Row], policy: Policy) -> Comparison:
    """Each job's verdict stands as it gated, since each had only its part of the false alarms."""
    reported = [(share.testbed, suite) for share in shares for suite in share.suites]
    awaiting = [*_awaited_shards(shares), *map(str, policy.unmet_by(reported))]
    statuses = {share.status for share in shares} | ({"pending"} if awaiting else set())
    benchmarks = [row for row in rows if row.name or row.metric == "time"]
    return Comparison(
        base=shares[0].base,
        head=shares[0].head,
        status=next(status for status in _WORST_FIRST if status in statuses),
        counts=Counter(row.verdict for row in rows),
        rows=rows,
        awaiting=awaiting,
        notes=[*dict.fromkeys(note for share in shares for note in share.notes), *reach_notes(benchmarks)],
        doubts=list(
            dict.fromkeys(_placed(doubt, one) if len(shares) > 1 else doubt for one in shares for doubt in one.doubts)
        ),
    )


def _awaited_shards(shares: Sequence[Share]) -> Iterator[str]:
    by_job = defaultdict(list)
    for share in shares:
        by_job[share.key[:2]].append(share)
    for own in by_job.values():
        if (shard := own[0].shard) and len(own) < shard.count:
            yield f"{shard.count - len(own)} of {shard.count} shards of {own[0].place}"


def _placed(sentence: str, share: Share) -> str:
    return f"{'In a shard of' if share.shard else 'On'} {share.place}: {sentence}"
