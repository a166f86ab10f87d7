"""How far each series moved, and how firmly the evidence says so."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from paceline.stats.gaps import Flags, Floats, Indices


class Grade(IntEnum):
    BETTER = -1
    SAME = 0
    FLAKY = 1
    SUSPECT = 2
    WORSE = 3


class Basis(IntEnum):
    """What a grade rests on."""

    TRUNK = 0  # The series' noise on trunk.
    SHIFT = 1  # The whole run moved, by more than hosts move it.
    DIP = 2  # Only the base itself, which broke with the runs before it.
    ONE_RUN = 3  # Only some of the head's runs.
    PRIOR = 4  # What runs usually do in other projects.
    EXACT = 5  # The metric repeats exactly.


class Floors(NamedTuple):
    """The smallest moves that the project cares about, as positive costs."""

    worse: Floats
    better: Floats

    def at(self, columns: Flags | Indices) -> "Floors":
        return Floors(self.worse[columns], self.better[columns])


@dataclass(frozen=True)
class Moves:
    """One entry for each series, in costs."""

    rise: Floats  # The best estimate of what the change itself did.
    margin: Floats  # Half the width of its 95% interval.
    detectable: Floats  # The rise that would be graded WORSE; NaN when none could be.
    noise: Floats  # NaN when trunk has not shown it.
    grade: Indices
    basis: Indices

    @classmethod
    def blank(cls, series: int) -> Self:
        rise, margin, detectable, noise = np.full((4, series), np.nan)
        return cls(rise, margin, detectable, noise, np.zeros(series, np.intp), np.zeros(series, np.intp))

    def put(self, columns: Flags | Indices, moves: "Moves") -> None:
        for field in fields(self):
            getattr(self, field.name)[columns] = getattr(moves, field.name)

    def raise_to(self, grade: Grade, where: Flags, basis: Basis) -> Flags:
        """Returns the series that this raised."""
        raised: Flags = where & (self.grade < grade)
        self.grade[raised] = grade
        self.basis[raised] = basis
        return raised
