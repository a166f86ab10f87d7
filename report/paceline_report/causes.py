"""Causes in HTML, linked to the forge. These are filters, and `sha` is the commit whose lines the causes name."""

import functools
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from paceline.causes.wording import Explained, describe_calls, describe_row, location
from paceline.forges.links import ForgeLinks
from paceline.wire import Place
from paceline_report.wording import breakable

_LONGEST_DETAIL = 300  # In a sentence. The table has all of it.


def top_cause(explained: Explained, forge: ForgeLinks, sha: str | None) -> Markup:
    def quote(detail: str) -> Markup:
        return escape(detail[:_LONGEST_DETAIL] + "…" * (len(detail) > _LONGEST_DETAIL))

    return Markup(describe_row(explained, functools.partial(function_at, forge=forge, sha=sha), quote))


def function_at(place: Place, forge: ForgeLinks, sha: str | None) -> Markup:
    name = Markup("<code>{}</code>").format(breakable(place.function))
    if not (where := breakable(location(place))):
        return name
    if address := forge.line(sha, place):
        where = Markup('<a class="line" href="{}">{}</a>').format(address, where)
    return Markup("{} ({})").format(name, where)


FILTERS: dict[str, Callable[..., Any]] = {"top_cause": top_cause, "function_at": function_at, "calls": describe_calls}
