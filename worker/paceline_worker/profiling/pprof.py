"""Reads the CPU profile that a Go program writes. Newer Go has to compile `go tool pprof` first, for many seconds."""

import gzip
from collections import Counter
from dataclasses import dataclass, field
from typing import Annotated

from pure_protobuf.annotations import Field
from pure_protobuf.message import BaseMessage

from paceline_worker.profiling.symbols import NativeFrame, NativeStacks

NAME = "pprof"
RATE = 100  # Samples a second of CPU time. Go has no flag for it.


# What is needed of profile.proto. Texts are indices into the table of strings, and the innermost frame comes first.
@dataclass
class _Sample(BaseMessage):
    locations: Annotated[list[int], Field(1)] = field(default_factory=list)
    values: Annotated[list[int], Field(2)] = field(default_factory=list)  # The count, and then its nanoseconds.


@dataclass
class _Line(BaseMessage):
    function: Annotated[int, Field(1)] = 0
    number: Annotated[int, Field(2)] = 0


@dataclass
class _Location(BaseMessage):
    id: Annotated[int, Field(1)] = 0
    lines: Annotated[list[_Line], Field(4)] = field(default_factory=list)


@dataclass
class _Function(BaseMessage):
    id: Annotated[int, Field(1)] = 0
    name: Annotated[int, Field(2)] = 0
    file: Annotated[int, Field(4)] = 0


@dataclass
class _Profile(BaseMessage):
    samples: Annotated[list[_Sample], Field(2)] = field(default_factory=list)
    locations: Annotated[list[_Location], Field(4)] = field(default_factory=list)
    functions: Annotated[list[_Function], Field(5)] = field(default_factory=list)
    strings: Annotated[list[str], Field(6)] = field(default_factory=list)


def read_stacks(written: bytes) -> NativeStacks:
    """How often each stack was seen. Raises `ValueError` when it is no profile."""
    try:
        return _stacks(_Profile.loads(gzip.decompress(written)))
    except (OSError, EOFError, LookupError) as error:
        raise ValueError(f"not a profile of Go's: {error}") from None


def _stacks(profile: _Profile) -> NativeStacks:
    functions = {one.id: (profile.strings[one.name], profile.strings[one.file]) for one in profile.functions}
    locations = {
        one.id: [NativeFrame(*functions[line.function], line.number) for line in one.lines] for one in profile.locations
    }
    stacks: NativeStacks = Counter()
    for sample in profile.samples:
        frames = [frame for location in sample.locations for frame in locations[location]]
        stacks[tuple(frame for frame in reversed(frames) if frame.name)] += sample.values[0]
    return stacks
