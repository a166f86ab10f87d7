"""A release report in the terminal."""

from collections.abc import Iterator

from paceline.release_report import Entry, ReleaseReport, SeriesChange
from paceline.text import plural, printable
from paceline.units import format_value
from paceline_report.release import wording
from paceline_worker.display.causes import cause_line
from paceline_worker.display.terminal import print_blocks, shown

_SERIES_SHOWN = 5
_TONES = {"worse": "regression", "better": "improvement"}


class _Plain(wording.Style):
    def quote(self, text: str) -> str:
        return f'"{printable(" ".join(text.split()), 400)}"'

    def name(self, text: str) -> str:
        return printable(text)

    def cause(self, change: SeriesChange) -> str:
        return cause_line(change, self.forge, change.causes_at or "")


def print_report(report: ReleaseReport) -> None:
    style = _Plain(report)
    blocks = [[shown((f"From {report.base.label} to {report.head.label}", "heading")), *map(shown, report.notes)]]
    if report.suites:
        blocks.append([shown(("Overall", "heading")), *_suites(report), "  " + shown((wording.METHOD, "remark"))])
    if nothing := wording.without_entries(report):
        blocks.append([nothing])
    for title, entries in wording.sections(report):
        blocks.append([shown((title, "heading")), *(line for entry in entries for line in _entry(entry, style))])
    if lines := [f"  {line}" for each in report.turnover for line in wording.turnover_lines(each, style)]:
        blocks.append([shown(("Added and removed", "heading")), *lines])
    print_blocks([*blocks, [shown(report.url)]])


def _suites(report: ReleaseReport) -> Iterator[str]:
    names = [
        f"{printable(wording.suite_name(suite))}, {plural(suite.series_count, 'series')}" for suite in report.suites
    ]
    width = max(map(len, names))
    for name, suite in zip(names, report.suites, strict=True):
        yield f"  {name:{width}}  {shown((wording.overall(suite), _TONES.get(suite.verdict, '')))}"


def _entry(entry: Entry, style: _Plain) -> Iterator[str]:
    yield f"  {wording.headline(entry, style)}"
    yield from (f"    {remark}" for remark in wording.remarks(entry, style))
    changes, rest = wording.shown_changes(entry, _SERIES_SHOWN)
    width = max(len(change.change_text.figure) for change in changes)
    for change in changes:
        way = "" if change.set_aside else "worse" if change.change_text.is_worse else "better"
        levels = " → ".join(format_value(level, change.unit) for level in (change.before, change.after))
        detail = ", ".join(filter(None, [levels, way]))
        figure = shown((change.change_text.figure.rjust(width), _TONES.get(way, "")))
        named, remark = shown(f"{wording.place(change)}: {change.identity}"), shown((f"({detail})", "remark"))
        yield f"    {figure}  {named}  {remark}"
    if rest:
        yield f"    {'':{width}}  {rest}"
