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
from paceline.tallies import count_of, tallies
from paceline.text import last_line, listed, plural, short_sha, short_stream
from paceline.units import format_percent, format_value

_SPANS = ((365 * 86400, "year"), (30 * 86400, "month"), (86400, "day"), (3600, "hour"), (60, "minute"))
_AFTER_SEPARATOR = re.compile(r"(?<=[/.:,])(?=[^/.:,\d])|(?=\[)")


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


def with_code(sentence: str) -> Markup:
    """One of our own sentences, with what it has in backticks as code."""
    parts = re.split(r"`([^`]+)`", sentence)
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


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
    "verdicts": count_of,
    "short": short_sha,
    "listed": listed,
    "last_line": last_line,
    "short_stream": short_stream,
    **{
        function.__name__: function
        for function in (plural, tallies, ago, breakable, with_code, percent, signed, fact, packages_in, format_rates)
    },
}
