"""A comparison of two interpreters: what differs between them, as its runs carry that and as people read it."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from paceline.text import printable

FACT = "upgrade"  # The testbed fact that holds the `Differences`. Only a comparison of interpreters has it.
BRANCH = "upgrades"  # Under which its runs are filed.
PYTHON = "python"

Differences = dict[str, tuple[str | None, str | None]]  # By package, its two versions; None where it is absent.

_DIFFERENCES = TypeAdapter(Differences)


def differences_between(base: Mapping[str, str], head: Mapping[str, str]) -> Differences:
    """Of two interpreters' versions by package, those that differ: Python's first, then by name."""
    names = sorted(base.keys() | head.keys(), key=lambda name: (name != PYTHON, name))
    return {name: (base.get(name), head.get(name)) for name in names if base.get(name) != head.get(name)}


def differences_in(facts: Mapping[str, object]) -> Differences | None:
    """None for any other run, which may have a fact of its own under this name."""
    try:
        return _DIFFERENCES.validate_python(facts[FACT]) if FACT in facts else None
    except ValidationError:
        return None


def describe(differences: Differences) -> str:
    if not differences:
        return "The two interpreters have the same Python and the same packages."
    return printable(
        f"The interpreters differ in {', '.join(_named(name, *two) for name, two in differences.items())}."
    )


def _named(name: str, base: str | None, head: str | None) -> str:
    if base is None:
        return f"{name} {head} (added)"
    return f"{name} {base} (removed)" if head is None else f"{name} {base} → {head}"
