"""The lines in which the two versions of a function differ, in any language."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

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


def find_moves(
    files: Iterable[Path], names_in: Callable[[int, Path], Collection[str]]
) -> dict[tuple[int, Path, str], tuple[Path, Path]]:
    """The base's and the head's file of each function that left one of `files` for another, by side, file and name.

    Of several with one name, those move that stay in a file of the same name, as when a folder is renamed.
    """
    lone: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for path in files:
        names = [set(names_in(side, path)) for side in (0, 1)]
        for name in names[0] ^ names[1]:
            lone[name][name in names[1]].append(path)
    moves = {}
    for name, (left, arrived) in lone.items():
        for old in left:
            fitting = arrived if len(left) == len(arrived) == 1 else [new for new in arrived if new.name == old.name]
            if len(fitting) == 1:
                moves[0, old, name] = moves[1, fitting[0], name] = old, fitting[0]
    return moves


def _as_lines(lines: NumberedLines, start: int, end: int) -> tuple[int, int]:
    first = lines[min(start, len(lines) - 1)][0] if lines else 0
    return first, lines[end - 1][0] + 1 if end > start else first
