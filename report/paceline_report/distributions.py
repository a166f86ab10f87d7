"""Samples and histograms in SVG. They are laid out in percent, so text keeps its size at any width."""

from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from paceline.units import format_value
from paceline_report.attachments import Histogram
from paceline_report.row_detail import RowDetail

_LANE = 40
_GUTTER = 18  # Percent of the width, for the lanes' names.
_MOST_DOTS = 300
_GOLDEN = 0.618  # Its multiples spread evenly, so dots scatter the same way every time.
_FAR = 4  # Samples this many times the middle range outside it are drawn at the edge.
_BARS = 44


def samples(detail: RowDetail) -> Markup:
    """Trunk's runs and both sides' samples on one axis, over the band of trunk's noise."""
    row = detail.row
    if not (lanes := {name: np.sort(values) for name, values in detail.by_side.items() if values}):
        return Markup()
    band = [row.base * (1 - 2 * row.noise), row.base * (1 + 2 * row.noise)] if row.base and row.noise else []
    low, high = _extent(list(lanes.values()), band)

    def x_of(value: float) -> float:
        return round(_GUTTER + (98 - _GUTTER) * min(1, max(0, (value - low) / (high - low))), 2)

    bottom = len(lanes) * _LANE
    shapes = []
    if band:
        start, end = sorted(map(x_of, band))
        shapes.append(f'<rect class="band" x="{start}%" width="{end - start:.2f}%" height="{bottom}"/>')
    for lane, (name, values) in enumerate(lanes.items()):
        top, middle = lane * _LANE, x_of(float(np.median(values)))
        shown = values[np.linspace(0, len(values) - 1, min(len(values), _MOST_DOTS)).astype(int)].tolist()
        dots = "".join(
            f'<circle cx="{x_of(value)}%" cy="{top + 11 + 18 * (index * _GOLDEN % 1):.0f}" r="2.5"/>'
            for index, value in enumerate(shown)
        )
        shapes.append(
            f'<text class="lane" y="{top + 18}">{name}</text><text y="{top + 32}">n = {len(values):,}</text>'
            f'<g class="of-{name}">{dots}<line x1="{middle}%" x2="{middle}%" y1="{top + 6}" y2="{top + 34}"/></g>'
            f'<line class="axis" x2="100%" y1="{top + _LANE}" y2="{top + _LANE}"/>'
        )
    ticks = _ticks([format_value(value, row.unit, 4) for value in (low, (low + high) / 2, high)], bottom + 16, _GUTTER)
    return _figure("Samples of both sides, and trunk's runs", bottom + 22, Markup("".join(shapes)) + ticks)


def _extent(lanes: Sequence[np.ndarray], band: Sequence[float]) -> tuple[float, float]:
    middle = [float(end) for values in lanes for end in np.quantile(values, [0.1, 0.9])] + list(band)
    reach = _FAR * (max(middle) - min(middle))
    low = max(min(middle) - reach, min([*band, *(float(values[0]) for values in lanes)]))
    high = min(max(middle) + reach, max([*band, *(float(values[-1]) for values in lanes)]))
    if high > low:
        return low, high
    margin = abs(low) * 0.01 or 1
    return low - margin, high + margin


def histograms(by_side: Mapping[str, Histogram]) -> Markup:
    """One above the other. Where their edges agree, they share the axis."""
    drawn = Markup()
    for side, histogram in by_side.items():
        alike = [other for other in by_side.values() if other.edges == histogram.edges]
        filled = [index for other in alike for index, count in enumerate(other.counts) if count]
        first, last = min(filled), max(filled)
        labels = [f"≤ {format_value(edge, 's')}" for edge in histogram.edges]
        labels.append(f"> {format_value(histogram.edges[-1], 's')}")
        tallest, width = max(histogram.counts), 100 / (last - first + 1)
        shapes = Markup('<text y="12">{}</text>').format(side)
        for index, count in enumerate(histogram.counts[first : last + 1]):
            height = max(1, round(_BARS * count / tallest)) if count else 0
            shapes += Markup(
                '<rect class="of-{}" x="{:.2f}%" y="{}" width="{:.2f}%" height="{}"><title>{}: {:,.0f}</title></rect>'
            ).format(side, index * width, 16 + _BARS - height, width * 0.9, height, labels[first + index], count)
        middle = labels[(first + last) // 2] if last - first > 4 else ""
        drawn += _figure(
            f"Latencies at the {side}", _BARS + 38, shapes + _ticks([labels[first], middle, labels[last]], _BARS + 31)
        )
    return drawn


def _ticks(labels: Sequence[str], height: int, start: int = 0) -> Markup:
    ticks = zip((start, (start + 98) / 2, 98), ("start", "middle", "end"), labels, strict=True)
    tick = Markup('<text x="{}%" y="{}" text-anchor="{}">{}</text>')
    return Markup().join(tick.format(x, height, anchor, label) for x, anchor, label in ticks)


def _figure(label: str, height: int, shapes: Markup) -> Markup:
    return Markup('<svg class="distribution" height="{}" role="img" aria-label="{}">{}</svg>').format(
        height, label, shapes
    )
