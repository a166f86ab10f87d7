"""What static/charts.js draws with plotly. All wording and scaling is settled here; the script only adds the look."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from paceline.text import plural, short_sha
from paceline.units import display_scale, format_change, format_value
from paceline_app.analysis.series import SeriesReport
from paceline_app.web.urls import Urls
from paceline_app.web.views.benchmarks import Curve, Scaling
from paceline_app.web.views.trends import Line, MarkedStep, Trend
from paceline_report import wording

Json = dict[str, Any]

_MOST_POINTS = 2400  # Of one chart. SVG grows slow beyond a few thousand.
_LONGEST_TEXT = 80
_MOST_TICKS = 11


def names_apart(reports: Sequence[SeriesReport]) -> list[str]:
    """For each series, only what tells it from the others."""
    parts = [
        [each.testbed, each.suite, each.name, *(f"{key}={value}" for key, value in each.params.items()), each.metric]
        for each in reports
    ]
    shared = set.intersection(*map(set, parts)) if parts else set()
    return [
        ", ".join(part for part in own if part not in shared) or str(each.identity)
        for own, each in zip(parts, reports, strict=True)
    ]


def _plain(text: str) -> str:
    """Plotly reads tags in labels, and `%{...}` in templates."""
    shortened = text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
    return html.escape(shortened, quote=False).replace("%{", "&#37;{")


def _axis(report: SeriesReport, typical: float) -> tuple[float, str]:
    divisor, label = display_scale(typical, report.unit)
    return divisor, _plain(f"{report.metric}{f' ({label})' if label else ''}, {report.better} is better")


@dataclass(frozen=True)
class TrendCharts:
    trend: Trend
    url: Urls
    by_date: bool
    log: bool
    relative_to: int | None  # An index into the trend's commits.
    pull: int | None

    def all(self) -> list[Json]:
        """One chart for each metric and unit, and below it one of the ratios, if there are any."""
        groups: dict[tuple[str, str], list[Line]] = {}
        for line in self.trend.lines:
            if len(line.values) or line.failures or line.proposals or line.ratios:
                groups.setdefault((line.series.metric, line.series.unit), []).append(line)
        found = []
        for lines in groups.values():
            if any(len(line.values) or line.failures or line.proposals for line in lines):
                found.append(self._chart(lines))
            if any(line.ratios for line in lines):
                found.append(self._ratio_chart(lines))
        return found

    def _ratio_chart(self, lines: list[Line]) -> Json:
        names, most = names_apart([line.series for line in lines]), _MOST_POINTS // max(2, len(lines))
        return {
            "kind": "ratios",
            "label": f"{lines[0].series.metric} of {len(lines)} series at each commit, in turn with the one before",
            "yTitle": "% in turn",
            **self._commit_axis(),
            "lines": [self._ratios(line, _plain(name), most) for line, name in zip(lines, names, strict=True)],
        }

    def _ratios(self, line: Line, name: str, most: int) -> Json:
        """The newest ratios, and the proven ones of any age."""
        kept = [pair for pair in line.ratios[:-most] if pair[1].proof] + line.ratios[-most:]
        points = []
        for commit_index, ratio in kept:
            if (change := ratio.change) is None:
                continue
            low, high = ratio.interval or (change, change)
            within = f" ({format_change(low)} to {format_change(high)})" if low < high else ""
            points.append(
                {
                    "x": self._x(commit_index),
                    "y": 100 * change,
                    "below": 100 * (change - low),
                    "above": 100 * (high - change),
                    "proven": bool(ratio.proof),
                    "worse": (change > 0) == (line.series.better == "lower"),
                    "text": f"<b>{format_change(change)}</b>{within}<br>{'Proven' if ratio.proof else 'Measured'} "
                    f"in turn, in {plural(ratio.pairs, 'pair')}<br>{self._commit(commit_index)}",
                    "url": self.url.page(f"/run/{ratio.run_id}"),
                }
            )
        return {"name": name, "points": points}

    def _commit_axis(self) -> Json:
        """Where there are ratios, all charts get one range, so that a commit lies at one place in each."""
        count = len(self.trend.commits)
        ticks = list(range(count - 1, -1, -(count // _MOST_TICKS + 1)))
        is_shared = not self.by_date and any(line.ratios for line in self.trend.lines)
        margin = 0.5 + count / 50
        return {
            "ticks": None if self.by_date else {"at": ticks, "text": [self._sha(each) for each in ticks]},
            "xRange": [-margin, count - 1 + margin] if is_shared else None,
        }

    def _chart(self, lines: list[Line]) -> Json:
        typical = max((float(np.quantile(np.abs(line.values), 0.95)) for line in lines if len(line.values)), default=0)
        divisor, title = _axis(lines[0].series, typical)
        if self.relative_to is not None:
            title = f"% of the value at {short_sha(self.trend.commits[self.relative_to].sha)}"
        names = names_apart([line.series for line in lines])
        count = len(self.trend.commits)
        return {
            "kind": "trend",
            "label": f"{lines[0].series.metric} of {len(lines)} series over {count:,} commits",
            "yTitle": title,
            "logY": self.log,
            **self._commit_axis(),
            "lines": [
                self._line(line, _plain(name), self._divisor(line) or divisor, _MOST_POINTS // max(2, len(lines)))
                for line, name in zip(lines, names, strict=True)
            ],
            "facts": self._facts(),
            "runUrl": self.url.page("/run/"),
            "compareUrl": self.url.page("/compare"),
        }

    def _divisor(self, line: Line) -> float | None:
        return None if self.relative_to is None or not len(line.values) else line.value_at(self.relative_to) / 100

    def _line(self, line: Line, name: str, divisor: float, most: int) -> Json:
        kept, unit = line.thinned(most), line.series.unit
        commit_indices, values = line.at[kept].tolist(), line.values[kept].tolist()
        band = line.band()

        def scaled(value: float) -> float:
            return float(f"{value / divisor:.6g}")

        return {
            "name": name,
            "x": [self._x(commit_index) for commit_index in commit_indices],
            "y": [scaled(value) for value in values],
            "text": [
                f"<b>{format_value(value, unit, 4)}</b><br>{self._commit(commit_index)}"
                for commit_index, value in zip(commit_indices, values, strict=True)
            ],
            "runs": line.runs[kept].tolist(),
            "commits": [self.trend.commits[commit_index].sha for commit_index in commit_indices],
            "band": band and [[scaled(value) for value in edge[kept].tolist()] for edge in band],
            "steps": [
                {
                    "x": self._x(step.at),
                    "y": scaled(line.level_after(step)),
                    "rises": step.change.is_increase,
                    "worse": step.change.regression,
                    "note": bool(step.event.note),
                    "text": f"<b>{step.change.kind.capitalize()}: {format_value(step.change.before, unit)} → "
                    f"{format_value(step.change.after, unit)}</b> "
                    f"{format_change(step.size)}{', proven in turn' if step.change.in_turn else ''}"
                    f"<br>{self._cause(step)}<br>{step.event.state}"
                    + (f": {_plain(step.event.note)}" if step.event.note else ""),
                    "url": self.url.page(f"/event/{step.event.id}"),
                }
                for step in line.steps
            ],
            "failures": [
                {
                    "x": self._x(commit_index),
                    "text": f"<b>Failed</b><br>{self._commit(commit_index)}",
                    "url": self.url.page(f"/run/{run}"),
                }
                for commit_index, run in line.failures[-most:]
            ],
            "proposals": [
                {
                    "x": self._x(each.at),
                    "y": scaled(each.value),
                    "text": f"<b>{format_value(each.value, unit, 4)}</b><br>#{self.pull} at {short_sha(each.head)}",
                    "url": self.url.page(f"/run/{each.run}"),
                }
                for each in line.proposals
            ],
        }

    def _facts(self) -> list[Json]:
        by_commit: dict[int, dict[str, None]] = {}
        for testbed, (commit_index, name, before, after) in self.trend.fact_changes:
            text = f"{testbed}: {name} {wording.fact(before)} → {wording.fact(after)}"
            by_commit.setdefault(commit_index, {})[_plain(text)] = None
        return [{"x": self._x(commit_index), "text": "<br>".join(texts)} for commit_index, texts in by_commit.items()]

    def _x(self, commit_index: int) -> int | str:
        when = self.trend.commits[commit_index].when
        return f"{when:%Y-%m-%d %H:%M:%S}" if self.by_date and when else commit_index

    def _sha(self, commit_index: int) -> str:
        return short_sha(self.trend.commits[commit_index].sha)

    def _cause(self, step: MarkedStep) -> str:
        if step.is_range:
            return f"Between {_plain(short_sha(step.previous))} and {_plain(short_sha(step.commit.sha))}"
        return "<br>".join(_plain(text) for text in (short_sha(step.commit.sha), step.commit.title) if text)

    def _commit(self, commit_index: int) -> str:
        commit = self.trend.commits[commit_index]
        date = f" · {commit.when.date()}" if commit.when else ""
        return self._sha(commit_index) + date + (f"<br>{_plain(commit.title)}" if commit.title else "")


def scaling_charts(scaling: Scaling, url: Urls, log: bool) -> list[Json]:
    """One chart for each metric and unit."""
    groups: dict[tuple[str, str], list[Curve]] = {}
    for curve in scaling.curves:
        groups.setdefault((curve.series.metric, curve.series.unit), []).append(curve)
    found = []
    for (metric, unit), curves in groups.items():
        points = [point for curve in curves for point in curve.points]
        divisor, title = _axis(curves[0].series, float(np.median([value for _, value, _ in points])))
        lines = [
            {
                "name": _plain(name),
                "x": [number for number, _, _ in curve.points],
                "y": [value / divisor for _, value, _ in curve.points],
                "text": [
                    f"<b>{format_value(y, unit, 4)}</b><br>{_plain(str(of.identity))}" for _, y, of in curve.points
                ],
                "urls": [url.page("/trend", series=of.key) for _, _, of in curve.points],
            }
            for curve, name in zip(curves, names_apart([curve.series for curve in curves]), strict=True)
        ]
        found.append(
            {
                "kind": "scaling",
                "label": f"{metric} against {scaling.across}",
                "xTitle": _plain(scaling.across or ""),
                "yTitle": title,
                "logX": log and all(number > 0 for number, _, _ in points),
                "logY": log and all(value > 0 for _, value, _ in points),
                "lines": lines,
            }
        )
    return found
