"""Finding a project's series: by the key that addresses carry, by name, and by the words that people type."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, StringConstraints

from paceline.units import Better
from paceline.wire import Identity
from paceline_app.errors import NotFoundError
from paceline_app.store import catalog, streams
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream

SeriesKey = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,10}-[0-9]{1,10}$")]

_NUMBER = re.compile(r"(\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d{1,2})?)", re.ASCII)
_GROUPED_DIGITS = re.compile(r"(?<=\d)[,_](?=\d{3}\b)")


class SeriesDescription(BaseModel):
    """What every answer about one series says of it."""

    testbed: str
    suite: str
    name: str
    params: dict[str, str]
    metric: str
    unit: str
    better: Better

    @property
    def identity(self) -> Identity:
        return Identity.of(self.name, self.params, self.metric)


class SeriesReport(SeriesDescription):
    key: str = Field(description="Names the series in the dashboard's addresses.")

    @property
    def pattern(self) -> str:
        """For a policy's lists: it matches this series."""
        return f"{self.testbed}/{self.suite}/{self.identity}".replace("*", "?")


class LocatedSeries(NamedTuple):
    """A series, and where its results are."""

    stream: Stream
    catalog: Catalog
    column: int

    @property
    def key(self) -> str:
        return f"{self.stream.id}-{self.column}"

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


def streams_at(connection: Connection, project: Project, testbed: str | None, suite: str | None) -> list[Stream]:
    every = streams.of_project(connection, project.id)
    return [stream for stream in every if testbed in (None, stream.testbed) and suite in (None, stream.suite)]


def with_key(connection: Connection, project: Project, key: str) -> LocatedSeries:
    """The series with this key: itself, even if it was joined to another."""
    stream_id, slot = map(int, key.split("-"))
    for stream in streams.of_project(connection, project.id):
        if stream.id == stream_id and slot < len(known := catalog.load(connection, stream)):
            return LocatedSeries(stream, known, slot)
    raise NotFoundError(f"the project has no series {key}")


def named(connection: Connection, project: Project, name: str) -> list[LocatedSeries]:
    """Every series of that name, on every testbed, sizes in their order."""
    found = []
    for stream in streams.of_project(connection, project.id):
        known = catalog.load(connection, stream)
        own = [LocatedSeries(stream, known, column) for column in known.columns_by_name.get(name, ())]
        found += sorted(own, key=lambda each: (each.identity.metric != "time", natural_order(str(each.identity))))
    return found


def by_stream(found: Sequence[LocatedSeries]) -> Iterator[tuple[Stream, Catalog, list[int]]]:
    for stream, known in {each.stream: each.catalog for each in found}.items():
        yield stream, known, list(dict.fromkeys(each.column for each in found if each.stream == stream))


def matches(words: Sequence[str], text: str) -> bool:
    """Whether each of the words, which are in lower case, is somewhere in the text."""
    text = text.lower()
    return all(word in text for word in words)


def natural_order(text: str) -> list[str | float]:
    """Sorts `size=16` before `size=128`."""
    parts = _NUMBER.split(_GROUPED_DIGITS.sub("", text))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def number_in(text: str) -> float | None:
    """The first number in a parameter's value, as in `size: 1,024`."""
    return next((part for part in natural_order(text) if isinstance(part, float)), None)


def joined(connection: Connection, project: Project) -> list[LocatedSeries]:
    """The series that go on under another name."""
    found = []
    for stream in streams.of_project(connection, project.id):
        known = catalog.load(connection, stream)
        found += [
            LocatedSeries(stream, known, slot) for slot, column in enumerate(known.columns.tolist()) if slot != column
        ]
    return found
