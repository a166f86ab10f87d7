"""A testbed's facts: those that a user gives, the packages among them, and which of them changed between commits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from paceline import upgrades
from paceline.errors import PacelineError
from paceline.text import listed, printable

HOST_FACTS = ("cpu", "gpu", "driver")  # They tell kinds of host apart.
# The fact that holds each imported package's version. Apart, packages would use up a run's facts, and one that is
# called `driver` would pass for another kind of host.
PACKAGES = "packages"
MAX_PACKAGES = 1000
MAX_GIVEN = 150  # Leaves room for those that measuring adds.
STEADY_COMMITS = 3  # On each side of a step, those whose facts are compared.

_LONGEST_NAME = 255
_MOST_NAMED = 8
_LONGEST_SHOWN = 80
# A comparison has other words for these, or they differ from run to run.
_UNREMARKABLE = {
    *HOST_FACTS,
    *("memory", "disturbed", "gpu_clock_mhz", "gpu_throttling", "gpu_other_processes", upgrades.FACT),
}

Facts = Mapping[str, Any]
Changes = dict[str, list[Any]]  # By name, the values before and after.


def parse_given(assignments: Iterable[str]) -> dict[str, str]:
    """The facts of `NAME=VALUE` texts."""
    given: dict[str, str] = {}
    for text in assignments:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):  # An empty value is usually a CI variable that is not set.
            raise PacelineError(f"'{printable(text, 80)}' must be NAME=VALUE, with neither empty, as in blas=mkl")
        if given.setdefault(name, value) != value:
            raise PacelineError(f"{printable(name, 80)} is given two values")
    check_given(given)
    return given


def check_given(given: Facts) -> None:
    if len(given) > MAX_GIVEN:
        raise PacelineError(f"{len(given):,} facts are given, and at most {MAX_GIVEN} can be")
    for name, value in given.items():
        if name == PACKAGES:
            raise PacelineError(f"{PACKAGES} is Paceline's own fact: give each package as one, as in numpy=2.1.0")
        if not _is_name(name):
            raise PacelineError(f"a fact's name is 1 to {_LONGEST_NAME} printable characters, not {name!r:.80}")
        if isinstance(value, str) and not value.isprintable():
            raise PacelineError(f"the value of {name} must be one line of printable text, not {value!r:.80}")


def packages_in(facts: Facts) -> dict[str, str]:
    """Empty also where the fact is something else, since any client may have written it."""
    found = facts.get(PACKAGES)
    if not isinstance(found, dict) or len(found) > MAX_PACKAGES:
        return {}
    return found if all(_is_name(name) and isinstance(version, str) for name, version in found.items()) else {}


def flattened(facts: Facts) -> dict[str, Any]:
    """With each package as a fact of its own, unless there is one of that name."""
    packages = packages_in(facts)
    others = {name: value for name, value in facts.items() if not (name == PACKAGES and packages)}
    return others | {name: version for name, version in packages.items() if name not in others}


def changed_facts(before: Sequence[Sequence[Facts]], after: Sequence[Sequence[Facts]]) -> Changes:
    """What differs between some commits and the next ones, each of which is given as the facts of its runs.

    A fact must be steady on each side, or a host's name in a pool would always have changed. A package's version need
    only be new, as a nightly build's always is. What one side does not state has not changed.
    """
    old, new = [list(map(_stated, side)) for side in (before, after)]
    packages = {name for facts in before[-1] for name in packages_in(facts)}
    changes = {}
    for name, last in old[-1].items():
        earlier, later = ([commit.get(name, []) for commit in side] for side in (old, new))
        if len(last) != 1 or len(first := later[0]) != 1:
            continue
        is_steady = all(one == last for one in earlier) and all(one == first for one in later)
        recurs = any(value in values for one in later for value in one for values in earlier)
        if not recurs and (is_steady or name in packages):
            changes[name] = [last[0], first[0]]
    return changes


def describe_changes(changes: Mapping[str, Sequence[Any]]) -> str:
    """`numpy 1.26.4 → 2.1.0, blas mkl → openblas`, of bounded length."""
    named = [
        "{} {} → {}".format(*(printable(str(part), _LONGEST_SHOWN) for part in (name, *values)))
        for name, values in changes.items()
    ]
    return listed(named, _MOST_NAMED)


def note_of_changes(trunk: Sequence[Sequence[Facts]], head: Sequence[Facts], place: str | None = None) -> list[str]:
    """What a comparison says, if anything, when its sides were measured apart. `trunk` ends with the base."""
    unremarkable = {name for facts in head for name in facts if name in _UNREMARKABLE}
    changes = {name: pair for name, pair in changed_facts(trunk, [head]).items() if name not in unremarkable}
    start = f"On {place}, more" if place else "More"
    return [f"{start} than the code differs from the base: {describe_changes(changes)}."] if changes else []


def _stated(runs: Iterable[Facts]) -> dict[str, list[Any]]:
    """Each fact's distinct values among one commit's runs. A shard states only the packages that it imported."""
    values: dict[str, list[Any]] = defaultdict(list)
    for facts in runs:
        for name, value in flattened(facts).items():
            if value not in values[name]:
                values[name].append(value)
    return values


def _is_name(name: object) -> bool:
    return isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable()
