"""Finding a project's series: by the key that addresses carry, by name, and by the words that people type."""

import re
import struct
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StringConstraints

from paceline.comparison import SeriesDescription
from paceline.policy import pattern_for
from paceline.wire import Identity
from paceline_app.errors import NotFoundError
from paceline_app.store import catalog, joins, streams
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

SeriesKey = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,10}-[0-9]{1,10}$")]

_NUMBER = re.compile(r"(\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d{1,2})?)", re.ASCII)
_GROUPED_DIGITS = re.compile(r"(?<=\d)[,_](?=\d{3}\b)")


def key_of(stream_id: int, slot: int) -> str:
    return f"{stream_id}-{slot}"


def split_key(key: str) -> tuple[int, int]:
    """The stream's id, and the slot."""
    stream_id, slot = map(int, key.split("-"))
    return stream_id, slot


class SeriesReport(SeriesDescription):
    key: str = Field(description="Names the series in the dashboard's addresses.")

    @property
    def pattern(self) -> str:
        """For a policy's lists: it matches this series."""
        return pattern_for(self.identity, (self.testbed, self.suite))


class LocatedSeries(NamedTuple):
    """A series, and where its results are."""

    stream: Stream
    catalog: Catalog
    column: int

    @property
    def slot(self) -> int:
        return self.catalog.slots[self.column]

    @property
    def key(self) -> str:
        return key_of(self.stream.id, self.slot)

    @property
    def identity(self) -> Identity:
        return self.catalog.series[self.column].identity

    def continued(self) -> "LocatedSeries":
        """The series under its present name."""
        return self._replace(column=int(self.catalog.columns[self.column]))

    def description(self) -> dict[str, Any]:
        """The fields of `SeriesDescription`."""
        (name, params, metric), unit, better, _ = self.catalog.series[self.column]
        stream = {"testbed": self.stream.testbed, "suite": self.stream.suite}
        return {**stream, "name": name, "params": dict(params), "metric": metric, "unit": unit, "better": better}

    def report(self) -> SeriesReport:
        return SeriesReport(key=self.key, **self.description())


def listed_at(connection: Connection, project: Project, testbed: str | None, suite: str | None) -> list[Stream]:
    """As `streams_at`, less those that only an untrusted upload knows."""
    return [stream for stream in streams_at(connection, project, testbed, suite) if stream.vouched]


def streams_at(connection: Connection, project: Project, testbed: str | None, suite: str | None) -> list[Stream]:
    every = streams.of_project(connection, project.id)
    return [stream for stream in every if testbed in (None, stream.testbed) and suite in (None, stream.suite)]


def in_slots(connection: Connection, stream: Stream, slots: Collection[int]) -> dict[int, LocatedSeries]:
    """The series that these slots have, by slot and with one catalog: each itself, even if it was joined to another."""
    known = catalog.with_slots(connection, stream, slots)
    columns = {slot: known.column_at(slot) for slot in slots}
    return {slot: LocatedSeries(stream, known, column) for slot, column in columns.items() if column is not None}


def with_keys(connection: Connection, project: Project, keys: Sequence[str]) -> list[LocatedSeries]:
    """The series with these keys, as `in_slots` gives them."""
    wanted = list(map(split_key, keys))
    found: dict[tuple[int, int], LocatedSeries] = {}
    for stream in streams.of_project(connection, project.id):
        if slots := [slot for stream_id, slot in wanted if stream_id == stream.id]:
            found |= {(stream.id, slot): each for slot, each in in_slots(connection, stream, slots).items()}
    for key, (stream_id, slot) in zip(keys, wanted, strict=True):
        if (stream_id, slot) not in found:
            raise NotFoundError(f"the project has no series {key}")
    return [found[stream_id, slot] for stream_id, slot in wanted]


def named(connection: Connection, project: Project, name: str) -> list[LocatedSeries]:
    """Every series of that name that the project's lists show, on every testbed, sizes in their order."""
    found = []
    for stream, known in catalog.named(connection, streams.of_project(connection, project.id), name).items():
        own = [LocatedSeries(stream, known, column) for column in known.columns_by_name[name]]
        found += sorted(own, key=lambda each: (each.identity.metric != "time", natural_order(str(each.identity))))
    return found


def by_stream(found: Sequence[LocatedSeries]) -> Iterator[tuple[Stream, Catalog, list[int]]]:
    """The columns of series, in groups that share a stream and a catalog."""
    groups: dict[tuple[Stream, Catalog], dict[int, None]] = {}
    for stream, known, column in found:
        groups.setdefault((stream, known), {})[column] = None
    for (stream, known), columns in groups.items():
        yield stream, known, list(columns)


def matches(words: Sequence[str], text: str) -> bool:
    """Whether each of the words, which are in lower case, is somewhere in the text."""
    text = text.lower()
    return all(word in text for word in words)


def natural_order(text: str) -> str:
    """A key that sorts `size=16` before `size=128`. A float that is not negative sorts as its bytes do."""
    parts = _NUMBER.split(_GROUPED_DIGITS.sub("", text))
    parts[1::2] = (f"\1{struct.pack('>d', float(number)).hex()}" for number in parts[1::2])
    return "".join(parts)


def joined(connection: Connection, project: Project) -> list[tuple[LocatedSeries, LocatedSeries]]:
    """Each series that goes on under another name, with the one that it was joined to."""
    every = streams.of_project(connection, project.id)
    by_id = joins.of_streams(connection, [stream.id for stream in every])
    found = []
    for stream in every:
        if made := by_id.get(stream.id):
            located = in_slots(connection, stream, {*made, *made.values()})
            found += [(located[old], located[new]) for old, new in sorted(made.items())]
    return [(old, new) for old, new in found if old.identity != new.identity]  # Not a proposal that trunk took over.
