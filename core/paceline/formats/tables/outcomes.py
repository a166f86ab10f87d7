"""Cells that say that a row's benchmark failed or was skipped, so that its figure is no measurement."""

import re

from paceline.formats.tables.headings import Heading
from paceline.formats.tables.quantities import parse_quantity

SKIPPED = {"skip", "skipped", "ignored"}
NOTHING = {"", "-", "none", "null", "n/a", "na", "nan", "inf"}
PASSED = {"ok", "pass", "passed", "success"}
_FAILURE = re.compile(r"fail|error|exception|crash|killed|abort|panic|segfault|\boom\b|out ?of ?memory|timed? ?out")
_NO, _YES = ("false", "no", "0"), ("true", "yes", "1")
# By a column's key, the cells that mean a failure.
_FLAGS = dict.fromkeys(("success", "succeeded", "passed", "ok"), _NO) | dict.fromkeys(
    ("failed", "oom", "timed_out", "crashed"), _YES
)
_EXIT_STATUS = re.compile(r"(?:exit|return)_?(?:code|status)")


def says_failed(cell: str) -> bool:
    """Of a status, or of text in the place of a value."""
    text = cell[:300].casefold().replace("_", " ")
    return bool(_FAILURE.search(text)) and not text.startswith("no ")


def is_message(cell: str) -> bool:
    """Of a column headed `error`, which may also hold a margin."""
    return cell.casefold() not in {*NOTHING, *PASSED, "false", "no"} and not parse_quantity(cell.lstrip("±+/- "))


def flags_failure(heading: Heading, cell: str) -> bool:
    """Of a column such as `success` or `exit_code`."""
    if _EXIT_STATUS.fullmatch(heading.key):
        return cell.lstrip("-").isdecimal() and bool(cell.strip("0"))
    return cell.casefold() in _FLAGS.get(heading.key, ())
