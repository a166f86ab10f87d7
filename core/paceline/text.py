"""Small pieces of wording that the terminal, the pages and the comment share."""

import re
import unicodedata
from collections.abc import Sequence

_ABBREVIATED_SHA = 7
_LONG_SHA = re.compile("[0-9a-f]{12,}")
_JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary words in Persian and of many emoji.


def plural(count: int, noun: str) -> str:
    """The count with its noun: `1 run`, `1,200 runs`. A noun that ends in s, such as `series`, stays as it is."""
    ending = "" if count == 1 or noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def short_sha(sha: str) -> str:
    """A commit's hash as git abbreviates it. Other names for a revision, such as `v1.2`, stay whole."""
    return sha[:_ABBREVIATED_SHA] if _LONG_SHA.fullmatch(sha) else sha


def short_stream(testbed: str, suite: str) -> str:
    """`cpu/ops`, or only `cpu` for a suite that was given no name."""
    return testbed if suite == "default" else f"{testbed}/{suite}"


def last_line(error: str | None) -> str:
    """Where a traceback says what happened."""
    return (error or "").strip().rpartition("\n")[2][:300]


def printable(text: str, limit: int | None = None) -> str:
    """`text` on one line, with every character that could steer a terminal spelt out, and cut after `limit`."""
    if limit is not None and len(text) > limit:
        return printable(text[:limit]) + "…"
    if text.isprintable():
        return text
    return "".join(character if _is_harmless(character) else ascii(character)[1:-1] for character in text)


def _is_harmless(character: str) -> bool:
    return character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"
