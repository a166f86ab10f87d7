"""A run, as workers send it and result files hold it. Validating one also converts it to the stored units."""

import json
import re
import statistics
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, NoReturn, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from paceline.authoring import LARGEST_FLOOR
from paceline.errors import PacelineError, field_path
from paceline.rates import Work, rates_of
from paceline.units import Better, Unit, direction_in, is_exact, parse_unit

MAX_RESULTS = 200_000
MAX_SAMPLES = 1_000_000
MAX_NAME = 1024
MAX_ERROR = 20_000
MAX_ANCESTORS = 5000
MAX_PARENTS = 100
MAX_CAUSES = 5
MAX_FACTS = 200
MAX_EDITS = 100
MAX_TAGS = 200
MAX_SHARDS = 10_000
MAX_PULL_NUMBER = 2**31 - 1
LARGEST_SAMPLE = 1e100  # Far beyond any measurement, and small enough that sums and squares stay finite.
SHORTEST_SHA = 7
YEARS = range(1900, 2201)
IMPORTED_KEY = "import-"  # How the keys of imported runs begin.
STRESS_PARAM = "stress_threads"
DEFAULT_TESTBED = "default"  # Not the host's name: in CI and containers that would start a new history every time.

_HEX = re.compile(r"[0-9a-fA-F]+")
_NO_NUL = r"^[^\x00]*$"  # Postgres cannot store a NUL in text.


def _lower_if_hex(sha: str) -> str:
    return sha.lower() if _HEX.fullmatch(sha) else sha


def _in_utc(time: datetime) -> datetime:
    if time.year not in YEARS:
        raise ValueError("must lie between the years 1900 and 2200")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _scalar_as_text(value: object) -> object:
    return json.dumps(value) if value is None or isinstance(value, bool | int | float) else value


def _finite_throughout(document: JsonValue) -> JsonValue:
    try:
        json.dumps(document, allow_nan=False)
    except ValueError:
        raise ValueError("NaN and infinity cannot be stored") from None
    return document


Document = Annotated[JsonValue, AfterValidator(_finite_throughout)]
Sha = Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z][0-9A-Za-z._+-]{0,63}$"), AfterValidator(_lower_if_hex)]
Time = Annotated[datetime, AfterValidator(_in_utc)]
Label = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=_NO_NUL)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME, pattern=_NO_NUL)]
Text = Annotated[str, StringConstraints(max_length=4096, pattern=_NO_NUL)]
Link = Annotated[str, StringConstraints(max_length=2048, pattern=r"^https?://[^\s\x00]+$")]
ErrorText = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ERROR)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-LARGEST_SAMPLE, le=LARGEST_SAMPLE)]
Params = Annotated[dict[Label, Annotated[Text, BeforeValidator(_scalar_as_text)]], Field(max_length=64)]
Line = Annotated[int, Field(ge=0, le=2**31 - 1)]
Purpose = Literal["regular", "confirm", "bisect"]
Model = TypeVar("Model", bound=BaseModel)


def same_commit(one: str, other: str) -> bool:
    """Whether two hashes name one commit. Either may be abbreviated, to no fewer than seven characters."""
    shorter, longer = sorted((one, other), key=len)
    return one == other or (len(shorter) >= SHORTEST_SHA and longer.startswith(shorter))


class WireModel(BaseModel):
    # A misspelt field is refused: dropping `pul` would file a pull request's numbers under trunk.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def refuse(location: tuple[str | int, ...], message: str) -> NoReturn:
    """Fail validation at a field below the one being validated, so that the error names it."""
    problem = PydanticCustomError("invalid", "{message}", {"message": message})
    raise ValidationError.from_exception_data("run", [{"type": problem, "loc": location, "input": None}])


def validated(model: type[Model], fields: dict[str, Any], **changes: Any) -> Model:
    """A wire model from values that came from outside. Raises a PacelineError that quotes the value at fault."""
    try:
        return model(**(fields | changes))
    except ValidationError as error:
        problem = error.errors()[0]
        place = field_path((model.__name__.lower(), *problem["loc"]))
        place = place.removeprefix("resultfile.").removeprefix("origin.")  # Users know these fields without a prefix.
        raise PacelineError(f"{place} cannot be {problem['input']!r}: {problem['msg']}") from None


class Identity(NamedTuple):
    """What tells one result of a run from another."""

    name: str
    params: tuple[tuple[str, str], ...]  # Sorted by key.
    metric: str

    @classmethod
    def of(cls, name: str, params: Mapping[str, str], metric: str) -> Self:
        return cls(name, tuple(sorted(params.items())), metric)

    @property
    def benchmark(self) -> "Identity":
        """The time series of the benchmark that this one was read from."""
        return Identity(self.name, tuple(param for param in self.params if param[0] != STRESS_PARAM), "time")

    def __str__(self) -> str:
        """`add [size=16]`, followed by the metric unless that is time."""
        params = f" [{', '.join(f'{key}={value}' for key, value in self.params)}]" if self.params else ""
        return self.name + params + ("" if self.metric == "time" else f" ({self.metric})")


class Summary(WireModel):
    """A tool's own statistics, in the result's unit, for files that keep no raw samples."""

    statistic: Label | None = Field(None, description="Set when `samples` holds only this statistic, such as `median`.")
    count: int | None = Field(None, ge=0, description="How many samples the tool took.")
    min: Number | None = None
    max: Number | None = None
    mean: Number | None = None
    median: Number | None = None
    spread: Number | None = None
    spread_kind: Label | None = Field(None, description="What `spread` is, such as `stddev` or `range`.")

    def converted(self, unit: Unit) -> Self:
        numbers = {name: getattr(self, name) for name in ("min", "max", "mean", "median", "spread")}
        return self.model_validate(dict(self) | {name: unit.convert(n) for name, n in numbers.items() if n is not None})


class Sampled(WireModel):
    """What measuring one version of the code gave: samples, or an error."""

    samples: list[Number] | None = Field(None, max_length=MAX_SAMPLES, fail_fast=True)
    processes: list[Annotated[int, Field(ge=0)]] | None = Field(
        None,
        fail_fast=True,
        description="For each sample, the process that gave it. In a paired result, equal numbers form a pair.",
    )
    means: list[Number] | None = Field(
        None,
        fail_fast=True,
        description="In a paired result, the mean of all calls in each process, in the order of `processes`. "
        "Unlike a sample, it holds the costs that fall on only some calls.",
    )
    calls: int | None = Field(None, ge=1, le=10**18, description="In a paired result, how many calls were timed.")
    work: Work | None = Field(None, description="What one call does. A time then has a rate beside it.")
    floor: float | None = Field(
        None, ge=0, le=LARGEST_FLOOR, description="The smallest change that matters, in place of the policy's `floor`."
    )
    error: ErrorText | None = None
    attachments: dict[Label, Document] | None = Field(None, description="Histograms and profiles, by kind.")

    @property
    def value(self) -> float | None:
        """The median over processes of each one's median, so that no process outvotes the rest; None on error."""
        if not self.samples:
            return None
        if not self.processes:
            return statistics.median(self.samples)
        return statistics.median(statistics.median(group) for group in self.by_process().values())

    def by_process(self) -> dict[int, list[float]]:
        samples = self.samples or []
        groups: dict[int, list[float]] = {}
        for process, sample in zip(self.processes or [0] * len(samples), samples, strict=True):
            groups.setdefault(process, []).append(sample)
        return groups

    def _check_and_convert(self, unit: Unit, at: tuple[str, ...] = ()) -> None:
        samples = self.samples
        if bool(samples) == (self.error is not None):
            refuse((*at, "samples"), "give either at least one sample or an error")
        if self.processes is not None and len(self.processes) != len(samples or ()):
            refuse((*at, "processes"), "must have one entry for each sample")
        if self.means is not None and len(self.means) != len(self.by_process()):
            refuse((*at, "means"), "must have one entry for each process")
        if not samples:
            self.samples = None
            return
        if unit.better and (least := min(samples)) < 0:
            refuse((*at, "samples", samples.index(least)), f"a value in {unit.name} cannot be negative")
        if unit.factor != 1:
            self.samples = [unit.convert(sample) for sample in samples]
            self.means = self.means and [unit.convert(mean) for mean in self.means]
            if max(map(abs, [*self.samples, *(self.means or ())])) > LARGEST_SAMPLE:
                refuse((*at, "samples"), f"a value cannot be larger than {LARGEST_SAMPLE:g} {unit.name}")


class Place(WireModel):
    """A function, or one of torch's operators, as the head has it."""

    function: Name
    file: Name | None = Field(None, description="From the repository's top, unless `in_project` is false.")
    line: Line | None = None
    in_project: bool = True
    calls: tuple[Number, Number] | None = Field(
        None, description="How often one call of the benchmark calls it, at the base and at the head."
    )


class Cause(Place):
    """What explains a part of a regression. In a changed function, `line` is the edit that the cost follows from."""

    share: float = Field(ge=0, le=1, description="Its part of the slowdown.")
    changed: bool = Field(description="Whether the diff touches it.")
    callee: Place | None = Field(None, description="Where much of that part is spent, if not in the function itself.")
    callee_share: float | None = Field(None, ge=0, le=1, description="The part of the slowdown that is under `callee`.")
    indirect: bool = Field(
        False, description="The time is not spent under it: it is an edit that the benchmark runs, as in a setup."
    )
    detail: Text | None = Field(None, description="What an instrument saw there, such as a graph break's reason.")


class Result(Sampled):
    """One benchmark's samples for one metric, or its error."""

    name: Name
    params: Params = Field(default_factory=dict)
    metric: Label = "time"
    unit: Annotated[str, StringConstraints(max_length=64, pattern=_NO_NUL)] = "s"
    better: Better | None = Field(None, description="Default: from the unit; else the series' direction; else `lower`.")
    exact: bool | None = Field(None, description="Repeats exactly. Default: true for instructions, bytes, allocations.")
    summary: Summary | None = None
    definition: Label | None = Field(None, description="A hash of the benchmark's code; editing it is no regression.")
    baseline: Sampled | None = Field(None, description="The base's side, when both were measured in turn.")
    touched: bool | None = Field(
        None, description="In a paired result, whether the benchmark runs anything that differs between the sides."
    )
    missing: bool | None = Field(
        None, description="In a paired result, only the base has the benchmark. `error` says what became of it."
    )
    causes: list[Cause] | None = Field(
        None,
        max_length=MAX_CAUSES,
        description="In a paired result that was profiled, why the head is worse, the likeliest first.",
    )

    @property
    def identity(self) -> Identity:
        return Identity(self.name, tuple(sorted(self.params.items())), self.metric)

    @property
    def direction(self) -> Better:
        return (
            self.better
            or parse_unit(self.unit).better
            or direction_in(self.unit)
            or direction_in(self.metric)
            or "lower"
        )

    @property
    def counts_exactly(self) -> bool:
        return is_exact(self.metric, self.unit) if self.exact is None else self.exact

    @property
    def rates(self) -> dict[str, float]:
        return rates_of(self.work, self.value, self.unit)

    @field_validator("params", mode="before")
    @classmethod
    def _null_means_no_params(cls, params: object) -> object:
        return {} if params is None else params

    @model_validator(mode="after")
    def _in_stored_units(self) -> Self:
        unit = parse_unit(self.unit)
        self._check_and_convert(unit)
        if self.missing and (self.samples or not (self.baseline and self.baseline.samples)):
            refuse(("missing",), "such a result has an error, and a baseline with samples")
        if self.baseline:
            self.baseline._check_and_convert(unit, ("baseline",))
        if unit.name != self.unit:
            self.unit = unit.name
            self.summary = self.summary and self.summary.converted(unit)
        return self


class Commit(WireModel):
    sha: Sha
    parents: list[Sha] = Field(default_factory=list, max_length=MAX_PARENTS)
    ancestors: list[Sha] = Field(
        default_factory=list, max_length=MAX_ANCESTORS, description="First-parent ancestors, newest first."
    )
    merges: dict[Sha, Annotated[list[Sha], Field(max_length=MAX_PARENTS)]] | None = Field(
        None,
        max_length=MAX_ANCESTORS,
        description="The other parents of `ancestors` that are merges. Trunk's earlier tip may lie behind one.",
    )
    time: Time | None = None
    title: Text | None = None
    pull: int | None = Field(
        None, ge=0, le=MAX_PULL_NUMBER, description="The pull request that it landed from. Default: from the title."
    )

    @property
    def lineage(self) -> list[str]:
        """This commit, then its known first-parent ancestors."""
        return [self.sha, *(self.ancestors or self.parents[:1])]

    @model_validator(mode="after")
    def _ancestry_is_consistent(self) -> Self:
        if self.parents and self.ancestors and self.parents[0] != self.ancestors[0]:
            refuse(("ancestors", 0), f"must be the first parent, {self.parents[0]}")
        if len(set(self.lineage)) < len(self.lineage):
            refuse(("ancestors" if self.ancestors else "parents",), "a commit cannot be its own ancestor")
        return self


class Pull(WireModel):
    number: int = Field(ge=0, le=MAX_PULL_NUMBER)
    base: Sha = Field(description="What to compare with: the merge base, or a synthetic merge commit's first parent.")
    base_ancestors: list[Sha] = Field(
        default_factory=list,
        max_length=MAX_ANCESTORS,
        description="The base's first-parent ancestors, for when `commit.ancestors` does not pass through it.",
    )
    head: Sha | None = Field(None, description="The pull request's own head. Default: `commit.sha`.")
    target: Label | None = Field(None, description="The branch that it aims at.")
    from_fork: bool | None = Field(None, description="Then workers run its commits only once they are approved.")
    title: Text | None = None


class Testbed(WireModel):
    __test__ = False  # Not a test case, whatever pytest makes of the name.

    name: Label
    facts: dict[Label, Document] = Field(default_factory=dict, max_length=MAX_FACTS)

    def with_facts(self, facts: Mapping[str, JsonValue]) -> "Testbed":
        """These replace its own of the same name."""
        if len(merged := {**self.facts, **facts}) > MAX_FACTS:
            raise PacelineError(f"with those given the run has {len(merged)} facts, and it may have {MAX_FACTS}")
        return validated(Testbed, {"name": self.name, "facts": merged})


class Shard(WireModel):
    index: int = Field(ge=0, description="From 0. For CI systems that count from 1, `count` stands for 0.")
    count: int = Field(ge=1, le=MAX_SHARDS)

    @model_validator(mode="after")
    def _within_count(self) -> Self:
        if self.index > self.count:
            refuse(("index",), f"there are only {self.count} shards")
        self.index %= self.count
        return self


class Edits(WireModel):
    settings: list[Label] = Field([], max_length=MAX_EDITS, description="Keys whose values at the base were used.")
    benchmarks: list[Name] = Field([], max_length=MAX_EDITS, description="The suite's files.")


class ResultFile(WireModel):
    """A run whose commit, branch and testbed may be left for `paceline upload` to fill."""

    format: Literal[1] = 1
    key: Label | None = Field(None, description="Makes a retry safe. Default: the hash of the run.")
    commit: Commit | None = None
    branch: Label | None = None
    pull: Pull | None = None
    testbed: Testbed | None = None
    suite: Label = "default"
    suite_path: Text | None = Field(
        None, description="The SUITE with which `paceline ab` measures it again from the repository's top."
    )
    shard: Shard | None = None
    purpose: Purpose = "regular"
    partial: bool = Field(False, description="Only some benchmarks were selected, so the others are not missing.")
    started: Time | None = Field(None, description="When measuring began. Default: when the run arrives.")
    paired_with: Sha | None = Field(None, description="The commit of the results' `baseline`. Default: `pull.base`.")
    edits: Edits | None = Field(None, description="What its pull request changes of the measuring itself.")
    ci_url: Link | None = None
    results: list[Result] = Field(min_length=1, max_length=MAX_RESULTS)

    @model_validator(mode="after")
    def _identities_differ(self) -> Self:
        seen: dict[Identity, int] = {}
        for index, result in enumerate(self.results):
            if (first := seen.setdefault(result.identity, index)) != index:
                message = f"duplicate of results[{first}], {result.identity}: give each its own name or params"
                refuse(("results", index), message)
        return self

    def to_json(self, **options: Any) -> str:
        return self.model_dump_json(exclude_none=True, **options)


class Run(ResultFile):
    """One upload: one commit, one testbed, one suite, many results."""

    commit: Commit
    branch: Label
    testbed: Testbed


class Tag(WireModel):
    """Tags are sent apart from runs, whose content must stay the same when their commit is tagged later."""

    name: Label
    lineage: list[Sha] = Field(
        min_length=1, max_length=MAX_ANCESTORS, description="Its commit, then first parents, at least as far as trunk."
    )


class Tags(WireModel):
    tags: list[Tag] = Field(max_length=MAX_TAGS)


class Receipt(BaseModel):
    """The service's answer to a run that it holds durably."""

    id: int
    url: str
    results: int
