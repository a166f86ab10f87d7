"""A release report as Markdown, for release notes."""

from collections.abc import Iterator

from paceline.release_report import Entry, ReleaseReport, SeriesChange
from paceline.text import short_sha
from paceline_report.comment.causes import cause_line
from paceline_report.comment.markdown import code, details, link, prose, table_head, table_row
from paceline_report.release import wording

_SERIES_SHOWN = 3
_LONGEST_NOTE = 1000


class _Markdown(wording.Style):
    def quote(self, text: str) -> str:
        return f"“{prose(text)}”"

    def name(self, text: str) -> str:
        return code(text, 300)

    def cause(self, change: SeriesChange) -> str:
        return cause_line(change, self.forge, change.causes_at)

    def link(self, shown: str, url: str | None) -> str:
        return link(shown, url)


def as_markdown(report: ReleaseReport) -> str:
    return "\n\n".join(filter(None, _blocks(report, _Markdown(report)))) + "\n"


def _blocks(report: ReleaseReport, style: _Markdown) -> Iterator[str]:
    yield f"## Performance from {code(short_sha(report.base.name))} to {code(short_sha(report.head.name))}"
    if report.suites:
        rows = [[code(wording.suite_name(one)), wording.overall(one), f"{one.series_count:,}"] for one in report.suites]
        yield "\n".join([table_head(["Suite", "Overall"], ["Series"]), *map(table_row, rows)])
        yield wording.METHOD
    # A note may begin with a name, such as `1.` or `---`, that Markdown would read as the start of a block.
    yield "\n".join(f"- Note: {prose(note, _LONGEST_NOTE)}" for note in report.notes)
    yield wording.without_entries(report)
    for title, entries in wording.sections(report):
        listing = "\n".join(line for entry in entries for line in _entry(entry, style))
        yield details(title, listing) if entries[0].outcome == "set-aside" else f"### {title}\n\n{listing}"
    if report.turnover:
        yield "### Added and removed"
        yield "\n".join(f"- {line}" for each in report.turnover for line in wording.turnover_lines(each, style))
    yield link("The full report", report.url)


def _entry(entry: Entry, style: _Markdown) -> Iterator[str]:
    yield " ".join([f"- {wording.headline(entry, style)}.", *wording.remarks(entry, style)])
    shown, rest = wording.shown_changes(entry, _SERIES_SHOWN)
    for change in shown:
        size = prose(wording.series_change(change))
        yield f"  - {code(str(change.identity))} on {code(wording.place(change))}: {size}"
    if rest:
        yield f"  - {rest}"
