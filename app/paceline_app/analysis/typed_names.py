"""Which series somebody means by a pattern or a name, which they may have copied from a page."""

from collections.abc import Iterator, Sequence

from paceline.policy import any_matches, pattern_for
from paceline.text import short_stream
from paceline.wire import Identity
from paceline_app.store import catalog, streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

Placed = tuple[Stream, Identity]


def present_series(connection: Connection, project: Project) -> list[Placed]:
    """Every series of the project, less those that go on under another name."""
    found = []
    for stream in streams.of_project(connection, project.id):
        known = catalog.load(connection, stream)
        own = known.columns_by_identity.items()
        found += [(stream, name) for name, columns in own if known.series[known.columns[columns[0]]].identity == name]
    return found


def matching(patterns: Sequence[str], among: Sequence[Placed]) -> list[Placed]:
    return [(at, identity) for at, identity in among if any_matches(patterns, at.testbed, at.suite, identity)]


def matches_any(pattern: str, among: Sequence[Placed]) -> bool:
    return any(any_matches([pattern], at.testbed, at.suite, identity) for at, identity in among)


def pattern_meant(typed: str, among: Sequence[Placed]) -> tuple[str, list[Placed]]:
    """The pattern that `typed` stands for, and what that matches. Spaces around it count only if a name has them."""
    for pattern in _readings(typed, among):
        if matched := matching([pattern], among):
            return pattern, matched
    return typed.strip(), []


def _readings(typed: str, among: Sequence[Placed]) -> Iterator[str]:
    yield from dict.fromkeys((typed, typed.strip()))
    for stream, identity in among:
        if is_copy_of(typed, identity):
            yield pattern_for(identity)
        elif is_copy_of(typed, identity, stream):
            yield pattern_for(identity, (stream.testbed, stream.suite))


def is_copy_of(typed: str, identity: Identity, stream: Stream | None = None) -> bool:
    """Whether `typed` is the series as pages show it: `add size=16 (memory)`, and with `stream` then `cpu/ops`."""
    shown = [identity.name, *(f"{key}={value}" for key, value in identity.params)]
    if identity.metric != "time":
        shown.append(f"({identity.metric})")
    if stream:
        shown.append(short_stream(stream.testbed, stream.suite))
    return sorted(typed.split()) == sorted(" ".join(shown).split())  # Pages keep the params in the order of the upload.
