"""What a worker and the service say to each other about jobs. A job names commits and benchmarks, and nothing else."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from paceline.policy import Policy
from paceline.wire import Identity, Label, Name, Params, Purpose, WireModel

LEASE_HEADER = "Paceline-Lease"
MAX_LOG = 60_000  # Characters, of the log's end.
MAX_PROBLEM = 2000

JobKind = Literal["confirm", "pull", "baseline", "trunk", "parent", "bisect"]  # In the order in which they are leased.
FIRST_KINDS = ("confirm", "pull", "baseline", "trunk", "bisect")  # A worker of 0.1.0 stops at any other.
PURPOSES: dict[JobKind, Purpose] = {
    "confirm": "confirm",
    "pull": "regular",
    "baseline": "regular",
    "trunk": "regular",
    "parent": "confirm",
    "bisect": "bisect",
}
PAIRED_KINDS: tuple[JobKind, ...] = ("confirm", "pull", "parent", "bisect")

_GIT_SHA = "[0-9a-f]{7,64}"  # Never a name, which could be moved to other code, or be read as an option.
GitSha = Annotated[str, StringConstraints(pattern=f"^{_GIT_SHA}$")]
WorkerId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]


def is_git_sha(sha: str | None) -> bool:
    return bool(sha and re.fullmatch(_GIT_SHA, sha))


class BenchmarkName(WireModel):
    name: Name
    params: Params = Field(default_factory=dict)
    metric: Label = Field("time", description="The one in question. The benchmark's others may be measured too.")

    @classmethod
    def of(cls, identity: Identity) -> "BenchmarkName":
        return cls(name=identity.name, params=dict(identity.params), metric=identity.metric)

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


class Offer(WireModel):
    """A worker says that it is there, and what it can measure."""

    id: WorkerId = Field(description="Random, and new for each start of a worker.")
    name: Label
    testbed: Label
    suites: list[Label] = Field(min_length=1, max_length=200)
    kinds: list[Label] = Field(list(FIRST_KINDS), max_length=100, description="The kinds of job that it knows.")
    ready: bool = Field(True, description="False while something else measures on its host: it then gets no job.")
    idle_seconds: float = Field(0, ge=0, le=1e9, description="How long ago it started, or ended its last job.")


class Task(BaseModel):
    """What is to be measured."""

    kind: JobKind
    suite: Label
    head: GitSha
    base: GitSha | None = Field(None, description="To measure in turn. A `pull` job leaves the merge base to be found.")
    branch: Label = Field(description="Trunk, or the branch that the pull request aims at.")
    vouched: list[GitSha] = Field(
        [], description="These may run, as may the commits of `branch` and a clean merge of such commits."
    )
    pull_number: int | None = None
    benchmarks: list[BenchmarkName] = Field([], description="Empty for the whole suite.")
    pairs: int | None = Field(None, description="Default: until every benchmark is settled, or the time is spent.")
    other_rows: int = Field(0, description="The comparison's other rows, which share its false-alarm budget.")


class Assignment(BaseModel):
    id: int
    lease: str = Field(description=f"Goes in the `{LEASE_HEADER}` header of each request about the job.")
    task: Task
    policy: Policy
    heartbeat_seconds: float
    pairing_seconds: float = Field(description="The time for taking pairs, when their number is not fixed.")
    limit_seconds: float


class Reply(BaseModel):
    assignment: Assignment | None = None
    ask_again: bool = Field(False, description="A job is queued, or its worker has not been heard from lately.")
    note: str | None = Field(None, description="Why queued jobs are not being handed out.")


class Heartbeat(WireModel):
    log: Annotated[str, StringConstraints(max_length=MAX_LOG)] | None = Field(
        None, description="The end of this attempt's log, if it has grown."
    )


class Failure(WireModel):
    problem: Annotated[str, StringConstraints(min_length=1, max_length=MAX_PROBLEM)]
    final: bool = Field(False, description="Another attempt would end the same way.")
    broken: GitSha | None = Field(None, description="The job's commit that does not build, or lacks the benchmarks.")
