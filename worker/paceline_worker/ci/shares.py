"""Each CI job's share of a comment that no service writes.

The jobs of a matrix have nothing in common but the comment. So each leaves its rows in a hidden line of it, and writes
the comment from the rows of all.
"""

import base64
import contextlib
import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel
from pydantic_core import to_json

from paceline import profiles
from paceline.comparison import Comparison, Row, Status, urgency
from paceline.verdicts.judgement import reach_notes
from paceline.wire import ResultFile, Shard
from paceline_report.comment.context import Gains, HeadSummary

_MOST_BYTES = 20_000  # Of the hidden line: a third of the comment.
_MOST_UNPACKED = 2**24
_HIDDEN = re.compile(r"^<!-- paceline jobs: ([\w+/= ]+) -->\s*\Z", re.MULTILINE)
_COUNTED_FIELDS = (
    "testbed",
    "suite",
    "metric",
    "verdict",
    "paired",
    "touched",
    "excused",
    "unresolved",
    "doubt",
    "required",
)


class Line(BaseModel):
    row: Row
    summary: HeadSummary = HeadSummary()
    gains: Gains = []
    count: int = 1  # Rows that there was no room for have no name, and those that are alike share a line.


class Share(BaseModel):
    testbed: str
    suites: list[str]
    shard: Shard | None
    job: str  # Tells apart the jobs of one testbed, but not a job's shards or attempts.
    started: datetime
    base: str
    head: str
    commit: str  # The one that was measured, which may be a merge.
    status: Status
    notes: list[str]
    doubts: list[str]
    lines: list[Line]  # The most urgent first.

    @classmethod
    def of(
        cls, comparison: Comparison, files: Sequence[ResultFile], testbed: str, job: str, shard: Shard | None
    ) -> Self:
        results = {(file.suite, result.identity): result for file in files for result in file.results}
        lines = []
        for row in sorted(comparison.rows, key=urgency):
            result = results[row.suite, row.identity]
            gains = profiles.grown_functions(result.baseline, result) if result.baseline else []
            lines.append(Line(row=row, summary=HeadSummary.of([result]), gains=gains))
        reach = reach_notes(comparison.rows)
        return cls(
            testbed=testbed,
            suites=sorted(file.suite for file in files),
            shard=shard,
            job=job,
            started=next((file.started for file in files if file.started), datetime.now(UTC)),
            base=comparison.base,
            head=comparison.head,
            commit=next((file.commit.sha for file in files if file.commit), comparison.head),
            status=comparison.status,
            notes=[note for note in comparison.notes if note not in reach],
            doubts=comparison.doubts,
            lines=lines,
        )

    @property
    def key(self) -> tuple[str, str, int]:
        """A job that is run again has the same."""
        return self.testbed, self.job, self.shard.index if self.shard else 0

    @property
    def place(self) -> str:
        return f"{self.testbed}/{'+'.join(self.suites)}".removesuffix("/")


def job_digest(*asked: object) -> str:
    """A share's `job`, from whatever chose its benchmarks."""
    return hashlib.sha256(repr(asked).encode()).hexdigest()[:8]


def newest(shares: Iterable[Share], head: str) -> list[Share]:
    """The last attempt of each job that measured this push."""
    by_key = {one.key: one for one in sorted(shares, key=lambda one: one.started) if one.head == head}
    return [by_key[key] for key in sorted(by_key)]


def hidden_line(shares: Sequence[Share]) -> str:
    """Room is kept for the shards that are yet to come."""
    jobs = sum({one.key[:2]: one.shard.count if one.shard else 1 for one in shares}.values())
    room = _MOST_BYTES // max(jobs, len(shares))
    return f"<!-- paceline jobs: {' '.join(_packed_within(one, room) for one in shares)} -->"


def shares_in(comment: str) -> list[Share]:
    """One that cannot be read, as after an edit by hand, counts as not reported."""
    found = []
    for packed in match[1].split() if (match := _HIDDEN.search(comment)) else ():
        with contextlib.suppress(ValueError, zlib.error):
            found.append(
                Share.model_validate_json(zlib.decompressobj().decompress(base64.b64decode(packed), _MOST_UNPACKED))
            )
    return found


def _packed_within(share: Share, room: int) -> str:
    named = sum(bool(line.row.name) for line in share.lines)
    while len(packed := _packed(share)) > room and named:
        named = min(named - 1, named * room // len(packed))
        share = share.model_copy(update={"lines": [*share.lines[:named], *_counted(share.lines[named:])]})
    return packed


def _packed(share: Share) -> str:
    """Digits that nobody reads would take most of the room."""
    document = share.model_dump(mode="json", exclude_defaults=True)
    return base64.b64encode(zlib.compress(to_json(_rounded(document)), 9)).decode()


def _rounded(value: object) -> object:
    if isinstance(value, dict):
        return {key: _rounded(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_rounded, value))
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _counted(lines: Sequence[Line]) -> list[Line]:
    """Only what the headline and the comment's opening count."""
    rows, counts = {}, Counter[str]()
    for line in lines:
        row = line.row
        bare = Row(
            **{name: getattr(row, name) for name in _COUNTED_FIELDS},
            name="",
            params={},
            unit="",
            reason="",
            error="failed" if row.is_unmeasured else None,
            detectable=row.detectable and float(f"{row.detectable:.2g}"),
        )
        rows[repr(bare)] = bare
        counts[repr(bare)] += line.count
    return [Line(row=rows[key], count=count) for key, count in counts.items()]
