"""The names of a chart's lines and axes."""

import html
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from paceline.units import display_scale
from paceline_app.analysis.series import SeriesReport

Json = dict[str, Any]

_LONGEST_TEXT = 80
_LONGEST_IN_LEGEND = 44  # What a phone has room for.
_WORD = re.compile(r"(?:[A-Z]?[^\W_A-Z]{1,14}|[A-Z]{1,14})[\W_]{0,3}|.", re.DOTALL)


def escaped(text: str) -> str:
    """Plotly reads tags in labels, and `%{...}` in templates."""
    return html.escape(text, quote=False).replace("%{", "&#37;{")


def plain(text: str) -> str:
    return escaped(text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…")


def value_axis(report: SeriesReport, typical: float) -> tuple[float, str]:
    """The divisor of the values, and the title."""
    divisor, label = display_scale(typical, report.unit)
    return divisor, plain(f"{report.metric}{f' ({label})' if label else ''}, {report.better} is better")


def axis_of(report: SeriesReport) -> tuple[str, str, str]:
    """What series must have in common to share an axis."""
    return report.metric, report.unit, report.better


def names_apart(reports: Sequence[SeriesReport]) -> list[str]:
    """For each series, only what tells it from the others."""
    parts = [
        [
            *enumerate((each.testbed, each.suite, each.name)),
            *((3, f"{k}={v}") for k, v in each.params.items()),
            (4, each.metric),
        ]
        for each in reports
    ]
    shared = set.intersection(*map(set, parts)) if parts else set()
    return [
        ", ".join(text for field, text in own if (field, text) not in shared) or str(each.identity)
        for own, each in zip(parts, reports, strict=True)
    ]


def line_names(reports: Sequence[SeriesReport]) -> list[Json]:
    """For each series, its `name` in a legend, and its `fullName`, which is plain text."""
    names = names_apart(reports)
    return [{"name": escaped(short), "fullName": name} for short, name in zip(shortened(names), names, strict=True)]


def shortened(names: Sequence[str]) -> list[str]:
    """Long names keep each word at which they part from another, and as much of their end as there is room for."""
    words = [_WORD.findall(name) for name in names]
    tree: dict[str, Any] = {}
    paths = [list(accumulate([*own, ""], lambda node, word: node.setdefault(word, {}), initial=tree)) for own in words]
    forks = ({at for at, node in enumerate(path[:-2]) if len(node) > 1} for path in paths)
    return list(map(_elided, words, forks))


def _elided(words: Sequence[str], needed: set[int]) -> str:
    if sum(map(len, words)) <= _LONGEST_IN_LEGEND:
        return "".join(words)
    kept, room = set(needed), _LONGEST_IN_LEGEND - 1 - sum(len(words[at]) + 1 for at in needed)
    for at in reversed(range(len(words))):
        room -= 0 if at in needed else len(words[at])
        if room < 0:
            break
        kept.add(at)
    return re.sub(r"\.?…+", "…", "".join(word if at in kept else "…" for at, word in enumerate(words)))
