"""What a project chooses about its verdicts: floors, series to ignore or mute, and what gates."""

import fnmatch
import functools
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from paceline.authoring import LARGEST_FLOOR
from paceline.wire import Identity, Label, Name

MAX_PATTERNS = 1000

Pattern = Annotated[
    Name,
    Field(
        description="A glob in which only `*` and `?` are special. It must match all of a series' name, or of its "
        "label (`add [size=16] (memory)`). With two or more slashes it may also match `testbed/suite/` before either."
    ),
]
Patterns = Annotated[list[Pattern], Field(max_length=MAX_PATTERNS)]
Fraction = Annotated[float, Field(ge=0, le=LARGEST_FLOOR, allow_inf_nan=False)]
GatedVerdict = Literal["failure", "regression", "missing"]


class _Setting(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Floor(_Setting):
    pattern: Pattern
    floor: Fraction


class Gate(_Setting):
    """The rows that count towards a comparison's status. Suspects and doubts count where regressions do."""

    verdicts: list[GatedVerdict] = ["failure", "regression"]
    patterns: Patterns = ["*"]


class Requirement(_Setting):
    testbed: Label
    suite: Label | None = Field(None, description="Default: any suite.")

    def is_met_by(self, testbed: str, suite: str) -> bool:
        return self.testbed == testbed and self.suite in (None, suite)

    def __str__(self) -> str:
        return f"{self.testbed}/{self.suite}" if self.suite else self.testbed


class Policy(_Setting):
    floor: Fraction = Field(0.02, description="The smallest change that the project cares about, as a fraction.")
    resolution: Fraction = Field(0.5, gt=0, description="The slowdown that a clean comparison must have ruled out.")
    floors: list[Floor] = Field([], max_length=MAX_PATTERNS, description="Other floors; the first match applies.")
    ignore: Patterns = Field([], description="Series that get no row.")
    mute: Patterns = Field([], description="Series that keep their verdict but never count towards the status.")
    gate: Gate = Gate()
    required: list[Requirement] = Field([], max_length=MAX_PATTERNS, description="What every pull request must report.")

    def ignores(self, testbed: str, suite: str, identity: Identity) -> bool:
        return any_matches(self.ignore, testbed, suite, identity)

    def mutes(self, testbed: str, suite: str, identity: Identity) -> bool:
        return any_matches(self.mute, testbed, suite, identity)

    def gates(self, testbed: str, suite: str, identity: Identity, verdict: GatedVerdict) -> bool:
        return verdict in self.gate.verdicts and any_matches(self.gate.patterns, testbed, suite, identity)

    def unmet_by(self, reported: Collection[tuple[str, str]]) -> list[Requirement]:
        """The requirements that none of these testbeds and suites meets."""
        return [need for need in self.required if not any(need.is_met_by(*place) for place in reported)]

    def floor_for(self, testbed: str, suite: str, identity: Identity, *sides: Iterable[float | None]) -> float:
        """`sides` have the floors that their results state. The stricter side's holds: no change sets its own bar."""
        for rule in self.floors:
            if any_matches([rule.pattern], testbed, suite, identity):
                return rule.floor
        own = (min((floor for floor in side if floor is not None), default=self.floor) for side in sides)
        return min(own, default=self.floor)


@functools.lru_cache(maxsize=4 * MAX_PATTERNS)
def _compiled(pattern: str) -> re.Pattern[str]:
    # Brackets are part of ordinary names, such as pytest's `test_add[16]`, so they start no character class.
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")))


def pattern_for(identity: Identity, stream: tuple[str, str] | None = None) -> str:
    """A pattern that selects this series: on every testbed, or only in `stream`, a testbed and a suite."""
    return "/".join([*(stream or ()), str(identity)]).replace("*", "?")


def any_matches(patterns: Iterable[str], testbed: str, suite: str, identity: Identity) -> bool:
    """Whether any of the patterns selects this series. `Pattern` describes their syntax."""
    spellings: tuple[str, ...] = ()
    for pattern in patterns:
        spellings = spellings or (identity.name, str(identity))
        prefixes = ("", f"{testbed}/{suite}/") if pattern.count("/") >= 2 else ("",)
        if any(_compiled(pattern).match(prefix + spelling) for prefix in prefixes for spelling in spellings):
            return True
    return False
