"""Which functions explain a slowdown, from the two sides' profiles.

Each stack's time has owners: the changed functions on it, or else the project's. The innermost keeps what it costs for
as many calls as the other side makes, and the further calls are its caller's doing. A cause is an owner whose time
grew by more than sampling can explain.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from paceline.causes.differences import CHANGED_Z, UNCHANGED_Z, Key, sampling_variance
from paceline.causes.profile import Frame, Function, Profile, Stack
from paceline.wire import MAX_CAUSES, Cause, Place

_LEAST_SHARE = 0.1
_LEAST_CALLEE_SHARE = 0.4  # Of its cause's growth.
_MOST_BYSTANDERS = 2
_TIE = 0.85  # Callees that hold this much of the largest one's growth lie on one path.
_LEAST_EDIT_SHARE = 0.3  # Below this, the edited lines are cheap, and what follows them has become dear.


@dataclass
class _Owned:
    """The seconds that one function owns on one side."""

    function: Function | None = None
    seconds: float = 0.0
    by_line: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    by_callee: dict[Key, float] = field(default_factory=lambda: defaultdict(float))
    depths: dict[Key, int] = field(default_factory=dict)  # Of the callees.

    def add(self, stack: Stack, position: int, seconds: float) -> None:
        self.function = stack[position].function
        self.seconds += seconds
        self.by_line[stack[position].line] += seconds
        below = {frame.function.key: depth for depth, frame in enumerate(stack[position + 1 :])}
        below.pop(self.function.key, None)
        for key in below:
            self.by_callee[key] += seconds
        self.depths |= below

    @property
    def in_edits(self) -> float:
        return sum(sum(self.within(lines).values()) for lines in (self.function.edits if self.function else ()))

    def within(self, lines: tuple[int, int]) -> dict[int, float]:
        return {line: seconds for line, seconds in self.by_line.items() if lines[0] <= line < lines[1]}


def find_causes(base: Profile, head: Profile, edits_in_reach: Sequence[Function] = ()) -> list[Cause]:
    """The likeliest first. Each profile must add up to its side's measured time for one call.

    `edits_in_reach` is the head's changed code that the benchmark ran, in its setup too. A lone one is blamed for what
    grew in unchanged code, as when it builds a slower structure for that code to use.
    """
    return _Attribution(base, head).causes(edits_in_reach) if head.seconds > base.seconds > 0 else []


class _Attribution:
    def __init__(self, base: Profile, head: Profile) -> None:
        self._profiles = base, head
        self._functions = [{function.key: function for function in one.functions} for one in self._profiles]
        self._is_counted = all(any(function.calls for function in one.functions) for one in self._profiles)
        self._base, self._head = self._owned(0), self._owned(1)

    def causes(self, edits_in_reach: Sequence[Function]) -> list[Cause]:
        base, head = self._profiles
        growth = {key: owned.seconds - self._base[key].seconds for key, owned in self._head.items()}
        least = _LEAST_SHARE * (head.seconds - base.seconds)
        ranked = Counter(growth).most_common()
        grown = {key: gain for key, gain in ranked if gain > least and self._is_beyond_luck(key)}
        whole = max(head.seconds - base.seconds, sum(grown.values()))  # Other functions may have become faster.
        causes = [self._cause(key, gain, whole) for key, gain in grown.items()]
        if len(edits_in_reach) == 1 and causes and not causes[0].changed:
            return [self._indirect(edits_in_reach[0], causes)]
        if causes and not self._lies_in_edits(*next(iter(grown.items()))):
            causes += self._bystanders(edits_in_reach)
        return causes[:MAX_CAUSES]

    def _owned(self, side: int) -> dict[Key, _Owned]:
        owned: dict[Key, _Owned] = defaultdict(_Owned)
        for stack, seconds in self._profiles[side].timed_stacks():
            for position, part in self._owners(stack, side):
                owned[stack[position].function.key].add(stack, position, seconds * part)
        return owned

    def _owners(self, stack: Stack, side: int) -> Iterator[tuple[int, float]]:
        """Positions in the stack, with their parts of its time."""
        candidates = (
            [at for at, frame in enumerate(stack) if frame.function.edits]
            or [at for at, frame in enumerate(stack) if frame.function.kind == "project"]
            or list(range(len(stack)))
        )
        left = 1.0
        while candidates and left:
            position = candidates.pop()
            kept = self._kept(stack, position, candidates[-1], side) if candidates else 1.0
            yield position, left * kept
            left *= 1 - kept

    def _kept(self, stack: Stack, position: int, caller: int, side: int) -> float:
        function = stack[position].function
        if not (calls := self._calls(function.key)) or calls[side] <= calls[1 - side]:
            return 1.0
        # A new method that unchanged code finds by itself is no fault of an edit further up.
        if function.edits and not calls[1 - side] and caller != position - 1 and not stack[caller].is_edited:
            return 1.0
        return calls[1 - side] / calls[side]

    def _calls(self, key: Key) -> tuple[float, float] | None:
        """None also for a function that was sampled, and is called too rarely to have been counted."""
        before, after = (functions[key].calls or 0 if key in functions else 0 for functions in self._functions)
        return (before, after) if self._is_counted and (before or after) else None

    def _is_beyond_luck(self, key: Key) -> bool:
        """By the function's time, or by that of its edited lines, which is less and so has less sampling error."""
        owned = self._base[key], self._head[key]
        if not self._functions[1][key].edits:
            return self._grew([one.seconds for one in owned], UNCHANGED_Z)
        in_edits = [one.in_edits for one in owned]
        return self._grew([one.seconds for one in owned], CHANGED_Z) or self._grew(in_edits, CHANGED_Z)

    def _grew(self, seconds: Sequence[float], z: float) -> bool:
        sides = zip(self._profiles, seconds, strict=True)
        variance = sum(sampling_variance(part, profile.seconds, profile.samples) for profile, part in sides)
        return seconds[1] - seconds[0] > z * math.sqrt(variance)

    def _cause(self, key: Key, gain: float, whole: float) -> Cause:
        function = self._functions[1][key]
        line = self._edited_line(function, gain) if function.edits else self._grown_line(function)
        cause = Cause(**self._place(function, line), share=round(gain / whole, 3), changed=bool(function.edits))
        if found := self._callee(key, gain):
            callee, its_gain = self._functions[1][found[0]], min(found[1], gain)
            cause.callee, cause.callee_share = Place(**self._place(callee, callee.line)), round(its_gain / whole, 3)
        return cause

    def _indirect(self, edit: Function, causes: Sequence[Cause]) -> Cause:
        return Cause(
            **self._place(edit, edit.edits[0][0]),
            share=min(1.0, round(sum(cause.share for cause in causes), 3)),
            changed=True,
            callee=Place(**causes[0].model_dump(include=set(Place.model_fields))),
            callee_share=causes[0].share,
            indirect=True,
        )

    def _lies_in_edits(self, key: Key, gain: float) -> bool:
        return self._head[key].in_edits - self._base[key].in_edits >= _LEAST_EDIT_SHARE * gain

    def _bystanders(self, edits_in_reach: Sequence[Function]) -> list[Cause]:
        """Edits that take none of the time, such as a setup's, and may steer the code that does."""
        unsampled = [edit for edit in edits_in_reach if edit.key not in self._functions[1]]
        places = (self._place(edit, edit.edits[0][0]) for edit in unsampled[:_MOST_BYSTANDERS])
        return [Cause(**place, share=0, changed=True, indirect=True) for place in places]

    def _place(self, function: Function, line: int | None) -> dict[str, Any]:
        return Frame(function, line or 0).place | {"calls": self._calls(function.key)}

    def _callee(self, key: Key, gain: float) -> tuple[Key, float] | None:
        """Along the path that grew: the operator, else the first function that is called more, else the last.

        Of those that are called more, the project's say more than a library's wrappers around them.
        """
        base, head = self._base[key], self._head[key]
        growth = {callee: seconds - base.by_callee[callee] for callee, seconds in head.by_callee.items()}
        least = max(_LEAST_CALLEE_SHARE * gain, _TIE * max(growth.values(), default=0))
        if not (path := sorted((callee for callee in growth if growth[callee] >= least), key=head.depths.__getitem__)):
            return None
        operators = [callee for callee in path if self._functions[1][callee].kind == "operator"]
        called_more = [callee for callee in path if (calls := self._calls(callee)) and calls[1] > calls[0]]
        own = [callee for callee in called_more if self._functions[1][callee].kind == "project"]
        chosen = next(iter(operators or own or called_more), path[-1])
        return chosen, growth[chosen]

    def _edited_line(self, function: Function, gain: float) -> int:
        """The costliest line of the edit that grew most; else the start of the edit before the costliest line."""
        base, head = self._base[function.key], self._head[function.key]
        old_edits = base.function.edits if base.function else ()
        growth = {lines: sum(head.within(lines).values()) for lines in function.edits}
        for new, old in zip(function.edits, old_edits, strict=False):
            growth[new] -= sum(base.within(old).values())
        best = max(growth, key=growth.__getitem__)
        if growth[best] >= _LEAST_EDIT_SHARE * gain:
            return _heaviest(head.within(best))
        starts = [start for start, _ in function.edits]
        return max((start for start in starts if start <= _heaviest(head.by_line)), default=starts[0])

    def _grown_line(self, function: Function) -> int:
        base, head = self._base[function.key], self._head[function.key]
        shift = (function.line or 0) - ((base.function and base.function.line) or 0)
        return _heaviest({line: seconds - base.by_line[line - shift] for line, seconds in head.by_line.items()})


def _heaviest(by_line: dict[int, float]) -> int:
    return max(by_line, key=by_line.__getitem__)
