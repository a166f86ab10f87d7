"""A benchmark against one of its parameters."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from paceline.text import short_sha
from paceline.units import format_value
from paceline_app.web.charts.labels import Json, axis_of, escaped, line_names, plain, shortened, value_axis
from paceline_app.web.urls import Urls
from paceline_app.web.views.scaling import Curve, Scaling

_MOST_TICKS = 14


def scaling_charts(scaling: Scaling, url: Urls, log: bool) -> list[Json]:
    """One chart for each metric and unit."""
    groups = defaultdict(list)
    for curve, names in zip(scaling.curves, line_names([curve.series for curve in scaling.curves]), strict=True):
        groups[axis_of(curve.series)].append((curve, names))
    return [_chart(scaling, group, url, log) for group in groups.values()]


def _chart(scaling: Scaling, curves: Sequence[tuple[Curve, Json]], url: Urls, log: bool) -> Json:
    first = curves[0][0].series
    values = [point.value for curve, _ in curves for point in curve.points.values()]
    divisor, title = value_axis(first, float(np.median(values)))
    log_x = log and scaling.has_sizes and min(scaling.places.values()) > 0
    ticks = _spaced(scaling.places, log_x) if scaling.has_sizes else list(scaling.places)
    return {
        "kind": "scaling",
        "label": f"{first.metric} against {scaling.across}",
        "xTitle": plain(scaling.across or ""),
        "yTitle": title,
        "logX": log_x,
        "logY": log and min(values) > 0,
        "categories": not scaling.has_sizes,
        "ticks": {"at": [scaling.places[text] for text in ticks], "text": list(map(escaped, shortened(ticks)))},
        "legend": len(scaling.curves) > 1,
        "lines": [
            names
            | {
                "x": [scaling.places[text] for text in curve.points],
                "y": [point.value / divisor for point in curve.points.values()],
                "text": [
                    f"<b>{format_value(value, first.unit, 4)}</b><br>{plain(f'{scaling.across}={text}')}"
                    f"<br>at {short_sha(commit.sha)}"
                    for text, (_, value, commit) in curve.points.items()
                ],
                "urls": [url.page("/trend", series=point.series.key) for point in curve.points.values()],
            }
            for curve, names in curves
        ],
    }


def _spaced(places: Mapping[str, float], log: bool) -> list[str]:
    """Of values in rising order, those whose labels lie apart."""
    along = {text: math.log(place) if log else place for text, place in places.items()}
    gap = (max(along.values()) - min(along.values())) / _MOST_TICKS
    kept: list[str] = []
    for text, place in along.items():
        if not kept or place - along[kept[-1]] >= gap:
            kept.append(text)
    return kept
