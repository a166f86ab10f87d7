"""Markdown as GitHub renders it."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


def to_html(markdown: str) -> str:
    # Tags are let through, so that one which escaped would show.
    return cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_HARDBREAKS)


class Rendered(HTMLParser):
    def __init__(self, markdown: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.links: list[str] = []
        self.code: list[str] = []
        self.prose = ""  # Outside code, which is where a forge looks for mentions and references.
        self.rows: list[list[str]] = []
        self._open: list[str] = []
        self.feed(to_html(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "a":
            self.links.append(dict(attrs)["href"])
        elif tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
        if tag != "br":
            self._open.append(tag)

    def handle_endtag(self, tag):
        if tag != "br":
            assert self._open.pop() == tag

    def handle_data(self, data):
        if "code" in self._open:
            self.code.append(data)
        else:
            self.prose += data
        if {"td", "th"} & set(self._open):
            self.rows[-1][-1] += data.replace("\N{NO-BREAK SPACE}", " ")

    def row(self, start: str) -> list[str]:
        return next(row for row in self.rows if row[0].startswith(start))
