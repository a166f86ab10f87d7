"""Small drawings in SVG, which need no script. Only numbers go into them unescaped."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from paceline.comparison import Row

_WIDTH, _HEIGHT, _MARGIN = 120, 24, 3
_LEAST_SPAN = 0.1  # Of the level: a steady series looks flat instead of filling the height with its noise.
_REACHES = (0.05, 0.1, 0.25, 0.5, 1.0)


def sparkline(values: Sequence[float | None], head: float | None = None, mark: int | None = None) -> Markup:
    """`values` as a line; `head` as a dot after it; an upright line before the value at `mark`."""
    points = _thinned([(index, value) for index, value in enumerate(values) if value is not None])
    if not points:
        return Markup()
    if len(values) == 1:  # A level, with no history yet.
        values, points = [points[0][1]] * 2, [points[0], (1, points[0][1])]
    levels = [value for _, value in points] + ([] if head is None else [head])
    middle = (min(levels) + max(levels)) / 2
    span = max(max(levels) - min(levels), abs(middle) * _LEAST_SPAN) or 1
    step = (_WIDTH - 2 * _MARGIN - (0 if head is None else 8)) / max(len(values) - 1, 1)

    def height(value: float) -> str:
        return f"{_HEIGHT / 2 - (value - middle) / span * (_HEIGHT - 2 * _MARGIN):.1f}"

    line = " ".join(f"{_MARGIN + index * step:.1f},{height(value)}" for index, value in [points[0], *points])
    shapes = "" if mark is None else f'<path class="axis" d="M{_MARGIN + (mark - 0.5) * step:.1f} 0v{_HEIGHT}"/>'
    shapes += f'<polyline points="{line}"/>'
    if head is not None:
        shapes += f'<circle cx="{_WIDTH - _MARGIN}" cy="{height(head)}" r="2.5"/>'
    return _svg("spark", shapes)


def _thinned(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """No more than there are pixels: the least and the greatest of each stretch."""
    size = math.ceil(2 * len(points) / _WIDTH)
    if size <= 2:
        return points
    stretches = [points[start : start + size] for start in range(0, len(points), size)]
    return sorted({pick(stretch, key=lambda point: point[1]) for stretch in stretches for pick in (min, max)})


def reach_of(rows: Sequence[Row]) -> float:
    """The change at either end of these rows' interval bars."""
    largest = max((abs(end) for row in rows for end in row.interval or [row.change or 0]), default=0)
    return next((reach for reach in _REACHES if largest <= reach), _REACHES[-1])


def interval_bar(row: Row, reach: float) -> Markup:
    if row.change is None:
        return Markup()

    def x_of(change: float) -> float:
        return round(_WIDTH / 2 + max(-1, min(1, change / reach)) * (_WIDTH / 2 - 5), 1)

    shapes = f'<path class="axis" d="M{_WIDTH / 2} 2v{_HEIGHT - 4}"/>'
    if row.interval:
        shapes += f'<path class="range" d="M{x_of(row.interval[0])} 12H{x_of(row.interval[1])}"/>'
    if abs(row.change) > reach:  # Off the scale.
        shapes += f'<path class="tip" d="M{x_of(row.change)} 7v10l{math.copysign(5, row.change)} -5z"/>'
    else:
        shapes += f'<circle cx="{x_of(row.change)}" cy="12" r="3"/>'
    return _svg("interval", shapes)


def _svg(kind: str, shapes: str) -> Markup:
    return Markup(f'<svg class="{kind}" viewBox="0 0 {_WIDTH} {_HEIGHT}" aria-hidden="true">{shapes}</svg>')
