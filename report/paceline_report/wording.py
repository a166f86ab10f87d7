"""How values read on a page. These are the templates' filters."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from paceline.change_text import format_size
from paceline.facts import packages_in
from paceline.rates import format_rates
from paceline.text import plural, short_sha
from paceline.units import format_percent, format_value

_SPANS = ((365 * 86400, "year"), (30 * 86400, "month"), (86400, "day"), (3600, "hour"), (60, "minute"))
_NOUNS = {"failure", "regression", "suspect", "improvement"}
_AFTER_SEPARATOR = re.compile(r"(?<=[/.:,])(?=[^/.:,\d])|(?=\[)")


def verdicts(count: int, verdict: str) -> str:
    return plural(count, verdict) if verdict in _NOUNS else f"{count:,} {verdict}"


@pass_context
def ago(context: Context, time: datetime | None) -> str:
    if time is None:
        return "–"
    seconds = (context["now"] - time).total_seconds()
    spans = (f"{plural(int(seconds // span), name)} ago" for span, name in _SPANS if seconds >= span)
    words = next(spans, "just now") if seconds > -60 else f"{time:%Y-%m-%d}"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        time.isoformat(timespec="seconds"), f"{time:%Y-%m-%d %H:%M} UTC", words
    )


def breakable(name: str) -> Markup:
    """A long name that wraps after its separators rather than within its words."""
    return Markup("<wbr>").join(_AFTER_SEPARATOR.split(name))


def percent(fraction: float | None) -> str:
    if fraction is None:
        return "–"
    return format_percent(fraction) if fraction else "0%"


def signed(difference: float, unit: str) -> str:
    """Empty for none."""
    return ("+" if difference > 0 else "−") + format_value(abs(difference), unit) if difference else ""


def fact(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    "value": format_value,
    "size": format_size,
    "short": short_sha,
    **{
        function.__name__: function
        for function in (plural, verdicts, ago, breakable, percent, signed, fact, packages_in, format_rates)
    },
}
