"""Plants known steps in a history's own noise, and scores what `find_changes` reports."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from benchmarks.accuracy.histories import Matrix, StreamHistory
from paceline.stats import nanstats
from paceline.stats.steps import Change, find_changes

COMMITS = 120
MIN_COMMITS = 60
MEDIAN_RADIUS = 10  # Wide enough to leave the noise whole.
BLOCK = 3  # Commits that stay together in the shuffle, which keeps some autocorrelation.
SPACING = 10  # Commits between steps, and from a step to either end.
SMALLEST, LARGEST, BROAD = 0.03, 1.0, 0.5
TOLERANCE = 2  # A report within this many commits of a step is right.
CONFIDENT = 0.9

PlantedStep = tuple[int, int]  # Its column and its row.


@dataclass
class StepCounts:
    planted: int = 0
    reported: int = 0
    right: int = 0
    exact: int = 0  # Reported at the very commit.
    confident: int = 0
    confident_and_right: int = 0
    broad_planted: int = 0
    broad_found: int = 0

    @property
    def precision(self) -> float:
        return self.right / max(self.reported, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.planted, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(self.planted + self.reported, 1)


def total(counts: Iterable[StepCounts]) -> StepCounts:
    return StepCounts(*map(sum, zip(*map(astuple, counts), strict=True)))


def noise_of(stream: StreamHistory) -> Matrix:
    """The newest commits as logarithms less their running median, for the noisy series that nearly all of them have."""
    logs = np.log(stream.values[-COMMITS:, [not series.exact for series in stream.series]])
    logs = logs[:, nanstats.count(logs) >= 0.9 * len(logs)]
    return logs - nanstats.running_median(logs, MEDIAN_RADIUS)


def trial(noise: Matrix, seed: int) -> StepCounts:
    """Shuffle the commits, give a third of the series one or two steps, and search. Then add a step to every series."""
    random = np.random.default_rng(seed)
    commits, width = noise.shape
    blocks = np.array_split(np.arange(commits), commits // BLOCK)
    logs = noise[np.concatenate([blocks[index] for index in random.permutation(len(blocks))])]

    broad_row = int(random.integers(2 * SPACING, commits - 2 * SPACING))
    steps = []
    for column in random.choice(width, max(1, width // 3), replace=False).tolist():
        for row in _step_rows(random, commits):
            size = np.log1p(np.exp(random.uniform(np.log(SMALLEST), np.log(LARGEST))))
            logs[row:, column] += random.choice([-1, 1]) * size
            steps.append((column, row))
    changes = find_changes(np.exp(logs))
    right = _matching(changes, steps)

    logs[broad_row:] += np.log1p(BROAD)
    broad_found = _matching(find_changes(np.exp(logs)), [(column, broad_row) for column in range(width)])
    return StepCounts(
        planted=len(steps),
        reported=len(changes),
        right=len(right),
        exact=sum((change.column, change.at) in steps for change in right),
        confident=sum(change.confidence >= CONFIDENT for change in changes),
        confident_and_right=sum(change.confidence >= CONFIDENT for change in right),
        broad_planted=width,
        broad_found=len(broad_found),
    )


def _step_rows(random: np.random.Generator, commits: int) -> list[int]:
    rows = np.arange(SPACING, commits - SPACING)
    first = int(random.choice(rows))
    second = int(random.choice(rows[np.abs(rows - first) >= SPACING]))
    return [first, second] if random.random() < 0.5 else [first]


def _matching(changes: Sequence[Change], steps: Sequence[PlantedStep]) -> list[Change]:
    """For each step that was found, the nearest report. Any further report of it is a false one."""
    found = []
    for column, row in steps:
        near = [change for change in changes if change.column == column and abs(change.at - row) <= TOLERANCE]
        if near:
            found.append(min(near, key=lambda change: abs(change.at - row)))
    return found
