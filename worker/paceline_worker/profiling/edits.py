"""The lines in which the two versions of a function differ, in any language."""

import difflib
from collections.abc import Sequence

Ranges = tuple[tuple[int, int], ...]
NumberedLines = Sequence[tuple[int, bytes]]  # A function's lines of code on one side; none on a side that lacks it.


def edits_between(base: NumberedLines, head: NumberedLines) -> tuple[Ranges, Ranges]:
    """Each side's `Function.edits`. Indentation counts only where nothing else differs."""
    for normalised in (bytes.strip, bytes.rstrip):
        old, new = ([normalised(text) for _, text in side] for side in (base, head))
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if hunks := [bounds for tag, *bounds in opcodes if tag != "equal"]:
            break
    return (
        tuple(_as_lines(base, start, end) for start, end, _, _ in hunks),
        tuple(_as_lines(head, start, end) for _, _, start, end in hunks),
    )


def _as_lines(lines: NumberedLines, start: int, end: int) -> tuple[int, int]:
    first = lines[min(start, len(lines) - 1)][0] if lines else 0
    return first, lines[end - 1][0] + 1 if end > start else first
