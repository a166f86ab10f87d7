"""Series through time, ready to draw: on one axis of commits, with their noise, steps and failures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from paceline.change_text import ChangeText
from paceline.stats import nanstats
from paceline.stats.nanstats import Floats, Indices
from paceline_app.analysis import history, series, trunk_ratios
from paceline_app.analysis.moves import why_dismissed
from paceline_app.analysis.series import LocatedSeries, SeriesReport
from paceline_app.analysis.trunk_window import SIGMA_PER_MEDIAN_DIFFERENCE
from paceline_app.errors import InvalidError
from paceline_app.store import events, results, revisions
from paceline_app.store.changes import StoredChange
from paceline_app.store.commits import StoredCommit, find_all
from paceline_app.store.database import Connection
from paceline_app.store.events import Event
from paceline_app.store.pinned_views import TrendControls
from paceline_app.store.projects import Project
from paceline_app.store.ratios import Ratio
from paceline_app.store.trunk import MeasuredCommit
from paceline_app.web.views import facts, proposals
from paceline_app.web.views.facts import FactChange
from paceline_app.web.views.proposals import Proposal

_LEVEL_REACH, _NOISE_REACH = 7, 20
_BAND_SIGMAS = 2
_FEWEST_FOR_BAND = 5
_MAGNITUDE = 10
_LISTED_STEPS = 50


@dataclass(frozen=True)
class MarkedStep:
    at: int  # An index into `Trend.commits`.
    change: StoredChange
    event: Event
    previous: str  # The cause lies after this, up to `commit`.
    commit: StoredCommit

    @property
    def is_range(self) -> bool:
        return self.commit.parent != self.previous


@dataclass
class Line:
    """The arrays have an entry for each commit at which the series has a value."""

    series: SeriesReport
    at: Indices  # Indices into `Trend.commits`.
    values: Floats
    runs: Indices
    failures: list[tuple[int, int]]  # A commit's index and a run's id.
    steps: list[MarkedStep]
    proposals: list[Proposal] = field(default_factory=list)
    ratios: list[tuple[int, Ratio]] = field(default_factory=list)  # Each with its commit's index.
    repeats: dict[int, dict[int, float]] = field(default_factory=dict)  # At a commit with several runs, their values.

    @property
    def is_empty(self) -> bool:
        return not (len(self.values) or self.failures or self.proposals or self.ratios)

    def text_of(self, step: MarkedStep) -> ChangeText:
        return ChangeText.between(step.change.before, step.change.after, self.series.unit, self.series.better)

    def counts(self, step: MarkedStep) -> bool:
        """Whether a step may be called worse or better: not if it was dismissed or muted."""
        is_excused = self.text_of(step).is_worse and not step.change.regression
        return not (is_excused or why_dismissed(step.change, step.event.state == "not-real"))

    def band(self) -> tuple[Floats, Floats] | None:
        """Where nineteen values in twenty lie. It breaks at each step."""
        if len(self.values) < _FEWEST_FOR_BAND:
            return None
        cuts = np.searchsorted(self.at, [step.at for step in self.steps if step.change.kind == "step"])
        stretches = [part for part in np.split(self.values[:, None], np.unique(cuts)) if len(part)]
        level = np.vstack([nanstats.running_median(part, _LEVEL_REACH) for part in stretches])[:, 0]
        moves = np.abs(np.diff(self.values, prepend=self.values[1])) / np.where(level == 0, 1, np.abs(level))
        noise = (
            SIGMA_PER_MEDIAN_DIFFERENCE * nanstats.running_median(moves[:, None], _NOISE_REACH)[:, 0] * np.abs(level)
        )
        return level - _BAND_SIGMAS * noise, level + _BAND_SIGMAS * noise

    def thinned(self, most: int) -> Indices:
        """About `most` entries: the least and greatest of each stretch, the ends, and both sides of each step."""
        if len(self.values) <= most:
            return np.arange(len(self.values))
        kept = [0, len(self.values) - 1]
        for start, end in pairwise(np.linspace(0, len(self.values), most // 2 + 1).astype(int).tolist()):
            kept += [start + int(self.values[start:end].argmin()), start + int(self.values[start:end].argmax())]
        for after in np.searchsorted(self.at, [step.at for step in self.steps]).tolist():
            kept += [after - 1, after]
        return np.unique(np.clip(kept, 0, len(self.values) - 1))

    def level_after(self, step: MarkedStep) -> float:
        """Where a step's mark belongs among the points. The levels of a proven one are its pairs', which differ."""
        if not (step.change.in_turn and len(self.values)):
            return step.change.after
        if step.at <= self.at[-1]:
            return float(np.interp(step.at, self.at, self.values))
        return float(self.values[-1]) * (1 + (self.text_of(step).change or 0))

    def value_at(self, commit_index: int) -> float:
        """At that commit, else at the nearest before it, else the first."""
        return float(self.values[max(0, int(np.searchsorted(self.at, commit_index, "right")) - 1)])


@dataclass(frozen=True)
class Trend:
    commits: list[StoredCommit]  # The axis, oldest first.
    lines: list[Line]
    fact_changes: list[tuple[str, FactChange]]  # With the testbed; `at` is an index into `commits`.
    unplaced: list[str]  # The bases of the pull request's runs that belong at none of these commits.

    @property
    def spans_magnitudes(self) -> bool:
        """Whether, on a linear scale, the lower values would lie flat on the chart's floor."""
        levels: dict[str, list[float]] = {}
        for line in self.lines:
            if len(line.values):
                levels.setdefault(line.series.unit, []).extend([line.values.min(), line.values.max()])
        return any(max(own) > _MAGNITUDE * min(own) > 0 for own in levels.values())

    @property
    def newest_steps(self) -> list[tuple[Line, MarkedStep]]:
        every = [(line, step) for line in self.lines for step in line.steps]
        return sorted(every, key=lambda pair: -pair[1].at)[:_LISTED_STEPS]

    def index_of(self, sha: str) -> int | None:
        return next((index for index, commit in enumerate(self.commits) if commit.sha.startswith(sha)), None)


def of_series(
    connection: Connection, project: Project, chosen: Sequence[LocatedSeries], controls: TrendControls
) -> Trend:
    branch, last = controls.branch, controls.last
    groups = list(series.by_stream(chosen))
    histories = [
        history.measured_commits(connection, project, stream, known.slots_of(columns), branch, last)
        for stream, known, columns in groups
    ]
    is_trunk = branch in (None, project.settings.trunk)
    paired = [
        trunk_ratios.shown(connection, project, stream, [known.slots[each] for each in columns], last)
        if is_trunk
        else []
        for stream, known, columns in groups
    ]
    by_sha = {each.commit.sha: each.commit for measured in histories for each in measured}
    # Ratios that are older than the newest points would lie where no point is shown.
    start = min(each.position for each in by_sha.values()) if last and len(by_sha) >= last else -math.inf
    by_sha |= {commit.sha: commit for own in paired for commit, _ in own if commit.position >= start}
    axis = sorted(by_sha.values(), key=lambda commit: (commit.position, commit.sha))
    commit_indices = {commit.sha: commit_index for commit_index, commit in enumerate(axis)}
    lines, fact_changes, unplaced = {}, [], []
    for (stream, known, columns), measured, ratios in zip(groups, histories, paired, strict=True):
        own = [LocatedSeries(stream, known, column) for column in columns]
        for each, line in zip(own, _lines(connection, project, own, measured, commit_indices), strict=True):
            line.ratios = [
                (commit_indices[one.sha], one) for _, one in ratios if one.slot == each.slot and one.sha in by_sha
            ]
            lines[each.key] = line
        if controls.pull is not None:
            placed = proposals.of_stream(connection, project, own, controls.pull, commit_indices)
            unplaced += placed.unplaced
            for each, found in zip(own, placed.by_series, strict=True):
                lines[each.key].proposals = found
        newest = [each.runs[-1] for each in measured if each.runs]
        for change in facts.changes(connection, [run.id for run in newest]):
            fact_changes.append((stream.testbed, change._replace(at=commit_indices[newest[change.at].sha])))
    ordered = [lines[key] for key in dict.fromkeys(each.key for each in chosen)]
    return Trend(axis, ordered, fact_changes, list(dict.fromkeys(unplaced)))


def with_commit_resolved(
    connection: Connection, project: Project, trend: Trend, controls: TrendControls
) -> TrendControls:
    """`relative` may name its commit by a tag, or name one that is not shown."""
    if not controls.relative or trend.index_of(controls.relative) is not None:
        return controls
    if not (named := revisions.find(connection, project.id, controls.relative, "relative")):
        raise InvalidError.at("relative", f"the project has no commit or tag {controls.relative}")
    return controls.model_copy(update={"relative": named.lineage[0]})


def measured_earlier(
    connection: Connection, project: Project, chosen: Sequence[LocatedSeries], trend: Trend, controls: TrendControls
) -> set[str]:
    """The keys of the series that have nothing at the commits shown, but do at older ones."""
    empty = {line.series.key for line in trend.lines if line.is_empty} if controls.last else set()
    wanted = [each for each in chosen if each.key in empty]
    whole = of_series(connection, project, wanted, TrendControls(branch=controls.branch))
    return {line.series.key for line in whole.lines if not line.is_empty}


def _lines(
    connection: Connection,
    project: Project,
    own: list[LocatedSeries],
    measured: list[MeasuredCommit],
    commit_indices: dict[str, int],
) -> list[Line]:
    stream, known, _ = own[0]
    columns = [each.column for each in own]
    every_run = [run for each in measured for run in each.runs]
    matrix = results.matrix(connection, known, [[run] for run in every_run], columns)
    run_ids = np.array([run.id for run in every_run], dtype=np.intp)
    commit_of_run = np.array([commit_indices[run.sha] for run in every_run], dtype=np.intp)
    steps = _steps(connection, project, stream.id, [each.slot for each in own], commit_indices)
    lines = []
    for index, each in enumerate(own):
        rows = np.flatnonzero(~np.isnan(matrix.values[:, index]))
        at, values, newest = _pooled(commit_of_run[rows], matrix.values[rows, index])
        failed = np.flatnonzero(matrix.failed[:, index])
        failures = list(zip(commit_of_run[failed].tolist(), run_ids[failed].tolist(), strict=True))
        its_steps = [step for step in steps if step.change.slot == each.slot]
        repeats = _repeats(commit_of_run[rows], run_ids[rows], matrix.values[rows, index])
        lines.append(Line(each.report(), at, values, run_ids[rows][newest], failures, its_steps, repeats=repeats))
    return lines


def _pooled(commit_indices: Indices, values: Floats) -> tuple[Indices, Floats, Indices]:
    """Each commit's index, the median of its repeats, and the index of the newest of them."""
    at, counts = np.unique(commit_indices, return_counts=True)
    newest = np.cumsum(counts) - 1
    ordered = values[np.lexsort((values, commit_indices))]
    first = newest + 1 - counts
    return at, (ordered[first + (counts - 1) // 2] + ordered[first + counts // 2]) / 2, newest


def _repeats(commit_indices: Indices, run_ids: Indices, values: Floats) -> dict[int, dict[int, float]]:
    found: dict[int, dict[int, float]] = {}
    for row in np.flatnonzero(np.bincount(commit_indices)[commit_indices] > 1).tolist():
        found.setdefault(commit_indices.item(row), {})[run_ids.item(row)] = values.item(row)
    return found


def _steps(
    connection: Connection, project: Project, stream_id: int, slots: list[int], commit_indices: dict[str, int]
) -> list[MarkedStep]:
    every = events.changes_of_series(connection, project.id, {stream_id: slots})
    found = [each for each in every if each.change.sha in commit_indices]
    by_id = {event.id: event for event in events.with_ids(connection, project.id, {each.event_id for each in found})}
    ranges = [each.change.ends for each in found]
    graph = find_all(connection, project.id, {sha for _, sha in ranges})
    return [
        MarkedStep(
            commit_indices[each.change.sha],
            each.change,
            by_id[each.event_id],
            previous,
            graph.get(sha, StoredCommit(sha)),
        )
        for each, (previous, sha) in reversed(list(zip(found, ranges, strict=True)))
    ]
