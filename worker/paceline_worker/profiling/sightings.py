"""What an instrument saw at some stack, such as a graph break: as one side's findings, and as a change's causes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from paceline.causes.findings import Finding
from paceline.causes.profile import Frame, Function, Stack
from paceline.wire import MAX_CAUSES, Cause, Place
from paceline_worker.profiling.python_frames import PythonFrames, RawFrame

_STATEMENT = Frame(Function(name="the benchmark's statement"))
_LEAST_SHARE = 0.02  # For what lies in unchanged code.


@dataclass(frozen=True)
class Sighting:
    frames: Sequence[RawFrame]  # The outermost first.
    kind: str  # Those of one kind in one function are the same on both sides, wherever their lines have moved.
    amount: float  # Its part of the metric.
    describe: Callable[[float], str]  # Words any amount of it.


@dataclass(frozen=True)
class _Placed:
    """All the sightings of one kind at one line, as reached from one changed line."""

    origin: Frame  # The project's innermost, if the stack has any.
    blamed: Frame  # The innermost changed one, else the origin.
    sighting: Sighting

    @property
    def key(self) -> Hashable:
        return self.origin.function.key, self.sighting.kind


class Sightings:
    """`publishable` cleans a side's text, which may quote the measured code's values and paths."""

    def __init__(self, frames: PythonFrames, publishable: Callable[[int, str], str]) -> None:
        self._frames, self._publishable = frames, publishable

    def findings(self, side: int, sightings: Iterable[Sighting]) -> list[Finding]:
        """The largest first."""
        placed = _merged(replace(one, blamed=one.origin) for one in self._placed(side, sightings))
        return [Finding(**one.origin.place, detail=self._detail(side, one, one.sighting.amount)) for one in placed]

    def causes(self, base: Iterable[Sighting], head: Iterable[Sighting]) -> list[Cause]:
        """What the head has beyond the base. Of a function's several, those at an edit are taken for the new ones."""
        placed = self._placed(-1, head)
        excess: dict[Hashable, float] = defaultdict(float)
        for sign, side in ((1, placed), (-1, self._placed(0, base))):
            for one in side:
                excess[one.key] += sign * one.sighting.amount
        new = []
        for one in sorted(placed, key=lambda one: (not one.blamed.is_edited, not one.blamed.function.edits)):
            if (amount := min(one.sighting.amount, excess[one.key])) > 0:
                excess[one.key] -= amount
                new.append((one, amount))
        total = sum(amount for _, amount in new)
        causes = [self._cause(one, amount, min(1, amount / total)) for one, amount in new]
        causes.sort(key=lambda cause: -cause.share)
        return [one for one in causes if one.changed or one.share >= _LEAST_SHARE * causes[0].share][:MAX_CAUSES]

    def _cause(self, one: _Placed, amount: float, share: float) -> Cause:
        return Cause(
            **one.blamed.place,
            share=share,
            changed=bool(one.blamed.function.edits),
            callee=None if one.origin == one.blamed else Place(**one.origin.place),
            detail=self._detail(-1, one, amount),
        )

    def _detail(self, side: int, one: _Placed, amount: float) -> str:
        return self._publishable(side, one.sighting.describe(amount)).replace("\0", "")

    def _placed(self, side: int, sightings: Iterable[Sighting]) -> list[_Placed]:
        return _merged(_Placed(*_origin_and_blamed(self._frames.stack(side, one.frames)), one) for one in sightings)


def _origin_and_blamed(stack: Stack) -> tuple[Frame, Frame]:
    own = [frame for frame in stack if frame.function.kind == "project"]
    origin = (own or stack or [_STATEMENT])[-1]
    return origin, next((frame for frame in reversed(own) if frame.function.edits), origin)


def _merged(placed: Iterable[_Placed]) -> list[_Placed]:
    """The largest first."""
    groups: dict[Hashable, list[_Placed]] = defaultdict(list)
    for one in placed:
        groups[one.origin, one.blamed, one.sighting.kind].append(one)
    totals = [(group[0], sum(one.sighting.amount for one in group)) for group in groups.values()]
    totals.sort(key=lambda each: -each[1])
    return [replace(first, sighting=replace(first.sighting, amount=total)) for first, total in totals]
