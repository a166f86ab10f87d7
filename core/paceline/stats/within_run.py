"""How two results of one run differ, such as eager and compiled, and how sure that is.

The samples of one process say little about another, so the interval comes from the widest view that there is: how the
same ratio moves between trunk's runs, how it moves between this run's rounds, or else what runs do in other projects.
"""

import math
import statistics
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from scipy import special

from paceline.stats.effects import LARGE_EFFECT
from paceline.stats.paired import BEYOND_LUCK, CONFIDENCE, FAMILY_WISE_ALPHA, MIN_DEVIATION, PairedTest
from paceline.stats.without_history import ONE_PROCESS_SIZE, PRIOR_MARGIN, SAMPLE_Z, standard_error_of
from paceline.wire import Result

Basis = Literal["exact", "history", "rounds", "prior", "none"]
Outcome = Literal["worse", "better", "same", "unclear"]

LEAST_RUNS = 8  # Of trunk's, for the noise of a ratio.
_RECENT_RUNS = 5


class Difference(NamedTuple):
    outcome: Outcome
    basis: Basis
    repeats: int = 0  # Of trunk's runs, or of rounds.
    interval: tuple[float, float] | None = None  # Of value / reference − 1.


class _Estimate(NamedTuple):
    """In log ratios."""

    basis: Basis
    repeats: int
    low: float
    high: float
    is_significant: bool


def difference(
    result: Result, reference: Result, history: Sequence[tuple[float, float]], floor: float, ratios: int
) -> Difference:
    """How `result` stands to `reference`. Neither may have failed.

    `history` has the values of both in trunk's other runs, in order. The false-positive rate is shared by `ratios`.
    """
    value, base = result.value or 0, reference.value or 0
    moved: Outcome = "worse" if (value > base) == (result.direction == "lower") else "better"
    is_small = abs(value - base) <= floor * abs(base)
    if all(one.counts_exactly and len(set(one.samples or ())) == 1 for one in (result, reference)):
        return Difference("same" if is_small else moved, "exact")
    if min(value, base) <= 0:
        return Difference("unclear", "none")
    effect, alpha = _log_ratio(value, base), FAMILY_WISE_ALPHA / ratios / 2  # Either way counts.
    own = _by_rounds(effect, result, reference, alpha) or _by_prior(effect, result, reference)
    is_borne_out = own.is_significant if own else abs(effect) > LARGE_EFFECT
    on_trunk = _by_history(effect, history, alpha, is_borne_out)
    if not (deciding := on_trunk or own):  # Rounds share a host, so trunk decides where it shows what hosts do.
        return Difference("unclear", "none")
    found = [deciding, own] if own and own.basis == "rounds" else [deciding]
    widest = max(found, key=lambda one: one.high - one.low)
    low, high = (math.expm1(min(end, 700)) for end in (widest.low, widest.high))
    outcome: Outcome = "same" if -floor <= low and high <= floor else "unclear"
    if deciding.is_significant and low * high > 0 and not is_small:
        outcome = moved
    return Difference(outcome, widest.basis, widest.repeats, (low, high))


def _log_ratio(value: float, base: float) -> float:
    return math.log(value) - math.log(base)


def _by_history(
    effect: float, history: Sequence[tuple[float, float]], alpha: float, is_borne_out: bool
) -> _Estimate | None:
    """`is_borne_out` says that the run's own samples would tell the ratio too."""
    effects = [_log_ratio(value, base) for value, base in history if value > 0 and base > 0]
    if (runs := len(effects)) < LEAST_RUNS:
        return None
    # From one run to the next, so that a lasting step in the ratio counts once, and not as noise in half of the runs.
    noise = math.sqrt(statistics.fmean((after - before) ** 2 for before, after in pairwise(effects)) / 2)
    noise, freedom = max(noise, MIN_DEVIATION), (runs - 1) * 2 / 3  # Neighbouring differences share a run.
    margin, threshold = (-float(special.stdtrit(freedom, tail)) * noise for tail in ((1 - CONFIDENCE) / 2, alpha))
    never_differed = all(one * effect > 0 for one in effects) and 0.5 ** (runs + 1) < alpha  # A sign test.
    # Real runs have far more outliers than a t-test allows for, so one run alone is never enough.
    is_repeated = statistics.median(effects[-_RECENT_RUNS:]) * math.copysign(1, effect) > margin
    is_significant = never_differed or (abs(effect) > threshold and (is_repeated or is_borne_out))
    return _Estimate("history", runs, effect - margin, effect + margin, is_significant)


def _by_rounds(effect: float, result: Result, reference: Result, alpha: float) -> _Estimate | None:
    own, other = result.by_process(), reference.by_process()
    pairs = [(statistics.median(own[number]), statistics.median(other[number])) for number in own.keys() & other.keys()]
    if len(pairs) < 2 or min(map(min, pairs)) <= 0:
        return None
    test = PairedTest.of([_log_ratio(*pair) for pair in pairs])
    low, high = test.interval()
    is_beyond_luck = max(test.least, -test.most) > BEYOND_LUCK / test.pairs
    is_significant = is_beyond_luck or abs(test.effect) > test.critical_effect(alpha)
    # The table shows the ratio of its two cells, which is not quite the mean of the rounds' ratios.
    return _Estimate("rounds", test.pairs, min(low, effect), max(high, effect), is_significant)


def _by_prior(effect: float, result: Result, reference: Result) -> _Estimate | None:
    """As a comparison judges one process against one other, and more strictly where the host's speed wandered."""
    if any(len(one.samples or ()) < 2 for one in (result, reference)):
        return None
    errors = (standard_error_of(list(one.by_process().values())) / (one.value or 1) for one in (result, reference))
    error, spreads = math.hypot(*errors), (_spread(result), _spread(reference))
    margin = math.hypot(PRIOR_MARGIN, 2 * error, max(spreads))
    threshold = math.hypot(min(ONE_PROCESS_SIZE + sum(spreads), LARGE_EFFECT), SAMPLE_Z * error)
    return _Estimate("prior", 0, effect - margin, effect + margin, abs(effect) > threshold)


def _spread(result: Result) -> float:
    """From the first decile to the last. A busy host holds one speed for many samples, so their median hides that."""
    low, *_, high = statistics.quantiles(result.samples or (), n=10, method="inclusive")
    return min(_log_ratio(high, low), LARGE_EFFECT) if low > 0 else LARGE_EFFECT
