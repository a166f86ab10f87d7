"""A regression's top cause as one line of the terminal, linked to the forge."""

import os
import sys

from paceline.causes.wording import Explained, describe_row, location
from paceline.forges.links import ForgeLinks
from paceline.text import printable
from paceline.wire import Place

_LONGEST_NAME, _LONGEST_DETAIL = 200, 300


def cause_line(row: Explained, forge: ForgeLinks, sha: str) -> str:
    """Ready to print; empty if no cause was looked for. Where text cannot be a link, the address follows it."""
    has_links = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"

    def show(place: Place) -> str:
        name, where = (printable(text, _LONGEST_NAME) for text in (place.function, location(place)))
        if has_links and (address := forge.line(sha, place)):
            where = f"\x1b]8;;{address}\x1b\\{where}\x1b]8;;\x1b\\"
        return f"{name} ({where})" if where else name

    sentence = describe_row(row, show, lambda detail: printable(detail, _LONGEST_DETAIL))
    if row.causes and not has_links and (address := forge.line(sha, row.causes[0])):
        return f"{sentence} {address}"
    return sentence
