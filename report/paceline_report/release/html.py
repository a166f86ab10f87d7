"""A release report's sentences as HTML."""

from collections.abc import Iterable

from markupsafe import Markup, escape

from paceline.release_report import Entry, SeriesChange, Turnover
from paceline.text import short_sha
from paceline_report.causes import top_cause
from paceline_report.release import wording


class Html(wording.Style):
    """Templates ask it for sentences, which are safe since all text of others was escaped on its way in."""

    def quote(self, text: str) -> str:
        return str(Markup("<q>{}</q>").format(text))

    def name(self, text: str) -> str:
        return str(escape(text))

    def cause(self, change: SeriesChange) -> str:
        return str(top_cause(change, self.forge, change.causes_at))

    def link(self, shown: str, url: str | None) -> str:
        return str(Markup('<a href="{}">{}</a>').format(url, Markup(shown))) if url else shown

    def commit(self, sha: str) -> str:
        return self.link(str(Markup('<span class="sha">{}</span>').format(short_sha(sha))), self.forge.commit(sha))

    def headline(self, entry: Entry) -> Markup:
        return Markup(wording.headline(entry, self))

    def remarks(self, entry: Entry) -> Iterable[Markup]:
        return list(map(Markup, wording.remarks(entry, self)))

    def turnover(self, turnover: Turnover) -> Iterable[Markup]:
        return list(map(Markup, wording.turnover_lines(turnover, self)))
