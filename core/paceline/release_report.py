"""A release report: what changed between two revisions, as the service gives it and every surface shows it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from paceline.change_text import ChangeText
from paceline.comparison import SeriesDescription
from paceline.forges.links import ForgeKind, ForgeLinks
from paceline.text import short_sha
from paceline.units import Better
from paceline.wire import Cause

MOST_LISTED = 100  # Of an entry's series, and of a suite's added and removed ones.
LINEAGE_COMMITS = 64  # Of each end, in a request. Two such lists fit an address that proxies take.
# The one reason for an unknown verdict that more runs would not mend.
NO_MEAN = "a geometric mean needs values above zero around both ends"

Outcome = Literal["worse", "better", "set-aside"]
SetAside = Literal["recovered", "recovery", "edited", "muted", "not-real", "not-reproduced"]


class Revision(BaseModel):
    name: str = Field(description="As it was asked for.")
    commit: str
    measured: str | None = Field(description="The commit, or else its nearest ancestor that has a run.")

    @property
    def label(self) -> str:
        """`v2.0 (1a2b3c4)`."""
        sha = short_sha(self.commit)
        return sha if self.commit.startswith(self.name.lower()) else f"{self.name} ({sha})"


class SuiteChange(BaseModel):
    """The geometric mean of one suite's series of one metric, at the head against the base."""

    testbed: str
    suite: str
    metric: str
    unit: str = Field(description="Empty if its series differ in it.")
    better: Better
    base: str | None = Field(description="The measured commit that stands for the base in this suite.")
    head: str | None
    series_count: int
    left_out_count: int = Field(0, description="Further series, with values of zero or less, or none near an end.")
    verdict: Literal["worse", "better", "unclear", "unknown"] = Field(
        description="`unclear` if the interval holds zero, or lasting changes do not account for the rest."
    )
    change: float | None = Field(None, description="head / base − 1; null when the verdict is `unknown`.")
    interval: tuple[float, float] | None = Field(None, description="Of `change`, at 95%.")
    lasting: float | None = Field(None, description="What the lasting changes alone come to.")
    reason: str | None = Field(None, description="Why the verdict is `unknown`.")
    is_pending: bool = Field(description="Whether runs in or near the range have yet to be analysed.")

    @property
    def change_text(self) -> ChangeText:
        return ChangeText(self.change, self.unit, self.better, self.interval)


class SeriesChange(SeriesDescription):
    """One series' step or drift. `before` is on the base's side of it, and `after` on the head's."""

    key: str = Field(description="Names the series in the dashboard's addresses.")
    before: float
    after: float
    change: float | None = Field(description="after / before − 1; null from zero.")
    previous: str
    commit: str
    set_aside: SetAside | None = Field(description="Why it is no difference between the two revisions.")
    recovered: str | None = Field(description="Where the level returned. That is beyond the range unless set aside.")
    causes: list[Cause] = Field([])
    causes_at: str | None = Field(None, description="The commit whose lines the causes name; null if none were sought.")
    causes_since: str | None = Field(None, description="Set if they were profiled over a range, which begins after it.")

    @property
    def change_text(self) -> ChangeText:
        return ChangeText.between(self.before, self.after, self.unit, self.better)

    @property
    def profiled(self) -> bool:
        return self.causes_at is not None


class Entry(BaseModel):
    """The changes of one event that lie in the range; on a release branch, those of one range of commits."""

    kind: Literal["step", "drift"]
    outcome: Outcome = Field(description="`worse` if any series that is not set aside is worse at the head for it.")
    previous: str = Field(description="Its cause lies after this commit, up to `commit`.")
    commit: str
    is_range: bool = Field(description="Whether other commits may lie between the two, so that none can be named.")
    title: str | None = Field(description="That of `commit`.")
    time: datetime | None
    pull_numbers: list[int] = Field(description="The pull requests that are known to have landed in its range.")
    is_undone: bool = Field(description="It is in the base's history and not in the head's, so it counts inverted.")
    straddles: list[Literal["base", "head"]] = Field(description="The ends that it may lie, or partly lies, beyond.")
    event: int | None = Field(description="Null on a release branch, which has no events or triage.")
    state: str | None
    note: str | None
    triaged_by: str | None
    facts_changed: dict[str, Any] = Field(description="Testbed facts that changed with it, each as [base's, head's].")
    series_count: int
    worse_count: int
    better_count: int
    set_aside_counts: dict[SetAside, int]
    recovered_later_count: int = Field(description="Of the worse series, those that recovered beyond the range.")
    changes: list[SeriesChange] = Field(description=f"The worse first, then the largest; at most {MOST_LISTED}.")


class Turnover(BaseModel):
    """The series that only one of the two revisions has in a suite. The lists may be cut short."""

    testbed: str
    suite: str
    added: list[str]
    removed: list[str]
    added_count: int
    removed_count: int


class ReleaseReport(BaseModel):
    base: Revision
    head: Revision
    notes: list[str] = Field(description="What the reader must know of the range and of the evidence, in sentences.")
    suites: list[SuiteChange]
    entries: list[Entry] = Field(description="By outcome, then the largest first.")
    turnover: list[Turnover]
    url: str = Field(description="Its page.")
    repository: str | None = Field(description="The repository's web address.")
    forge: ForgeKind | None

    @property
    def forge_links(self) -> ForgeLinks:
        return ForgeLinks(self.repository, self.forge)
