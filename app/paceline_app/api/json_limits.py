"""The outline of a JSON text, found without building anything from it.

Parsing can take a hundred times the text's size in memory, so what is too deep or has too many parts stops here.
"""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paceline.formats.source import MAX_NESTING
from paceline_app.errors import InvalidError, TooLargeError

MAX_VALUES = 4_000_000
MAX_STRUCTURES = 1_500_000
QUOTE, COMMA, COLON, OPEN, CLOSE = range(1, 6)

_CHUNK = 2**17
_KINDS = dict(zip(b'",:[{]}', (QUOTE, COMMA, COLON, OPEN, OPEN, CLOSE, CLOSE), strict=True))
_KIND_OF_BYTE = bytes(_KINDS.get(byte, 0) for byte in range(256))
_STEP_OF_KIND = np.array([0, 0, 0, 0, 1, -1], np.int32)


class Marks(NamedTuple):
    """The punctuation outside strings in one stretch of the text."""

    positions: NDArray[np.intp]
    kinds: NDArray[np.uint8]
    depths: NDArray[np.int32]  # After each mark.

    @property
    def structures(self) -> NDArray[np.bool_]:
        """Which marks stand for an object, a list or a field."""
        found: NDArray[np.bool_] = (self.kinds == OPEN) | (self.kinds == COLON)
        return found


def marks_of(file: IO[bytes], most_structures: int = MAX_STRUCTURES) -> Iterator[Marks]:
    """Raises as soon as the text passes a limit. Whether it is valid JSON is for the parser to say."""
    values = structures = depth = 0
    for positions, kinds in _punctuation(file):
        marks = Marks(positions, kinds, _STEP_OF_KIND[kinds].cumsum(dtype=np.int32) + depth)
        depth = int(marks.depths[-1])
        if marks.depths.max() > MAX_NESTING:
            raise InvalidError.at("body", f"nested deeper than the limit of {MAX_NESTING} levels")
        yield marks
        values += int(np.count_nonzero(kinds == COMMA))
        structures += int(np.count_nonzero(marks.structures))
        check_count(values, MAX_VALUES, "samples and other values")
        check_count(structures, most_structures, "objects, lists and fields")


def check_count(count: int, limit: int, what: str, field: str = "body") -> None:
    if count > limit:
        raise TooLargeError.at(field, f"more than the limit of {limit:,} {what}")


def _punctuation(file: IO[bytes]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.uint8]]]:
    start, in_string, escaped = 0, False, False
    file.seek(0)
    while chunk := file.read(_CHUNK):
        if escaped:
            chunk = b"_" + chunk[1:]
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        escaped = chunk.endswith(b"\\")
        every = np.frombuffer(chunk.translate(_KIND_OF_BYTE), np.uint8)
        positions = np.flatnonzero(every != 0)
        kinds = every[positions]
        is_quote = kinds == QUOTE
        inside = np.logical_xor.accumulate(is_quote) ^ in_string
        if len(inside):
            in_string = bool(inside[-1])
        if (outside := ~(inside | is_quote)).any():
            yield positions[outside] + start, kinds[outside]
        start += len(chunk)
