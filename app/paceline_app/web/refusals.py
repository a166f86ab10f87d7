"""A mistake in a form or in an address, in plain words, and what the page's fields then hold."""

import re
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from fastapi import Request
from markupsafe import Markup
from pydantic_core import ErrorDetails

from paceline_app.errors import Difference, FieldProblem, InvalidError, RequestError, StaleError
from paceline_app.web.forms import DAMAGED, Typed
from paceline_report.wording import with_code

# By the type of pydantic's error, whose own words are for programmers. The first whose pattern matches applies.
_WORDS = {
    "missing": "this is needed",
    "string_too_short": "this cannot be blank",
    "string_too_long": "use at most {max_length:,} characters",
    "too_short": "choose at least {min_length:,}",
    "too_long": "give at most {max_length:,}",
    "int_.*": "give a whole number",
    "(float|decimal)_.*|finite_number": "give a number",
    "greater_than": "give more than {gt:,.12g}",
    "greater_than_equal": "give {ge:,.12g} or more",
    "less_than": "give less than {lt:,.12g}",
    "less_than_equal": "give {le:,.12g} or less",
    "literal_error|enum": "choose {expected}",
    "value_error|assertion_error": "{error}",
    "json_.*": DAMAGED,
}


@dataclass
class Refusal:
    """Why a request was refused. The page that is shown in its place finds it with `Refusal.of`."""

    error: RequestError
    typed: Typed
    form: str | None = None  # Its path and key. None for the address, whose wrong parameters the page goes without.
    placed: set[str] = field(default_factory=set)  # The fields that have shown their own problem so far.
    refilled: set[str] = field(default_factory=set)  # Those that have shown what was typed.

    @staticmethod
    def of(request: Request) -> "Refusal | None":
        return getattr(request.state, "refusal", None)

    @property
    def problems(self) -> list[FieldProblem]:
        """Each field's first, in plain words and under the form's own name. One of the whole request has no name."""
        causes = self.error.causes if isinstance(self.error, InvalidError) else ()
        found: dict[str, str] = {}
        for (path, message), cause in zip_longest(self.error.fields or [FieldProblem("", str(self.error))], causes):
            found.setdefault(self._name_of(path), _in_plain_words(cause) if cause else message)
        return [FieldProblem(*pair) for pair in found.items()]

    def _name_of(self, path: str) -> str:
        """`policy.gate.patterns[3]` is the form's `gate_patterns`, or its `patterns`."""
        names = [""] if path in ("", "body") else re.findall(r"[^\W\d]\w*", path) or [""]
        return next((name for name in (*map("_".join, pairwise(names)), *names) if name in self.typed), names[-1])

    @property
    def unplaced(self) -> list[FieldProblem]:
        return [problem for problem in self.problems if problem.field not in self.placed]

    @property
    def orphaned_note(self) -> str:
        """Prose that the page has no field for any more, as when its event is gone."""
        return self.typed.get("note", "").strip() if self.form and "note" not in self.refilled else ""

    @property
    def is_stale(self) -> bool:
        return isinstance(self.error, StaleError)

    @property
    def differences(self) -> list[Difference]:
        return self.error.differences if isinstance(self.error, StaleError) else []


def _in_plain_words(cause: ErrorDetails) -> str:
    words = next((words for kinds, words in _WORDS.items() if re.fullmatch(kinds, cause["type"])), None)
    return words.format(**cause.get("ctx", {})) if words else "this is not something that can be used here"


class FormState:
    """What one form of a page holds: what was typed if it is the one that was refused, else what the page gives it."""

    def __init__(self, refusal: Refusal | None, path: str | None = None, key: object = "") -> None:
        """`path` and `key` are as given to the macro `post`. A form that only changes the address has neither."""
        is_own = refusal and refusal.form == (None if path is None else f"{path} {key}")
        self._refusal = refusal if is_own else None

    @property
    def was_refused(self) -> bool:
        return self._refusal is not None

    def has_problem(self, name: str) -> bool:
        return self._refusal is not None and name in dict(self._refusal.problems)

    def value(self, name: str, given: object = "") -> object:
        if not self._refusal:
            return given
        self._refusal.refilled.add(name)
        return self._refusal.typed.get(name, given)

    def is_checked(self, name: str, value: str, given: bool) -> bool:
        return value in self._refusal.typed.getlist(name) if self._refusal else given

    def seen(self, name: str, present: object) -> object:
        """What the user saw stays what it was, until they have been shown the difference."""
        return present if self._refusal and self._refusal.is_stale else self.value(name, present)

    def problem(self, name: str) -> str | None:
        """What is wrong with a field. Whoever asks must show it, since the top of the page then does not."""
        if not self._refusal or not (message := dict(self._refusal.problems).get(name)):
            return None
        self._refusal.placed.add(name)
        return message


def as_sentence(message: str, field: str = "") -> Markup:
    """A message, which is written for a terminal, as a page shows it."""
    text = f"{field.replace('_', ' ')}: {message}" if field else message
    return with_code(text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "…")) else "."))
