"""Which series need another pair. It asks of the very results that are stored, so the service agrees."""

from collections import Counter
from collections.abc import Sequence

from paceline.stats.paired import BEYOND_LUCK
from paceline.text import plural
from paceline.verdicts.paired import (
    BRIEF_PAIRS,
    MIN_PAIRS_TO_CLEAR,
    MIN_PAIRS_TO_STOP,
    is_regression,
    is_settled,
    paired_effect,
)
from paceline.wire import Identity, Result
from paceline_worker.measuring.harness import Harness
from paceline_worker.measuring.plan import Plan

_FEWEST_EXACT_PAIRS = 3  # A number that is said to be exact settles at once, so it must first be seen to repeat.
_MOST_LATE_PAIRS = 3  # That a harness takes after the budget has ended.


class Stopping:
    """Made after the first pair and the instruments, when the comparison's rows are known."""

    def __init__(self, harnesses: Sequence[Harness], plan: Plan) -> None:
        self._plan = plan
        results = [
            result for one in harnesses for result in one.tally.results() if not self._ignores(one, result.identity)
        ]
        self._own_rows = len(results)
        self._rows = plan.other_rows + len(results) * (plan.shard.count if plan.shard else 1)
        self._untouched = sum(result.touched is False for result in results)
        self._late_pairs: Counter[Harness] = Counter()

    def unsettled(self, harness: Harness, pairs: int) -> list[Identity]:
        def needs_more(result: Result) -> bool:
            if result.error:  # It ran, but gave a number that cannot be stored.
                return False
            if pairs < max(self._plan.least_pairs, _FEWEST_EXACT_PAIRS if result.counts_exactly else 1):
                return True
            return not is_settled(result, self._floor(harness, result), self._rows, self._untouched)

        tally = harness.tally
        return [one for one in tally.repeatable() if not self._ignores(harness, one) and needs_more(tally.result(one))]

    def obvious(self, harness: Harness, unsettled: Sequence[Identity]) -> list[Identity]:
        """Those that get another pair although the budget has ended, since very few would prove them regressions."""
        self._late_pairs[harness] += 1
        if not self._plan.settles_obvious or self._late_pairs[harness] > _MOST_LATE_PAIRS:
            return []
        size = BEYOND_LUCK / MIN_PAIRS_TO_STOP
        return [one for one in unsettled if paired_effect(harness.tally.result(one)) > size]

    def regressions(self, harness: Harness, series: Sequence[Identity]) -> list[Identity]:
        """Those of the series that the pairs prove worse, the largest first."""
        results = [harness.tally.result(one) for one in series if not self._ignores(harness, one)]
        worse = [r for r in results if is_regression(r, self._floor(harness, r), self._rows, self._untouched)]
        return [result.identity for result in sorted(worse, key=paired_effect, reverse=True)]

    def forecast(self, first_pair: float, left: float) -> str:
        """How long measuring will take, as far as the first pair tells."""
        pairs = max(self._plan.least_pairs, BRIEF_PAIRS if self._untouched == self._own_rows else MIN_PAIRS_TO_CLEAR)
        run = "runs" if self._untouched == 1 else "run"
        untouched = f", of which {self._untouched:,} {run} nothing that changed" * bool(self._untouched)
        rows = plural(self._own_rows, "row")
        took, most = f"The first pair took {first_pair:.0f} s for {rows}{untouched}.", self._plan.most_pairs
        if most and most <= pairs:
            return f"{took} Measuring stops after {plural(most - 1, 'more pair')} at most."
        return f"{took} Settling them takes {plural(pairs - 1, 'more pair')} at least, and ends within {left:.0f} s."

    def _floor(self, harness: Harness, result: Result) -> float:
        return self._plan.floor_of(harness.suite.name, result)

    def _ignores(self, harness: Harness, identity: Identity) -> bool:
        return self._plan.policy.ignores(self._plan.testbed, harness.suite.name, identity)
