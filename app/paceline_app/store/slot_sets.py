"""Sets of slots: in memory the bits of an integer, and in a table those bits compressed. Both are little-endian."""

import functools
import operator
import zlib
from collections.abc import Collection, Iterable

import numpy as np

SlotSet = int


def of(slots: Collection[int]) -> SlotSet:
    flags = np.zeros(max(slots, default=0) + 1, bool)
    flags[list(slots)] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(slots: SlotSet) -> list[int]:
    found: list[int] = np.flatnonzero(np.unpackbits(np.frombuffer(_bits(slots), "u1"), bitorder="little")).tolist()
    return found


def pack(slots: SlotSet) -> bytes:
    return zlib.compress(_bits(slots)) if slots else b""


@functools.lru_cache(maxsize=256)  # Most runs hold the same series as one at the commit before.
def unpack(stored: bytes) -> SlotSet:
    return int.from_bytes(zlib.decompress(stored), "little") if stored else 0


def union(stored: Iterable[bytes]) -> SlotSet:
    return functools.reduce(operator.or_, map(unpack, set(stored)), 0)


def _bits(slots: SlotSet) -> bytes:
    return slots.to_bytes((slots.bit_length() + 7) // 8, "little")
