"""The lines of an export. docs/export.md describes them; like all stored data, they can grow but never change."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from paceline.units import Better
from paceline.wire import Document, Identity, Label, Name, Number, Params, Run, Sha, Tag, Text, Time, WireModel
from paceline_app.store.audit_log import AuditKind
from paceline_app.store.changes import Bisection, ChangeKind, Proof
from paceline_app.store.database import MAX_ID
from paceline_app.store.events import EventState
from paceline_app.store.projects import ProjectSettings

VERSION = 1

_Count = Annotated[int, Field(ge=0, le=MAX_ID)]
_AnyText = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class HeaderRecord(WireModel):
    record: Literal["paceline-export"] = "paceline-export"
    version: int
    project: Label
    settings: ProjectSettings


class CommitRecord(WireModel):
    record: Literal["commit"] = "commit"
    sha: Sha
    parent: Sha | None = None
    time: Time | None = None
    first_measured: Time | None = None
    position: int = Field(ge=-(2**62), le=2**62)
    title: Text | None = None
    pull_number: _Count | None = None
    other_parents: tuple[Sha, ...] | None = None
    tip_at: Time | None = None


class TagRecord(Tag):
    record: Literal["tag"] = "tag"


class PullRecord(WireModel):
    record: Literal["pull"] = "pull"
    number: _Count
    title: Text | None = None
    state: Literal["open", "merged", "closed"]
    from_fork: bool = False
    updated: Time


class EventRecord(WireModel):
    record: Literal["event"] = "event"
    sha: Sha
    kind: ChangeKind
    triage: EventState
    note: Text | None = None
    triaged_by: Text | None = None
    triaged: Time | None = None
    created: Time


class SeriesEntry(WireModel):
    name: Name
    params: Params
    metric: Label
    unit: Text
    better: Better
    exact: bool
    standing: Literal[0, 1, 2]
    joined_to: _Count | None = None

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


class StreamRecord(WireModel):
    """The records up to the next stream or run belong to it, and name its series by their place here."""

    record: Literal["stream"] = "stream"
    testbed: Label
    suite: Label
    series: list[SeriesEntry]


class AcceptanceRecord(WireModel):
    record: Literal["acceptance"] = "acceptance"
    pull_number: _Count
    slot: _Count
    change: float | None = None
    head: Number | None = None
    note: Text
    author: Text
    created: Time


class ChangeRecord(WireModel):
    record: Literal["change"] = "change"
    slot: _Count
    sha: Sha
    kind: ChangeKind
    previous_sha: Sha
    before: float
    after: float
    regression: bool
    confidence: float
    facts_changed: dict[Label, Document]
    recovered_sha: Sha | None = None
    bisection: Bisection | None = None
    in_turn: Proof | None = None
    event: _Count | None = None  # A place among the `event` records. Default: the first at this commit, of this kind.


class TriagedRecord(WireModel):
    record: Literal["triaged"] = "triaged"
    event: _Count
    slot: _Count
    previous_sha: Sha
    sha: Sha
    before: float
    after: float
    better: Better
    triaged: Time


class RunRecord(WireModel):
    record: Literal["run"] = "run"
    key: Name
    digest: str = Field(pattern=r"^([0-9a-f]{2}){1,64}$")
    trusted: bool
    excluded: bool
    started: Time
    received: Time
    run: Run


class AuditRecord(WireModel):
    record: Literal["audit"] = "audit"
    time: Time
    actor: _AnyText
    kind: AuditKind
    subject: _AnyText
    note: _AnyText | None = None
    before: _AnyText | None = None
    after: _AnyText | None = None
    page: Annotated[Text, Field(pattern=r"^/[^\x00]*$")] | None = None


class EndRecord(WireModel):
    record: Literal["end"] = "end"
    records: int  # How many came before this one, so that a file with lines missing is refused.


ExportRecord = (
    HeaderRecord
    | CommitRecord
    | TagRecord
    | PullRecord
    | EventRecord
    | StreamRecord
    | AcceptanceRecord
    | ChangeRecord
    | TriagedRecord
    | RunRecord
    | AuditRecord
    | EndRecord
)
RECORD: TypeAdapter[ExportRecord] = TypeAdapter(Annotated[ExportRecord, Field(discriminator="record")])
