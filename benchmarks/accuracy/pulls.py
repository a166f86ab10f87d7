"""Replays trunk's commits as pull requests, as they were and with slowdowns planted, and counts what is flagged.

Only *steady* series count: those whose level, with hindsight, is the same after the commit as before it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.histories import Matrix, StreamHistory
from benchmarks.accuracy.other_rules import Rule
from paceline.comparison import Comparison, Row
from paceline.evidence import Evidence, RunMatrix
from paceline.policy import Policy
from paceline.stats import nanstats
from paceline.stats.nanstats import Flags, Indices
from paceline.verdicts import judge

REGRESSIONS, WITH_SUSPECTS = "Paceline", "Paceline, with suspects"
SLOWDOWNS = (0.05, 0.1, 0.25, 0.5, 1.0)
BROAD_SLOWDOWN, DOUBLING = 0.5, 1.0
MIN_HISTORY = 20
HINDSIGHT = 7  # Commits on each side whose medians are compared. The commit itself is in neither.
MIN_STEADY_TOLERANCE = 0.03


@dataclass
class Rates:
    """Named proportions, each as the list of its trials."""

    trials: dict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))

    def add(self, name: str, outcomes: Iterable[object]) -> None:
        self.trials[name] += map(bool, outcomes)

    def rate(self, name: str) -> float:
        return float(np.mean(self.trials[name])) if self.trials[name] else np.nan


def pooled(scores: Iterable[Mapping[str, Rates]]) -> dict[str, Rates]:
    """The trials of several replays together, by rule."""
    total: dict[str, Rates] = defaultdict(Rates)
    for by_rule in scores:
        for rule, rates in by_rule.items():
            for name, outcomes in rates.trials.items():
                total[rule].add(name, outcomes)
    return total


def replay(
    stream: StreamHistory, seed: int, *, pulls: int = 100, history: int = 100, rules: Mapping[str, Rule] = {}
) -> dict[str, Rates]:
    """By rule, the trials of the stream's last `pulls` commits, each judged with the `history` commits before it."""
    random = np.random.default_rng(seed)
    scores: dict[str, Rates] = defaultdict(Rates)
    for commit in range(MIN_HISTORY, len(stream.values) - HINDSIGHT)[-pulls:]:
        if len(steady := _steady_series(stream.values, commit)):
            _PullRequest(stream, range(max(0, commit - history), commit), steady, rules).score(random, scores)
    return scores


def _steady_series(values: Matrix, commit: int) -> Indices:
    """The series measured at the commit and its parent whose median moves by less than their noise, or than 3%."""
    logs = np.log(values)
    before, after = logs[commit - HINDSIGHT : commit], logs[commit + 1 : commit + 1 + HINDSIGHT]
    differences = np.abs(np.diff(logs[commit - MIN_HISTORY : commit], axis=0))
    noise = nanstats.MAD_TO_DEVIATION * nanstats.median(differences) / np.sqrt(2)
    steady = np.abs(nanstats.median(after) - nanstats.median(before)) < np.fmax(noise, MIN_STEADY_TOLERANCE)
    measured = (nanstats.count(before) >= 5) & (nanstats.count(after) >= 5)
    return np.flatnonzero(steady & measured & ~np.isnan(logs[commit - 1] + logs[commit]))


class _Judged(NamedTuple):
    rows: dict[int, Row]  # Paceline's, by column.
    flags: dict[str, Flags]  # By rule.
    clean: dict[str, bool]  # By rule. Another tool's pull request is clean when it flags nothing.


@dataclass(frozen=True)
class _PullRequest:
    stream: StreamHistory
    history: range  # Its commits. The head is the next one.
    steady: Indices
    rules: Mapping[str, Rule]

    def score(self, random: np.random.Generator, scores: dict[str, Rates]) -> None:
        """Judge it four times: unaltered, and with a few series, one series and most series made slower."""
        steady, width = self.steady, len(self.stream.series)
        rows, flags, clean = self._judged(steady[:0], 0.0)
        scores[REGRESSIONS].add("covered", (_covers_zero(rows[column]) for column in steady if column in rows))
        for rule, flagged in flags.items():
            scores[rule].add("false alarms", [flagged[steady].any()])
            scores[rule].add("green", [clean[rule]])

        few = random.choice(steady, np.clip(len(steady) // 8, 1, 10), replace=False)
        sizes = random.choice(SLOWDOWNS, len(few))
        _, flags, clean = self._judged(few, sizes)
        for rule, flagged in flags.items():
            scores[rule].add("false green", [clean[rule]] if sizes.max() >= DOUBLING else [])
            scores[rule].add("caught", flagged[few])
            scores[rule].add("bystanders", [flagged[np.setdiff1d(steady, few)].any()])
            for size in SLOWDOWNS:
                scores[rule].add(f"+{size:.0%}", flagged[few[sizes == size]])

        one, size = random.choice(steady, 1), random.choice(SLOWDOWNS)
        for rule, flagged in self._judged(one, size)[1].items():
            scores[rule].add("alone", flagged[one])

        most = np.flatnonzero(random.random(width) < random.choice([0.6, 1.0]))
        _, flags, clean = self._judged(most, BROAD_SLOWDOWN)
        for rule, flagged in flags.items():
            scores[rule].add("false green", [clean[rule]] if np.isin(most, steady).any() else [])
            scores[rule].add("broad", [flagged[np.intersect1d(most, steady)].any()])

    def _judged(self, slowed: Indices, sizes: Matrix | float) -> _Judged:
        """The outcome once these series are slower by these fractions."""
        stream, sign = self.stream, self.stream.sign
        head = stream.values[self.history.stop].copy()
        head[slowed] *= (1 + sizes) ** sign[slowed]

        columns = {series.identity: column for column, series in enumerate(stream.series)}
        judgement = judge([self._evidence(head)], Policy())
        rows = {columns[row.identity]: row for row in judgement.rows}
        verdicts = np.array([rows[column].verdict if column in rows else "" for column in columns.values()])
        flags = {REGRESSIONS: verdicts == "regression", WITH_SUSPECTS: np.isin(verdicts, ["regression", "suspect"])}
        for name, rule in self.rules.items():
            flags[name] = np.zeros(len(head), bool)
            for column in self.steady:
                past = stream.values[self.history, column]
                flags[name][column] = rule(past[~np.isnan(past)], head[column], sign[column])
        is_clean = Comparison.of("base", "head", judgement.rows, doubts=judgement.doubts).status == "clean"
        clean = {name: not flags[name].any() for name in self.rules} | {REGRESSIONS: is_clean, WITH_SUSPECTS: is_clean}
        return _Judged(rows, flags, clean)

    def _evidence(self, head: Matrix) -> Evidence:
        """What the service would know when the pull request arrives: no later commit, and no raw samples."""
        head_run = self._runs([self.history.stop])
        head_run.values[0] = head
        return Evidence(
            testbed="replay",
            suite=self.stream.name,
            series=self.stream.series,
            history=self._runs(self.history),
            base=self._runs(self.history[-1:]),
            head=head_run,
            later=self._runs([]),
            base_results=lambda _: {},
            head_results=lambda _: {},
        )

    def _runs(self, commits: Sequence[int]) -> RunMatrix:
        hosts = [self.stream.hosts[commit] for commit in commits]
        runs = RunMatrix.blank([str(commit) for commit in commits], hosts, len(self.stream.series))
        runs.values[:] = self.stream.values[list(commits)]
        return runs


def _covers_zero(row: Row) -> bool:
    return row.interval is not None and row.interval[0] <= 0 <= row.interval[1]
