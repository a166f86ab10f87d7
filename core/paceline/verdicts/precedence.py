"""Which row stands where a series has both paired and unpaired results: evidence gives way only to better evidence."""

from collections.abc import Sequence
from dataclasses import replace

from paceline.comparison import Row
from paceline.verdicts.paired import MIN_PAIRS_TO_CLEAR
from paceline.verdicts.pairs import pairs_of
from paceline.verdicts.rows import slowdown
from paceline.wire import Result


def better_of(paired: Row, unpaired: Row | None, results: Sequence[Result]) -> Row:
    """The row that the series gets. `results` are the paired ones."""
    if unpaired is None or paired.verdict in ("failure", "regression"):
        return paired
    if paired.verdict == "missing":
        return unpaired
    if paired.verdict in ("trunk", "added"):  # The base did not run, so there is no pair.
        return _standing(unpaired, "measuring in turn failed at the base")
    if unpaired.verdict == "failure":
        reason = "Failed by itself, and ran when measured in turn with the base"
        return replace(paired, verdict="suspect", reason=reason, error=unpaired.error)
    is_open = paired.verdict == "suspect" or paired.unresolved or paired.touched is False
    if unpaired.verdict == "regression" and is_open and not _refutes(paired, unpaired, results):
        return _standing(unpaired, "measuring in turn has not settled it")
    return paired


def _standing(unpaired: Row, why: str) -> Row:
    return replace(unpaired, reason=f"{unpaired.reason}; {why}")


def _refutes(paired: Row, unpaired: Row, results: Sequence[Result]) -> bool:
    """Whether enough pairs put the slowdown below the least that the unpaired results allow."""
    if not paired.interval or (paired.touched is not False and len(pairs_of(results)) < MIN_PAIRS_TO_CLEAR):
        return False
    claimed = unpaired.interval or [unpaired.change or 0]
    return max(slowdown(paired, end) for end in paired.interval) < min(slowdown(unpaired, end) for end in claimed)
