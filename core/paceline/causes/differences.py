"""Two profiles side by side, as a tree of calls and as operators under their lines. Either may be shown alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from paceline.causes.profile import Frame, Function, Profile
from paceline.wire import Place, Sampled

Key = tuple[str | None, str]

# In standard errors. A diff has few functions, and a profile has hundreds to find luck in.
CHANGED_Z, UNCHANGED_Z = 3.0, 4.0
_LEAST_DIFFERENCE = 0.02  # Of the whole call's. A profiler that counts has no sampling error to pass.


def sampling_variance(part: float, whole: float, samples: int | None) -> float:
    """Of the seconds that a profile gives to a part of a call. It is 0 where the profiler counts."""
    if not samples or not whole:
        return 0.0
    share = (min(part / whole, 1) * samples + 1) / (samples + 2)
    return whole**2 * share * (1 - share) / samples


@dataclass
class Call:
    """A function under one chain of callers, with the seconds that it and its callees take on each side."""

    function: Function | None  # As the head has it, if it does. None for the root, which is the benchmark's call.
    base: float = 0.0
    head: float = 0.0
    callees: dict[Key, "Call"] = field(default_factory=dict)

    @property
    def weight(self) -> float:
        return max(self.base, self.head)

    def walk(self, depth: int = 0) -> Iterator[tuple[int, "Call"]]:
        """Each before its callees, the heaviest of those first."""
        yield depth, self
        for callee in sorted(self.callees.values(), key=lambda call: -call.weight):
            yield from callee.walk(depth + 1)


class OperatorAtLine(NamedTuple):
    caller: Frame | None  # The project's innermost, else the innermost; with its line at the head, if it runs there.
    operator: Function
    base: float
    head: float


class ProfilePair:
    """`is_proven` says that the timing found a change. Without that, the sides differ only by noise."""

    def __init__(self, base: Profile | None, head: Profile, is_proven: bool = False) -> None:
        self.base, self.head, self.is_proven = base, head, is_proven and base is not None
        self._before, self._after = ({one.key: one for one in side.functions} if side else {} for side in (base, head))
        self._seconds = base.seconds if base else 0, head.seconds

    @classmethod
    def of(cls, base: Sampled | None, head: Sampled, is_proven: bool = False) -> Self | None:
        """None unless the head has a profile."""
        profile = Profile.attached_to(head)
        return cls(Profile.attached_to(base), profile, is_proven) if profile else None

    @property
    def by_side(self) -> dict[str, Profile]:
        return ({"base": self.base} if self.base else {}) | {"head": self.head}

    def evident_difference(self, function: Function | None, base: float, head: float) -> float | None:
        """The seconds that a part of the call has gained; None where chance could explain them."""
        if not self.base or not self.is_proven:
            return None
        before, after = self._seconds
        variance = sampling_variance(base, before, self.base.samples) + sampling_variance(
            head, after, self.head.samples
        )
        luck = (CHANGED_Z if function and function.edits else UNCHANGED_Z) * math.sqrt(variance)
        return head - base if abs(head - base) > max(luck, _LEAST_DIFFERENCE * abs(after - before)) else None

    def calls(self, function: Function) -> tuple[float | None, float | None]:
        """In all of one call; None where unknown. Every operator is recorded, while a function may escape sampling."""
        absent = 0 if function.kind == "operator" and function.calls else None
        before, after = (side.get(function.key) for side in (self._before, self._after))
        return before.calls if before else absent, after.calls if after else absent

    def place(self, function: Function, line: int | None = None) -> Place:
        """A function that only the base ran has no line at the head."""
        is_at_head = function.key in self._after
        return Place.model_construct(
            function=function.name,
            file=function.file,
            line=(line or function.line) if is_at_head else None,
            in_project=is_at_head and function.kind == "project",
        )

    def call_tree(self) -> Call:
        root = Call(None)
        for profile in filter(None, (self.head, self.base)):
            for stack, seconds in profile.timed_stacks():
                calls = [root]
                for function, _ in stack:
                    calls.append(calls[-1].callees.setdefault(function.key, Call(self._newest(function))))
                for call in calls:
                    call.head += seconds * (profile is self.head)
                    call.base += seconds * (profile is self.base)
        return root

    def operators(self) -> list[OperatorAtLine]:
        """The costliest first."""
        after = _operator_seconds(self.head)
        before: dict[tuple[Frame | None, Function], float] = defaultdict(float)
        lines = defaultdict(list)
        for caller, operator in after:
            if caller:
                lines[caller.function.key, operator.key].append(caller.line)
        for (caller, operator), seconds in _operator_seconds(self.base).items():
            moved = caller and self._at_head(caller, lines[caller.function.key, operator.key])
            before[moved, self._newest(operator)] += seconds
        found = [OperatorAtLine(*key, before[key], after.get(key, 0)) for key in dict.fromkeys([*after, *before])]
        return sorted(found, key=lambda each: -max(each.base, each.head))

    def _newest(self, function: Function) -> Function:
        return self._after.get(function.key, function)

    def _at_head(self, frame: Frame, likely: Sequence[int]) -> Frame:
        """Where a line of the base went. Within an edit, that is one of the `likely` lines if any is there."""
        old, new = frame.function, self._newest(frame.function)
        shift = (new.line or 0) - (old.line or 0)
        for (start, end), (new_start, new_end) in zip(old.edits, new.edits, strict=False):
            if start <= frame.line < end:
                return Frame(new, next((line for line in likely if new_start <= line < new_end), new_start))
            if frame.line >= end:
                shift = new_end - end
        return Frame(new, max(frame.line + shift, 0) if frame.line else 0)


def _operator_seconds(profile: Profile | None) -> dict[tuple[Frame | None, Function], float]:
    found: dict[tuple[Frame | None, Function], float] = defaultdict(float)
    for stack, seconds in profile.timed_stacks() if profile else ():
        if operator := next((frame.function for frame in stack if frame.function.kind == "operator"), None):
            callers = [frame for frame in stack if frame.function.kind != "operator"]
            own = [frame for frame in callers if frame.function.kind == "project"]
            found[next(reversed(own or callers), None), operator] += seconds
    return found
