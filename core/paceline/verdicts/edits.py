"""What a comparison says when the change edits its own measuring."""

from collections.abc import Iterable

from paceline.text import listed
from paceline.wire import Edits

_MOST_NAMED = 4


def edit_notes(of_runs: Iterable[Edits | None]) -> list[str]:
    stated = [edits for edits in of_runs if edits]
    notes = []
    if keys := sorted({key for edits in stated for key in edits.settings}):
        notes.append(
            f"This edits Paceline's settings, which counts only once it has landed: {listed(keys, _MOST_NAMED)}"
        )
    if files := sorted({file for edits in stated for file in edits.benchmarks}):
        notes.append(f"This edits the benchmarks themselves: {listed(files, _MOST_NAMED)}")
    return notes
