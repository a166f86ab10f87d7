"""The lines in which the two versions of a function differ, in any language."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

Ranges = tuple[tuple[int, int], ...]


class Source(NamedTuple):
    """A function's text on one side. It has no lines on a side that lacks it."""

    first_line: int = 0
    lines: Sequence[bytes] = ()


def edits_between(base: Source, head: Source) -> tuple[Ranges, Ranges]:
    """Each side's `Function.edits`. Indentation counts only where nothing else differs."""
    for normalised in (bytes.strip, bytes.rstrip):
        old, new = (list(map(normalised, side.lines)) for side in (base, head))
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if hunks := [bounds for tag, *bounds in opcodes if tag != "equal"]:
            break
    return (
        tuple((base.first_line + start, base.first_line + end) for start, end, _, _ in hunks),
        tuple((head.first_line + start, head.first_line + end) for _, _, start, end in hunks),
    )
