"""What a page shows of a result's profiles: the flame graph's data, and operators under their lines."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from paceline.causes.differences import Call, OperatorAtLine, ProfilePair
from paceline.causes.profile import Frame, Function, is_expired
from paceline.causes.wording import describe_calls, location
from paceline.forges.links import ForgeLinks
from paceline.units import SECONDS, format_value
from paceline.wire import Place, Sampled
from paceline_report.wording import signed

_MOST_FRAMES = 3000
_MOST_OPERATORS = 20
_SHADES = (0.15, 0.5)  # The parts of a frame's time at which its difference takes on a deeper shade.


class Download(NamedTuple):
    text: str
    address: str
    file_name: str = ""  # Default: as the address's server says.


class OperatorRow(NamedTuple):
    name: str
    base: float
    head: float
    difference: float | None  # None unless it is evident.
    calls: str


@dataclass(frozen=True)
class ProfileView:
    """`pair` is None once retention has dropped the profile."""

    pair: ProfilePair | None
    sha: str | None = None  # The commit whose lines the head's profile names.
    downloads: Sequence[Download] = field(default_factory=list)

    @classmethod
    def of(cls, base: Sampled | None, head: Sampled, is_proven: bool, sha: str | None) -> Self | None:
        """None where the head was never profiled."""
        pair = ProfilePair.of(base, head, is_proven)
        return cls(pair, sha) if pair or is_expired(head) else None

    @property
    def has_base(self) -> bool:
        return bool(self.pair and self.pair.base)

    def flame(self, forge: ForgeLinks) -> dict[str, Any]:
        """For flame.js: the heaviest frames, each before its callees, and the functions that they share."""
        pair = self.pair
        assert pair
        walked = list(pair.call_tree().walk())
        by_weight = sorted(range(len(walked)), key=lambda index: (-walked[index][1].weight, walked[index][0]))
        kept = [walked[index] for index in sorted(by_weight[:_MOST_FRAMES])]
        indices = {function: index for index, function in enumerate(dict.fromkeys(call.function for _, call in kept))}
        return {
            "functions": [self._described(pair, function, forge) for function in indices],
            "frames": [[depth, indices[call.function], *_amounts(pair, call)] for depth, call in kept],
        }

    def _described(self, pair: ProfilePair, function: Function | None, forge: ForgeLinks) -> dict[str, Any]:
        if not function:
            return {"name": "One call", "kind": "project"}
        place = pair.place(function)
        before, after = pair.calls(function)
        fields = {
            "name": function.name,
            "kind": function.kind,
            "where": location(place),
            "address": forge.line(self.sha, place),
            "changed": bool(function.edits),
            "calls": describe_calls((before, after) if pair.base else (after,), unknown=""),
        }
        return {name: value for name, value in fields.items() if value}

    def operators(self) -> tuple[list[tuple[Place | None, list[OperatorRow]]], int]:
        """The lines with their operators, those that evidently grew first, and how many operators are left out."""
        pair = self.pair
        assert pair
        found = [(each, pair.evident_difference(None, each.base, each.head)) for each in pair.operators()]
        found = [(each, difference) for each, difference in found if each.head or difference]
        found.sort(key=lambda item: -abs(item[1] or 0))
        lines: dict[Frame | None, list[OperatorRow]] = {}
        for each, difference in found[:_MOST_OPERATORS]:
            calls = _calls_at(pair, each, [other for other, _ in found])
            row = OperatorRow(each.operator.name, each.base, each.head, difference, calls)
            lines.setdefault(each.caller, []).append(row)
        listed = [(caller and pair.place(*caller), rows) for caller, rows in lines.items()]
        return listed, max(0, len(found) - _MOST_OPERATORS)


def _calls_at(pair: ProfilePair, own: OperatorAtLine, every: Sequence[OperatorAtLine]) -> str:
    """An operator's calls are counted for the whole benchmark, so they are a line's only if no other calls it."""
    if sum(other.operator.key == own.operator.key for other in every) > 1:
        return "–"
    before, after = pair.calls(own.operator)
    return describe_calls((before, after) if pair.base and before != after else (after,))


def _amounts(pair: ProfilePair, call: Call) -> list[Any]:
    """Each side's seconds, the shade (below zero for the better), and those three in words."""
    difference = pair.evident_difference(call.function, call.base, call.head) or 0
    shade = 1 + bisect.bisect(_SHADES, abs(difference) / call.weight) if difference else 0
    shade *= 1 if difference > 0 else -1
    words = [format_value(seconds, SECONDS) for seconds in (call.base, call.head)]
    return [
        *(float(f"{seconds:.6g}") for seconds in (call.base, call.head)),
        shade,
        *words,
        signed(difference, SECONDS),
    ]
