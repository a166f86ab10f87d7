"""What a column's heading says about its cells."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from paceline.units import CAMEL_BREAK, SECONDS, parse_unit

_ROLES = {
    "name": "name|benchmark|benchmark name|bench|test|test name|fullname|full name|case|test case|command|function",
    "value": "value|result|score|measurement|sample value",
    "time": "time|duration|elapsed|elapsed time|latency|runtime|run time|real time|wall time|wall|execution time",
    "median": "median|median time|p50",
    "mean": "mean|mean time|avg|avg time|average|average time",
    "min": "min|min time|minimum",
    "max": "max|max time|maximum",
    "spread": "stddev|std dev|stdev|std|sd|standard deviation",
    "unit": "unit|units|time unit",
    "metric": "metric|measure",
    "better": "better|direction",
    "error": "error|error message|failure",
    "status": "status|outcome",
    "process": "process|pid|fork",
    "commit": "commit|sha|commit sha|commit id|commit hash|git sha|git commit|git hash|hash|revision|rev",
    "date": "date|timestamp|time stamp|datetime|date time|day|commit date|commit time|run date|created at|started",
    "branch": "branch",
    "testbed": "testbed",
    "unused": "note|notes|comment|comments|remark|remarks|id|index|run|run id|rep|repeat|repetition|trial|sample"
    "|iteration|iterations|rounds|runs|samples|author|email|e mail|author email|committer|user|host|hostname"
    "|host name|machine|url|link|message|commit message|title|range|outliers|iqr|score error|build|build id|job id"
    "|build number|build commit",
}
_ROLE_OF = {heading: role for role, headings in _ROLES.items() for heading in headings.split("|")}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]{1,30})[)\]]$")
_PARAM_PREFIX = re.compile(r"param(?:eter)?[ _:.]+", re.IGNORECASE)
_LAST_WORDS = re.compile(r"[ _-](?:in[ _])?((?:[^\W_]{1,20}[ _]per[ _])?[^\s_-]{1,20})$")
_SEPARATORS = re.compile(r"[\s_.:-]+")


@dataclass(frozen=True)
class Heading:
    text: str  # As written.
    label: str  # Without the unit.
    unit: str | None
    role: str | None  # A key of _ROLES, `param`, or None when the heading does not tell.

    @property
    def key(self) -> str:
        """The label as a parameter's or a metric's name, the same in any letter case."""
        return _SEPARATORS.sub("_", self.label.lower())

    def is_among(self, names: Collection[str]) -> bool:
        return any(name.casefold() in (self.label.casefold(), self.text.casefold()) for name in names)


def parse_heading(cell: str) -> Heading:
    text = unicodedata.normalize("NFKC", cell[:300]).strip()
    if prefix := _PARAM_PREFIX.match(text):
        return Heading(text, text[prefix.end() :], None, "param")
    if role := _role(text):
        return Heading(text, text, None, role)
    if bracketed := _BRACKETED.search(text):
        label, unit = text[: bracketed.start()].strip(" _"), bracketed[1].strip()
        return Heading(text, label, unit, _role(label))
    if len(text) > 1 and parse_unit(unit := text.replace("_", " ")).better:
        return Heading(text, text, unit, "time" if parse_unit(unit).name == SECONDS else None)
    # A lone `b`, `h` or `min` ends many names that mean no unit: `variant_b`, `time_min`.
    last = _LAST_WORDS.search(text)
    if last and last[1].lower() not in ("b", "h", "min") and parse_unit(unit := last[1].replace("_", " ")).better:
        return Heading(text, text[: last.start()], unit, _role(text[: last.start()]))
    return Heading(text, text, None, None)


def _role(label: str) -> str | None:
    return _ROLE_OF.get(_SEPARATORS.sub(" ", CAMEL_BREAK.sub(" ", label).lower()).strip())
