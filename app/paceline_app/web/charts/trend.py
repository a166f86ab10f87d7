"""Series through time, and their ratios."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from paceline.change_text import ChangeText
from paceline.text import listed, plural, short_sha
from paceline.units import format_value
from paceline_app.store.pinned_views import TrendControls
from paceline_app.web.charts.labels import Json, axis_of, line_names, plain, value_axis
from paceline_app.web.urls import Urls
from paceline_app.web.views.proposals import Proposal
from paceline_app.web.views.trends import Line, MarkedStep, Trend
from paceline_report import wording

_MOST_POINTS = 2400  # Of one chart. SVG grows slow beyond a few thousand.
_MOST_TICKS = 11
_MOST_LISTED = 4


@dataclass(frozen=True)
class TrendCharts:
    trend: Trend
    url: Urls
    controls: TrendControls

    @cached_property
    def log(self) -> bool:
        scale = self.controls.scale
        return scale == "log" if scale else self.trend.spans_magnitudes and self._relative_to is None

    @cached_property
    def drawn(self) -> list[Json]:
        """One chart for each metric and unit, and below it one of the ratios, if there are any."""
        groups = defaultdict(list)
        for line in self.trend.lines:
            if not line.is_empty:
                groups[axis_of(line.series), self._reference(line) is None].append(line)
        found = []
        for lines in groups.values():
            if any(len(line.values) or line.failures or line.proposals for line in lines):
                found.append(self._chart(lines))
            if any(line.ratios for line in lines):
                found.append(self._ratio_chart(lines))
        return found

    def notes(self) -> Iterator[str]:
        """Where the charts differ from what the controls ask for."""
        if self.log and any(chart.get("logY") is False for chart in self.drawn):
            yield "A chart with zero or negative values stays linear, since a log scale would leave them out."
        if not self.controls.relative or not self.drawn:
            return
        at, commit = self._relative_to, short_sha(self.controls.relative)
        if at is None:
            yield f"{commit} is not among the commits shown, so values are in their own units. Choose one that is."
            return
        measured = [line for line in self.trend.lines if len(line.values)]
        if raw := [line for line in measured if self._reference(line) is None]:
            yield f"Zero or negative at {commit}, and so drawn in their own units: {self._listed(raw)}."
        if absent := [line for line in measured if at not in line.at and self._reference(line)]:
            names = self._listed(absent)
            yield f"Not measured at {commit}, and so relative to the last value before it, or else the first: {names}."

    @cached_property
    def _relative_to(self) -> int | None:
        return self.trend.index_of(self.controls.relative) if self.controls.relative else None

    def _reference(self, line: Line) -> float | None:
        """The value that is 100%. Of zero or less, a percentage would mean nothing, or turn the line upside down."""
        if self._relative_to is None or not len(line.values):
            return None
        return value if (value := line.value_at(self._relative_to)) > 0 else None

    @cached_property
    def _names(self) -> dict[str, Json]:
        reports = [line.series for line in self.trend.lines]
        return {each.key: names for each, names in zip(reports, line_names(reports), strict=True)}

    def _listed(self, lines: list[Line]) -> str:
        return listed([self._names[line.series.key]["fullName"] for line in lines], _MOST_LISTED)

    def _ratio_chart(self, lines: list[Line]) -> Json:
        return {
            "kind": "ratios",
            "label": f"{lines[0].series.metric} of {len(lines)} series at each commit, in turn with the one before",
            "yTitle": "% in turn",
            **self._frame(),
            "lines": [self._ratios(line, _MOST_POINTS // max(2, len(lines))) for line in lines],
        }

    def _ratios(self, line: Line, most: int) -> Json:
        """The newest ratios, and the proven ones of any age."""
        kept = [pair for pair in line.ratios[:-most] if pair[1].proof] + line.ratios[-most:]
        points = []
        for commit_index, ratio in kept:
            if ratio.change is None:
                continue
            text = ChangeText(
                ratio.change, line.series.unit, line.series.better, ratio.interval, ratio.base, ratio.head
            )
            sign = 1 if ratio.base > 0 else -1  # So that up means that the value rose.
            change, (low, high) = (
                sign * ratio.change,
                sorted(sign * end for end in ratio.interval or [ratio.change] * 2),
            )
            points.append(
                {
                    "x": self._x(commit_index),
                    "y": 100 * change,
                    "below": 100 * (change - low),
                    "above": 100 * (high - change),
                    "proven": bool(ratio.proof),
                    "worse": bool(text.is_worse),
                    "text": f"<b>{plain(str(text))}</b><br>{'Proven' if ratio.proof else 'Measured'} "
                    f"in turn, in {plural(ratio.pairs, 'pair')}<br>{self._commit(commit_index)}",
                    "url": self.url.page(f"/run/{ratio.run_id}"),
                }
            )
        return self._names[line.series.key] | {"points": points}

    def _frame(self) -> Json:
        """Where there are ratios, all charts get one range, so that a commit lies at one place in each."""
        count = len(self.trend.commits)
        ticks = list(range(count - 1, -1, -(count // _MOST_TICKS + 1)))
        is_shared = not self._dates and any(line.ratios for line in self.trend.lines)
        margin = 0.5 + count / 50
        return {
            "ticks": None if self._dates else {"at": ticks, "text": [self._sha(each) for each in ticks]},
            "xRange": [-margin, count - 1 + margin] if is_shared else None,
            "legend": len(self.trend.lines) > 1,
        }

    def _chart(self, lines: list[Line]) -> Json:
        first = lines[0].series
        values = [np.append(line.values, [each.value for each in line.proposals]) for line in lines]
        typical = max((float(np.quantile(np.abs(own), 0.95)) for own in values if len(own)), default=0)
        divisor, title = value_axis(first, typical)
        if self._relative_to is not None and self._reference(lines[0]):
            title = plain(f"% of {first.metric} at {self._sha(self._relative_to)}, {first.better} is better")
        return {
            "kind": "trend",
            "label": f"{first.metric} of {len(lines)} series over {plural(len(self.trend.commits), 'commit')}",
            "yTitle": title,
            "logY": self.log and all((own > 0).all() for own in values),
            **self._frame(),
            "lines": [
                self._line(line, (self._reference(line) or 0) / 100 or divisor, _MOST_POINTS // max(2, len(lines)))
                for line in lines
            ],
            "facts": self._facts(lines),
            "runUrl": self.url.page("/run/"),
            "compareUrl": self.url.page("/compare"),
        }

    def _line(self, line: Line, divisor: float, most: int) -> Json:
        kept, unit = line.thinned(most), line.series.unit
        commit_indices, values = line.at[kept].tolist(), line.values[kept].tolist()
        band = line.band()

        def scaled(value: float) -> float:
            return float(f"{value / divisor:.6g}")

        return self._names[line.series.key] | {
            "x": [self._x(commit_index) for commit_index in commit_indices],
            "y": [scaled(value) for value in values],
            "text": [self._point(line, at, value) for at, value in zip(commit_indices, values, strict=True)],
            "runs": line.runs[kept].tolist(),
            "repeats": {
                index: {
                    "low": scaled(min(own.values())),
                    "high": scaled(max(own.values())),
                    "url": self._runs_url(line, commit_index),
                    "links": [
                        {"text": f"Run {run}: {format_value(value, unit)}", "url": self.url.page(f"/run/{run}")}
                        for run, value in (own.items() if len(own) <= _MOST_LISTED else ())
                    ],
                }
                for index, commit_index in enumerate(commit_indices)
                if (own := line.repeats.get(commit_index))
            },
            "commits": [self.trend.commits[commit_index].sha for commit_index in commit_indices],
            "band": band and [[scaled(value) for value in edge[kept].tolist()] for edge in band],
            "steps": [self._step(line, step) | {"y": scaled(line.level_after(step))} for step in line.steps],
            "failures": [
                {
                    "x": self._x(commit_index),
                    "text": f"<b>Failed</b><br>{self._commit(commit_index)}",
                    "url": self.url.page(f"/run/{run}"),
                }
                for commit_index, run in line.failures[-most:]
            ],
            "proposals": [self._proposal(each, unit) | {"y": scaled(each.value)} for each in line.proposals],
        }

    def _point(self, line: Line, commit_index: int, value: float) -> str:
        text = f"<b>{plain(format_value(value, line.series.unit, 4))}</b>"
        if own := line.repeats.get(commit_index):
            low, high = (plain(format_value(pick(own.values()), line.series.unit)) for pick in (min, max))
            text += f"<br>The median of {len(own):,} runs" + (f", from {low} to {high}" if low != high else "")
        return f"{text}<br>{self._commit(commit_index)}"

    def _runs_url(self, line: Line, commit_index: int) -> str:
        sha = self.trend.commits[commit_index].sha
        return self.url.page("/runs", commit=sha, testbed=line.series.testbed, suite=line.series.suite)

    def _step(self, line: Line, step: MarkedStep) -> Json:
        before, after = (format_value(each, line.series.unit) for each in (step.change.before, step.change.after))
        return {
            "x": self._x(step.at),
            "rises": step.change.is_increase,
            "worse": step.change.regression and line.counts(step),
            "note": bool(step.event.note),
            "text": f"<b>{step.change.kind.capitalize()}: {plain(f'{before} → {after}')}</b> "
            f"{plain(line.text_of(step).words)}{', proven in turn' if step.change.in_turn else ''}"
            f"<br>{self._cause(step)}<br>{step.event.state}"
            + (f": {plain(step.event.note)}" if step.event.note else ""),
            "url": self.url.page(f"/event/{step.event.id}"),
        }

    def _proposal(self, proposal: Proposal, unit: str) -> Json:
        text = f"#{self.controls.pull} at {short_sha(proposal.head)}, based on {short_sha(proposal.base)}"
        if self.trend.commits[proposal.at].sha != proposal.base:
            text += f"<br>Drawn at {self._sha(proposal.at)}, the last measured commit before that"
        return {
            "x": self._x(proposal.at),
            "text": f"<b>{plain(format_value(proposal.value, unit, 4))}</b><br>{text}",
            "url": self.url.page(f"/run/{proposal.run}"),
        }

    def _facts(self, lines: list[Line]) -> list[Json]:
        by_commit: dict[int, dict[str, None]] = {}
        testbeds = {line.series.testbed for line in lines}
        for testbed, (commit_index, name, before, after) in self.trend.fact_changes:
            if testbed in testbeds:
                text = f"{testbed}: {name} {wording.fact(before)} → {wording.fact(after)}"
                by_commit.setdefault(commit_index, {})[plain(text)] = None
        return [{"x": self._x(commit_index), "text": "<br>".join(texts)} for commit_index, texts in by_commit.items()]

    @cached_property
    def _dates(self) -> list[str]:
        """Each commit's place on an axis of dates, where one is asked for. One with no date lies at its neighbour's."""
        times = [commit.when for commit in self.trend.commits] if self.controls.axis == "date" else []
        if not (first := next(filter(None, times), None)):
            return []
        filled = accumulate(times, lambda last, own: own or last, initial=first)
        return [f"{each:%Y-%m-%d %H:%M:%S}" for each in filled][1:]

    def _x(self, commit_index: int) -> int | str:
        return self._dates[commit_index] if self._dates else commit_index

    def _sha(self, commit_index: int) -> str:
        return short_sha(self.trend.commits[commit_index].sha)

    def _cause(self, step: MarkedStep) -> str:
        if step.is_range:
            return f"Between {plain(short_sha(step.previous))} and {plain(short_sha(step.commit.sha))}"
        return "<br>".join(plain(text) for text in (short_sha(step.commit.sha), step.commit.title) if text)

    def _commit(self, commit_index: int) -> str:
        commit = self.trend.commits[commit_index]
        date = f" · {commit.when.date()}" if commit.when else ""
        return self._sha(commit_index) + date + (f"<br>{plain(commit.title)}" if commit.title else "")
