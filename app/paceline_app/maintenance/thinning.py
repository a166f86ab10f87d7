"""What is kept of a result whose raw samples go: all that a verdict reads from them."""

import statistics
from collections.abc import Mapping

from paceline.stats.without_history import standard_error_of
from paceline.verdicts.pairs import pairs_of
from paceline.wire import LARGEST_SAMPLE, Result, Sampled, Summary


def thin(result: Result) -> int:
    """Leave each process of each side one sample, and return how many went."""
    heads = result.by_process()
    bases = result.baseline.by_process() if result.baseline else {}
    if any(len(own) > 1 for own in heads.values()):
        result.summary = _summary(result)
    values = {process: _head_value(bases.get(process), own) for process, own in heads.items()}
    dropped = _keep(result, values)
    if result.baseline:
        dropped += _keep(result.baseline, {process: statistics.median(own) for process, own in bases.items()})
    return dropped


def _summary(result: Result) -> Summary:
    raw = result.samples or []
    own = {
        "statistic": "median",
        "count": len(raw),
        "min": min(raw),
        "max": max(raw),
        "mean": min(max(statistics.fmean(raw), min(raw)), max(raw)),  # Rounding must not take it out of their range.
        "spread": min(2 * standard_error_of(list(result.by_process().values())), LARGEST_SAMPLE),
        "spread_kind": "2 standard errors",  # What a verdict takes any spread for.
    }
    return (result.summary or Summary()).model_copy(update=own)


def _head_value(bases: list[float] | None, heads: list[float]) -> float:
    """A process's median; in a pair, the value that its turns give, which the ratio of two medians would not."""
    if not bases:
        return statistics.median(heads)
    [(_, head)] = pairs_of(
        [Result.model_construct(name="", samples=heads, baseline=Sampled.model_construct(samples=bases))]
    )
    return head


def _keep(side: Sampled, values: Mapping[int, float]) -> int:
    if not side.samples:
        return 0
    dropped = len(side.samples) - len(values)
    side.samples, side.processes = list(values.values()), list(values) if side.processes else None
    return dropped
