"""The bytes of a block: the results of one run in up to 64 neighbouring slots.

A comparison reads all blocks of 100 runs and a trend reads one block of every run, so both are a few sequential
reads however much is stored. All numbers are little-endian. This layout is stored data: it can grow, never change.
"""

import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json, to_json

from paceline.evidence import Statement, definition_code
from paceline.wire import Cause, Result, Sampled, Summary

BLOCK_SIZE = 64
# One for each result, in slot order. The value is NaN for a failure.
SUMMARY = np.dtype([("offset", "u1"), ("value", "<f8"), ("definition", "<u4")])

_DETAIL_FIELDS = {"processes", "error", "summary", "definition", "baseline", "means", "calls", "touched", "causes"}
_DETAIL_FIELDS |= {"missing", *Statement._fields}
_details_of, _NO_DETAILS = attrgetter(*_DETAIL_FIELDS), (None,) * len(_DETAIL_FIELDS)


class Block(NamedTuple):
    summaries: bytes
    counts: bytes  # How many samples each result has, as 32-bit integers.
    samples: bytes  # All of them, one result after another, as 64-bit floats.
    details: bytes | None  # Compressed JSON: for each offset that has any, the result's rarer fields.


def blocks_of(slots: Iterable[int]) -> list[int]:
    return sorted({slot // BLOCK_SIZE for slot in slots})


def compress(document: object) -> bytes:
    return zlib.compress(to_json(document), 3)


def decompress(data: bytes) -> Any:
    return from_json(zlib.decompress(data))


def pack(results: Mapping[int, Result]) -> Block:
    """The bytes of a storage block, from its results by their offset within it."""
    summaries, counts, samples, details = [], [], array("d"), {}
    for offset, result in sorted(results.items()):
        value = result.value
        summaries.append((offset, np.nan if value is None else value, definition_code(result.definition)))
        counts.append(len(result.samples or ()))
        samples.fromlist(result.samples or [])
        if _details_of(result) != _NO_DETAILS:
            details[offset] = result.model_dump(
                include=_DETAIL_FIELDS, exclude={"baseline": {"attachments"}}, exclude_none=True
            )
    return Block(
        np.array(summaries, SUMMARY).tobytes(),
        np.array(counts, "<u4").tobytes(),
        np.asarray(samples, "<f8").tobytes(),
        compress(details) if details else None,
    )


def unpack(block: Block, offsets: Sequence[int] | None = None) -> dict[int, dict[str, Any]]:
    """The stored fields of the results at `offsets` (default: all), by offset."""
    present = np.frombuffer(block.summaries, SUMMARY)["offset"].tolist()
    bounds = [0, *accumulate(np.frombuffer(block.counts, "<u4").tolist())]
    samples = np.frombuffer(block.samples, "<f8")
    details = decompress(block.details) if block.details else {}
    return {
        offset: {"samples": samples[bounds[index] : bounds[index + 1]].tolist() or None} | details.get(str(offset), {})
        for index, offset in enumerate(present)
        if offsets is None or offset in offsets
    }


def unpack_models(block: Block, offsets: Sequence[int] | None = None) -> dict[int, dict[str, Any]]:
    """The same, with the nested fields as the models that a `Result` holds."""
    found = unpack(block, offsets)
    for stored in found.values():
        if "summary" in stored:
            stored["summary"] = Summary.model_validate(stored["summary"])
        if "baseline" in stored:
            stored["baseline"] = Sampled.model_validate(stored["baseline"])
        if "causes" in stored:
            stored["causes"] = [Cause.model_validate(cause) for cause in stored["causes"]]
    return found


def statements(details: bytes) -> dict[int, Statement]:
    """By offset, those in a block's details."""
    found = {int(offset): Statement(*map(own.get, Statement._fields)) for offset, own in decompress(details).items()}
    return {offset: one for offset, one in found.items() if one != Statement()}


def only(block: Block, offsets: Sequence[int]) -> Block:
    """The block with just the results at `offsets`, each exactly as it was stored."""
    summaries, counts = np.frombuffer(block.summaries, SUMMARY), np.frombuffer(block.counts, "<u4")
    kept = np.isin(summaries["offset"], offsets)
    samples = np.frombuffer(block.samples, "<f8")[np.repeat(kept, counts)]
    details = decompress(block.details) if block.details else {}
    details = {offset: fields for offset, fields in details.items() if int(offset) in offsets}
    return Block(
        summaries[kept].tobytes(), counts[kept].tobytes(), samples.tobytes(), compress(details) if details else None
    )


def failures(block: Block) -> int:
    return int(np.isnan(np.frombuffer(block.summaries, SUMMARY)["value"]).sum())


def most_samples(counts: bytes) -> int:
    """Of any one result in the block that has these counts."""
    return int(np.frombuffer(counts, "<u4").max())
