"""Scores the overall change between two commits: on real ranges that have no step, and with a change planted."""

from collections.abc import Iterator, Sequence
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.histories import Matrix, StreamHistory
from paceline.stats.overall import CONTEXT, Move, OverallChange, overall_change
from paceline.stats.steps import find_changes

MIN_COMMITS = 30
LONGEST = 100  # Commits in a range.
SMALLEST, LARGEST = 0.02, 0.5


class Outcome(NamedTuple):
    found: OverallChange
    truth: float

    @property
    def is_covered(self) -> bool:
        return bool(self.found.low <= self.truth <= self.found.high)


class RangeScores(NamedTuple):
    excludes_zero: float  # Of the ranges with no step,
    margin: float  # and their intervals' median half-width.
    covered: float  # Of the planted changes,
    found: float  # and those that were given their direction.


def score(stream: StreamHistory, seed: int, trials: int) -> RangeScores | None:
    """None for a history that is too short."""
    if len(stream.values) < MIN_COMMITS:
        return None
    quiet, changed = list(stepless(stream, seed, trials)), list(planted(stream, seed, trials))
    if not (quiet and changed):
        return None
    return RangeScores(
        mean(not each.is_covered for each in quiet),
        median((each.found.high - each.found.low) / 2 for each in quiet),
        mean(each.is_covered for each in changed),
        mean(each.found.direction == ("higher" if each.truth > 0 else "lower") for each in changed),
    )


def stepless(stream: StreamHistory, seed: int, trials: int) -> Iterator[Outcome]:
    """Ranges of the history as it is, each with the series in which no change was found there."""
    random, moves = np.random.default_rng(seed), _moves(stream.values)
    for _ in range(trials):
        base, head = _range(random, len(stream.values))
        values = stream.values.copy()
        values[:, [move.column for move in moves if move.previous < head and move.at > base]] = np.nan
        if found := _reported(values, base, head, moves, stream.sign):
            yield Outcome(found, 0.0)


def planted(stream: StreamHistory, seed: int, trials: int) -> Iterator[Outcome]:
    """One step in all series, or in a third of them, in a history whose own changes were taken out.

    The commits keep their order, and so their spells of slow hosts. Changes are searched for afresh.
    """
    random = np.random.default_rng(seed)
    level = (stream.values**stream.sign)[:, np.isnan(stream.values).mean(axis=0) <= 0.1]
    commits, width = level.shape
    for move in _moves(level):
        level[:, move.column] /= move.ratio ** move.done_by(np.arange(commits))
    for trial in range(trials if width else 0):
        base, head = _range(random, commits)
        size = random.choice([-1, 1]) * np.log1p(np.exp(random.uniform(np.log(SMALLEST), np.log(LARGEST))))
        columns = random.choice(width, max(1, width // 3) if trial % 2 else width, replace=False)
        values = level.copy()
        values[random.integers(base, head) + 1 :, columns] *= np.exp(size)
        if found := _reported(values, base, head, _moves(values), np.ones(width)):
            yield Outcome(found, float(size) * len(columns) / width)


def _moves(values: Matrix) -> list[Move]:
    return list(map(Move.of, find_changes(values)))


def _range(random: np.random.Generator, commits: int) -> tuple[int, int]:
    """Of a length that is uniform in its logarithm. One in four ends at the newest commit, as a new release does."""
    length = int(np.exp(random.uniform(0, np.log(min(LONGEST, commits - 1)))))
    head = commits - 1 if random.random() < 0.25 else int(random.integers(length, commits))
    return head - length, head


def _reported(values: Matrix, base: int, head: int, moves: Sequence[Move], signs: Matrix) -> OverallChange | None:
    """From the rows that the service reads."""
    rows = np.arange(len(values))
    rows = rows[np.minimum(np.abs(rows - base), np.abs(rows - head)) <= CONTEXT]
    return overall_change(values[rows], base, head, moves, signs=signs, rows=rows)
