"""What the search of trunk history reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Change:
    """A lasting move of one series. A drift crept from row `previous` to row `at`."""

    column: int
    at: int  # The row of the first point at the new level.
    previous: int  # The last measured row at the old level.
    before: float  # Levels, in the series' own units.
    after: float
    confidence: float  # From 0 to 1.
    kind: Literal["step", "drift"]

    @property
    def change(self) -> float | None:
        """after / before − 1; None from zero."""
        return self.after / self.before - 1 if self.before else None
