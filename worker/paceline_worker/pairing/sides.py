"""What is compared."""

from dataclasses import dataclass
from pathlib import Path

from paceline.wire import Commit


@dataclass(frozen=True)
class Side:
    """A checkout, an interpreter, or both."""

    folder: Path | None = None  # The checkout. Measuring works on a copy, and leaves it as it is.
    commit: Commit | None = None
    python: str | None = None  # Default: the `Launch`'s.
    origin: Path | None = None  # The working tree it came from, at which an editable install may point.
    uncommitted: bool = False  # Then `commit` is a label made from the files, and its parent is git's HEAD.
