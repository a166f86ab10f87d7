"""Profiles and histograms of two sides, set against each other. They are users' data: other shapes pass as they are."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from paceline.causes import findings, profile
from paceline.causes.findings import Finding
from paceline.comparison import Row
from paceline.profiles import changed_operators
from paceline.wire import LARGEST_SAMPLE, Sampled

_Amount = Annotated[float, Field(strict=True, ge=0, le=LARGEST_SAMPLE)]
_MOST_BUCKETS = 5000


class _Operator(BaseModel):
    calls: _Amount
    seconds: _Amount


class Histogram(BaseModel):
    edges: list[_Amount] = Field(min_length=1, max_length=_MOST_BUCKETS)  # Upper bounds, in seconds.
    counts: list[_Amount]  # One more than `edges`: the last is the overflow.

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if len(self.counts) != len(self.edges) + 1 or self.edges != sorted(self.edges) or not any(self.counts):
            raise ValueError("not a histogram")
        return self

    def bound(self, fraction: float) -> float | None:
        """The edge below which this fraction lies; None in the overflow."""
        wanted = fraction * sum(self.counts)
        return next(
            (edge for edge, seen in zip(self.edges, accumulate(self.counts), strict=False) if seen >= wanted), None
        )


_SHAPES: dict[str, TypeAdapter[Any]] = {
    "functions": TypeAdapter(dict[str, _Amount]),
    "operators": TypeAdapter(dict[str, _Operator]),
    findings.ATTACHMENT: TypeAdapter(Annotated[list[Finding], Field(max_length=findings.MAX_FINDINGS)]),
    "histogram": TypeAdapter(Histogram),
    "timeline": TypeAdapter(Annotated[list[_Amount], Field(min_length=1)]),
}


@dataclass(frozen=True)
class Difference:
    """One function's instructions or one operator's seconds. A side is None when it recorded no profile."""

    name: str
    base: float | None
    head: float | None
    difference: float | None
    base_calls: float | None = None
    head_calls: float | None = None


@dataclass(frozen=True)
class AttachmentDiff:
    """Two sides' attachments, set against each other. The dictionaries are by side, `base` or `head`."""

    functions: list[Difference]  # The largest difference first.
    operators: list[Difference]
    changed_operators: list[Difference]  # Those whose difference the evidence bears out.
    histograms: dict[str, Histogram]
    timelines: dict[str, list[float]]
    findings: dict[str, list[Finding]]
    others: dict[str, dict[str, Any]]  # By kind, then by side.


def compare(row: Row, base: Mapping[str, Any], head: Mapping[str, Any]) -> AttachmentDiff:
    known: dict[str, dict[str, Any]] = {kind: {} for kind in _SHAPES}
    others: dict[str, dict[str, Any]] = {}
    for side, attached in (("base", base), ("head", head)):
        for kind, document in attached.items():
            try:
                known[kind][side] = _SHAPES[kind].validate_python(document)
            except (KeyError, ValidationError):
                if not _is_shown_apart(kind, document):
                    others.setdefault(kind, {})[side] = document
    seconds, calls = (
        {side: {name: getattr(each, field) for name, each in own.items()} for side, own in known["operators"].items()}
        for field in ("seconds", "calls")
    )
    functions, operators = _differences(known["functions"], {}), _differences(seconds, calls)
    by_name = {each.name: each for each in operators if each.difference is not None}
    sides = (Sampled.model_construct(attachments=dict(attached)) for attached in (base, head))
    changed = [by_name[each.name] for each in changed_operators(row, *sides) if each.name in by_name]
    histograms, timelines, found = (known[kind] for kind in ("histogram", "timeline", findings.ATTACHMENT))
    return AttachmentDiff(functions, operators, changed, histograms, timelines, found, others)


def _is_shown_apart(kind: str, document: object) -> bool:
    return kind == profile.ATTACHMENT and (profile.is_profile(document) or document == profile.EXPIRED)


def _differences(amounts: dict[str, dict[str, float]], calls: dict[str, dict[str, float]]) -> list[Difference]:
    found = []
    for name in dict.fromkeys(name for own in amounts.values() for name in own):
        base, head = _on_both_sides(amounts, name)
        base_calls, head_calls = _on_both_sides(calls, name)
        difference = None if base is None or head is None else head - base
        found.append(Difference(name, base, head, difference, base_calls, head_calls))
    return sorted(found, key=lambda each: (-abs(each.difference or 0), -(each.head or each.base or 0)))


def _on_both_sides(by_side: dict[str, dict[str, float]], name: str) -> tuple[float | None, float | None]:
    """An entry of the base's profile and of the head's: 0 where a profile lacks it, and None where there is none."""
    base = by_side["base"].get(name, 0) if "base" in by_side else None
    head = by_side["head"].get(name, 0) if "head" in by_side else None
    return base, head
