"""A regression's top cause as one line of Markdown, linked to the forge."""

import functools

from paceline.causes.wording import Explained, describe_row, location
from paceline.forges.links import ForgeLinks
from paceline.wire import Place
from paceline_report.comment.markdown import code, link


def cause_line(explained: Explained, forge: ForgeLinks, sha: str | None) -> str:
    """Empty if no cause was looked for. `sha` is the commit whose lines the causes name."""

    def show(place: Place) -> str:
        name = code(place.function, 100)
        if not (where := location(place)):
            return name
        return f"{name} ({link(code(where, 100), forge.line(sha, place))})"

    return describe_row(explained, show, functools.partial(code, limit=250))
