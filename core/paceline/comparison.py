"""A comparison of head with base, as the API, the pages, the comment and the command line all see it."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, Field

from paceline.change_text import ChangeText, describe_size
from paceline.rates import Rate
from paceline.units import Better
from paceline.wire import Cause, Identity

Verdict = Literal[
    "failure", "regression", "suspect", "missing", "improvement", "flaky", "trunk", "environment", "added", "unchanged"
]  # In the order in which people should see them.
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Status = Literal["failure", "regression", "pending", "inconclusive", "clean"]
Doubt = Literal["noise", "edited", "host", "no baseline", "missing", "error", "unsettled"]
_REASSURING = ("unchanged", "improvement", "flaky")
_ALARMING = ("failure", "regression", "suspect", "missing")
_NOTHING_COMPARED = "No benchmark has a result on both sides: measure the base commit with the same benchmarks."


class SeriesDescription(BaseModel):
    """What every answer about one series says of it."""

    testbed: str
    suite: str
    name: str
    params: dict[str, str]
    metric: str
    unit: str
    better: Better

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


@dataclass(frozen=True, slots=True, kw_only=True)
class RowAcceptance:
    """Who accepted a row, why, and at which size."""

    author: str
    note: str
    change: Annotated[float | None, Field(description="The row's, then. Null from zero, and for a removal.")]
    head: Annotated[float | None, Field(description="The row's, then. Null for a removal.")]


# Not a model, which would take twice the memory and the time: a comparison may have 10,000 of them.
@dataclass(slots=True, kw_only=True)
class Row:
    """One series in a comparison."""

    testbed: str
    suite: str
    name: str
    params: dict[str, str]
    metric: str
    unit: str
    better: Better = "lower"
    base: float | None = None
    head: float | None = None
    change: Annotated[
        float | None, Field(description="head / base − 1; null without both sides, or when base is zero.")
    ] = None
    interval: Annotated[tuple[float, float] | None, Field(description="The 95% interval of `change`.")] = None
    detectable: Annotated[
        float | None, Field(description="The smallest change that this evidence could have shown.")
    ] = None
    noise: Annotated[
        float | None, Field(description="How much this series varies between trunk runs, as a fraction.")
    ] = None
    rates: Annotated[
        tuple[Rate, ...], Field(description="Where the benchmark states its work: that much in each second.")
    ] = ()
    verdict: Verdict
    reason: str
    error: Annotated[str | None, Field(description="The head's error, when it failed.")] = None
    paired: Annotated[bool, Field(description="Both sides were measured in turn.")] = False
    touched: Annotated[
        bool | None,
        Field(description="Paired rows: whether it runs anything that differs between the sides; null when unknown."),
    ] = None
    calls: Annotated[int | None, Field(description="Paired rows: how many calls were timed on each side.")] = None
    typical_change: Annotated[
        float | None,
        Field(description="The change of the typical call, where the slowest calls set `change` apart from that."),
    ] = None
    causes: Annotated[
        tuple[Cause, ...], Field(description="For a paired regression: what explains it, the likeliest first.")
    ] = ()
    profiled: Annotated[
        bool, Field(description="Its causes were looked for. If there are none, the evidence names nothing.")
    ] = False
    excused: Annotated[
        Literal["accepted", "muted", "not gated"] | None,
        Field(description="Why this verdict does not count towards the status."),
    ] = None
    acceptance: Annotated[
        RowAcceptance | None,
        Field(description="What covers the row, if `excused` is `accepted`; else what it has outgrown."),
    ] = None
    unresolved: Annotated[
        bool,
        Field(
            description="It is no regression, yet a slowdown of `policy.resolution` cannot be ruled out; "
            "or it is paired, may be touched, and was not settled."
        ),
    ] = False
    doubt: Annotated[
        Doubt | None, Field(description="What hid this row's change, if it is among those that `doubts` counts.")
    ] = None
    required: Annotated[
        bool, Field(description="It is missing, and counts as a failure because `gate.verdicts` names that.")
    ] = False

    @property
    def counts_as(self) -> Verdict | None:
        """The verdict by which the row moves the status; None when it is excused."""
        if self.excused:
            return None
        return "failure" if self.required else self.verdict

    @property
    def change_text(self) -> ChangeText:
        return ChangeText(self.change, self.unit, self.better, self.interval, self.base, self.head)

    def size_at(self, change: float | None, head: float | None) -> str:
        """How the row read when it had this change and this value, as when it was accepted."""
        return describe_size(change, head, self.unit, self.better)

    @property
    def acceptance_text(self) -> str:
        """`Accepted at +20%`, to go before who did and why. Empty without an acceptance."""
        if not (accepted := self.acceptance):
            return ""
        size = self.size_at(accepted.change, accepted.head)
        return "Its removal was accepted" if accepted.head is None else f"Accepted at {size}"

    @property
    def label(self) -> str:
        """The verdict for people. `added` is also the verdict of what exists at the base, and cannot be compared."""
        return self.doubt if self.verdict == "added" and self.doubt in ("no baseline", "edited") else self.verdict

    @property
    def is_excused_alarm(self) -> bool:
        """Whether its verdict would alarm a reader, and does not count."""
        return self.excused is not None and self.verdict in _ALARMING

    @property
    def tone(self) -> str:
        """What colours it: nothing that is excused is shown as an alarm."""
        return "excused" if self.is_excused_alarm else self.verdict

    @property
    def caveat(self) -> str | None:
        """A word to show beside the verdict, where that alone would mislead."""
        return self.excused or ("unresolved" if self.unresolved and self.verdict in _REASSURING else None)

    @property
    def calls_for_action(self) -> bool:
        """Whether it keeps the comparison from being clean."""
        return self.counts_as in ("failure", "regression", "suspect") or self.doubt is not None

    @property
    def is_unmeasured(self) -> bool:
        """Whether it has no value, through an error that is not the change's."""
        return self.verdict in ("trunk", "flaky") and self.error is not None and self.head is None

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


class Baseline(BaseModel):
    """Which commit's results stand for the base on one testbed and suite."""

    testbed: str
    suite: str
    commit: str | None = Field(description="The base, else its nearest measured ancestor; null when there is none.")
    exact: bool = Field(description="Whether `commit` is the base itself.")


class Comparison(BaseModel):
    base: str
    head: str
    status: Status
    counts: dict[Verdict, int]
    rows: list[Row]
    baselines: list[Baseline] = Field(default_factory=list)
    awaiting: list[str] = Field(default_factory=list, description="Shards, testbeds and suites yet to report.")
    notes: list[str] = Field(default_factory=list, description="What holds for many rows at once, in plain sentences.")
    doubts: list[str] = Field(
        default_factory=list, description="Why the status is not `clean`, in sentences, where no row says it."
    )
    optional: list[str] = Field(
        default_factory=list,
        description="Those of `awaiting` that a gate can do without: if only they are left when its time is up, "
        "the status is `inconclusive`.",
    )

    @classmethod
    def of(
        cls,
        base: str,
        head: str,
        rows: list[Row],
        *,
        baselines: Iterable[Baseline] = (),
        awaiting: Iterable[str] = (),
        notes: Iterable[str] = (),
        doubts: Iterable[str] = (),
    ) -> Self:
        """A comparison whose status and counts follow from its rows, its doubts and what it awaits."""
        awaiting, doubts = list(awaiting), list(doubts)
        status = _status(rows, pending=bool(awaiting), doubted=bool(doubts))
        if status == "inconclusive" and not doubts and not any(map(_is_compared, rows)):
            doubts = [_NOTHING_COMPARED]
        return cls(
            base=base,
            head=head,
            status=status,
            counts=Counter(row.verdict for row in rows),
            rows=rows,
            baselines=list(baselines),
            awaiting=awaiting,
            notes=list(notes),
            doubts=doubts,
        )

    @property
    def open_question(self) -> str:
        """The sentence that says why it is inconclusive, and what would settle it."""
        if self.doubts:
            return self.doubts[0]
        if all(row.error is not None for row in self.rows if row.counts_as == "suspect"):
            return "Possibly broken: read the error, and run it again."
        return "Possibly slower: measure both sides in turn."

    @property
    def unmeasured_count(self) -> int:
        """The rows that lack a value through no fault of the change, less those that a doubt speaks of."""
        return sum(row.is_unmeasured and not row.doubt for row in self.rows if row.error is not None)

    def waiting_for(self, required: Iterable[str] = (), optional: Iterable[str] = ()) -> Self:
        """The comparison with more to wait for. It is then pending, unless a row has decided it."""
        required, optional = [*self.awaiting, *required], list(optional)
        awaiting = list(dict.fromkeys([*required, *optional]))
        if not awaiting:
            return self
        return self.model_copy(
            update={
                "status": _status(self.rows, pending=True, doubted=True),
                "awaiting": awaiting,
                "optional": [*self.optional, *(each for each in dict.fromkeys(optional) if each not in required)],
            }
        )

    def after_waiting(self) -> Self:
        """The comparison for someone whose time is up. It is pending only if something required has not come."""
        if self.status != "pending" or not set(self.awaiting) <= set(self.optional):
            return self
        late = [f"The wait for {awaited} ran out: ask again later." for awaited in self.optional]
        ended = {"status": "inconclusive", "awaiting": [], "optional": [], "doubts": [*self.doubts, *late]}
        return self.model_copy(update=ended)


class Replay(BaseModel):
    """A trunk commit, judged as a pull request with only what was known before it."""

    commit: str
    title: str | None
    status: Status
    counts: dict[Verdict, int]
    lasted: bool = Field(description="Whether, with hindsight, trunk took a lasting step in a series that it flagged.")
    rows: list[Row] = Field(description="Given only for the newest commit.")


def urgency(row: Row) -> tuple[bool, bool, int, float]:
    """The sort key that puts rows in the order in which the terminal, the pages and the comment show them.

    Rows that count come before excused ones, then by verdict, then by size, with a halving as large as a doubling.
    Unchanged rows come last, unless in doubt, and keep their order, which is easier to search than that of their noise.
    """
    if row.verdict == "unchanged" and not row.doubt:
        return True, False, 0, 0.0
    has_ratio = row.change is not None and row.change > -1
    size = abs(math.log1p(row.change or 0)) if has_ratio else math.inf
    return False, bool(row.excused), VERDICTS.index(row.verdict), -size


def _is_compared(row: Row) -> bool:
    return row.base is not None and row.head is not None and row.verdict not in ("environment", "added")


def _status(rows: list[Row], pending: bool, doubted: bool) -> Status:
    counted = {row.counts_as for row in rows}
    if "failure" in counted:
        return "failure"
    if "regression" in counted:
        return "regression"
    if pending:
        return "pending"
    return "inconclusive" if doubted or "suspect" in counted or not any(map(_is_compared, rows)) else "clean"


def gate_exit_code(status: Status, strict: bool = False) -> int:
    """0 when the change may land, 1 when the gate fails, 2 when there is no answer yet."""
    if status == "pending":
        return 2
    return int(status in ("failure", "regression") or (strict and status == "inconclusive"))
