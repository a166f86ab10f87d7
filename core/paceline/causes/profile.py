"""Where one side's time goes in one benchmark, whichever profiler found it. It is stored as an attachment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, ValidationError, model_validator
from pydantic_core import to_json

from paceline.wire import LARGEST_SAMPLE, Label, Line, Name, Sampled

ATTACHMENT = "profile"
EXPIRED = {"expired": True}  # What retention leaves in its place.
MAX_STACKS = 1000
MAX_DEPTH = 128
MAX_BYTES = 512 * 1024  # As JSON. A new profile takes half at most, which leaves room for what is added to it.

Amount = Annotated[float, Field(ge=0, le=LARGEST_SAMPLE)]


class Function(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: Name  # Qualified. An operator's ends with its arguments' dtypes and shapes.
    file: Name | None = None  # From the repository's top for the project's, and from the import path for a library's.
    line: Line | None = None  # Of its definition.
    kind: Literal["project", "library", "operator"] = "library"
    calls: Amount | None = None  # In one call of the benchmark, where they were counted.
    # The lines in which it differs from the other side's, as ranges that exclude their end. A function of both sides
    # has equally many on each, so a range is empty where the other side has lines of its own.
    edits: tuple[tuple[Line, Line], ...] = ()

    @property
    def key(self) -> tuple[str | None, str]:
        """The same on both sides, wherever its lines have moved."""
        return self.file, self.name


class Frame(NamedTuple):
    function: Function
    line: int = 0  # The one that is running; 0 when unknown.

    @property
    def is_edited(self) -> bool:
        return any(start <= self.line < end for start, end in self.function.edits)

    @property
    def place(self) -> dict[str, Any]:
        """The fields of a `Place`, and so of a cause or a finding."""
        function, in_project = self.function, self.function.kind == "project"
        return {"function": function.name, "file": function.file, "line": self.line or None, "in_project": in_project}


Stack = tuple[Frame, ...]  # The outermost first. It is empty for time in the benchmark's own loop.


def _read_frames(frames: object) -> object:
    return [frame.split(":") for frame in frames.split(" ", MAX_DEPTH) if frame] if isinstance(frames, str) else frames


# Each frame as an index of `functions` and a line. They are stored as one text, `0:12 3:40`: as lists, those of one
# deep profile would pass the service's limit on the parts of a result.
_Frames = Annotated[
    list[tuple[int, Line]],
    Field(max_length=MAX_DEPTH),
    BeforeValidator(_read_frames),
    PlainSerializer(lambda frames: " ".join(f"{index}:{line}" for index, line in frames), when_used="json"),
]


class Profile(BaseModel):
    profiler: Label
    samples: int | None = Field(None, ge=1, le=10**12)  # None where the profiler counts, and has no sampling error.
    functions: list[Function] = Field(max_length=MAX_STACKS * MAX_DEPTH)
    stacks: list[tuple[_Frames, Amount]] = Field(max_length=MAX_STACKS)  # With the seconds of one call that end there.

    @classmethod
    def of(cls, profiler: str, seconds: Mapping[Stack, float], samples: int | None = None) -> Self:
        """Within the bounds: the lightest stacks are cut short, so that their time stays with their callers."""
        kept = _bounded(seconds, MAX_STACKS)
        while True:
            functions = dict.fromkeys(frame.function for stack in kept for frame in stack)
            index = {function: position for position, function in enumerate(functions)}
            stacks = [([(index[function], line) for function, line in stack], spent) for stack, spent in kept.items()]
            profile = cls(profiler=profiler, samples=samples, functions=list(functions), stacks=stacks)
            if len(to_json(profile.as_attachment())) <= MAX_BYTES // 2:
                return profile
            if len(kept) > 1:
                kept = _bounded(kept, len(kept) * 3 // 4)
            else:
                kept = {stack[: len(stack) // 2]: spent for stack, spent in kept.items()}

    @classmethod
    def attached_to(cls, side: Sampled | None) -> Self | None:
        """None also for an attachment of this name that is something else, since anyone may have written it."""
        try:
            return cls.model_validate(((side and side.attachments) or {}).get(ATTACHMENT))
        except ValidationError:
            return None

    def as_attachment(self) -> dict[str, Any]:
        return {ATTACHMENT: self.model_dump(mode="json", exclude_defaults=True)}

    @property
    def seconds(self) -> float:
        return sum(spent for _, spent in self.stacks)

    def scaled_to(self, seconds: float) -> Self:
        """With the same shares, of a call that takes so long."""
        factor = seconds / self.seconds if self.seconds else 0
        stacks = [(frames, float(f"{spent * factor:.5g}")) for frames, spent in self.stacks]
        return self.model_copy(update={"stacks": stacks})

    def timed_stacks(self) -> Iterator[tuple[Stack, float]]:
        for frames, spent in self.stacks:
            yield tuple(Frame(self.functions[index], line) for index, line in frames), spent

    @model_validator(mode="after")
    def _frames_have_functions(self) -> Self:
        if any(not 0 <= index < len(self.functions) for frames, _ in self.stacks for index, _ in frames):
            raise ValueError("a frame names a function that is not listed")
        return self


def is_profile(attachment: object) -> bool:
    """Whether it is meant as one of these. A suite may attach anything else under the same name."""
    return isinstance(attachment, dict) and attachment.keys() >= {"profiler", "functions", "stacks"}


def is_expired(side: Sampled) -> bool:
    return (side.attachments or {}).get(ATTACHMENT) == EXPIRED


def _bounded(seconds: Mapping[Stack, float], most: int) -> dict[Stack, float]:
    kept: dict[Stack, float] = defaultdict(float)
    for stack, spent in seconds.items():
        # Of a deep recursion, the ends tell who asked and what it costs.
        kept[stack if len(stack) <= MAX_DEPTH else stack[: MAX_DEPTH // 2] + stack[-MAX_DEPTH // 2 :]] += spent
    while (excess := len(kept) - most) > 0:
        for stack in sorted(filter(None, kept), key=kept.__getitem__)[:excess]:
            kept[stack[:-1]] += kept.pop(stack)
    return kept
