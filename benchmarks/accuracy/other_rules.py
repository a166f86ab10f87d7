"""The default regression rules of other tools, restated in a few lines each. The tools themselves are not run.

A rule takes one series' history without gaps, oldest first, its new value, and 1 where lower is better or else -1.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from benchmarks.accuracy.histories import Matrix

Rule = Callable[[Matrix, float, float], bool]


def fixed_threshold(history: Matrix, value: float, sign: float) -> bool:
    """More than 10% worse than the last value."""
    return bool((value / history[-1]) ** sign > 1.1)


def github_action_benchmark(history: Matrix, value: float, sign: float) -> bool:
    """More than twice as bad as the last value."""
    return bool((value / history[-1]) ** sign > 2)


def bencher(history: Matrix, value: float, sign: float) -> bool:
    """Its documented recipe: outside the one-sided 99% prediction interval of the last 64 values."""
    recent = history[-64:]
    count = len(recent)
    if count < 2 or not (deviation := recent.std(ddof=1)):
        return False
    limit = special.stdtrit(count - 1, 0.99) * deviation * math.sqrt(1 + 1 / count)
    return bool(sign * (value - recent.mean()) > limit)


def conbench(history: Matrix, value: float, sign: float) -> bool:
    """A z-score above 5 against the last 100 values, less lone outliers. Nobody marks changes of distribution.

    Outliers are found with the whole window's statistics, where Conbench uses rolling ones.
    """
    kept = history[-100:]
    differences = np.diff(kept)
    if len(differences) >= 4:
        low, high = np.quantile(differences, [0.05, 0.95])
        usual = differences[(low <= differences) & (differences <= high)]
        jumps = np.abs(differences - usual.mean()) > 5 * usual.std(ddof=1)
        kept = kept[~np.concatenate([[False], jumps[:-1] & jumps[1:], [False]])]
    if len(kept) < 2:
        return False
    earlier_means = np.cumsum(kept)[:-1] / np.arange(1, len(kept))
    deviation = np.append(0, kept[1:] - earlier_means).std(ddof=1)
    return bool(deviation > 0 and sign * (value - kept.mean()) / deviation > 5)


RULES: dict[str, Rule] = {
    "github-action-benchmark": github_action_benchmark,
    "Conbench": conbench,
    "Bencher": bencher,
    "A fixed 10%": fixed_threshold,
}
