"""A pull request's acceptances, each with its series, whether or not it covers a row at present."""

from collections import defaultdict
from datetime import datetime

from pydantic import Field

from paceline.change_text import describe_size
from paceline_app.analysis import series
from paceline_app.analysis.series import SeriesReport
from paceline_app.store import acceptances, streams
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project


class AcceptanceReport(SeriesReport):
    change: float | None = Field(description="As it was accepted. Null from zero, and for a removal.")
    head: float | None = Field(description="Null for a removal.")
    note: str
    author: str
    created: datetime

    @property
    def size(self) -> str:
        return describe_size(self.change, self.head, self.unit, self.better)


def of_pull(connection: Connection, project: Project, number: int) -> list[AcceptanceReport]:
    """The oldest first."""
    stored = acceptances.of_pull(connection, project.id, number)
    slots = defaultdict(list)
    for each in stored:
        slots[each.stream_id].append(each.slot)
    located = {id: series.in_slots(connection, streams.get(connection, id), own) for id, own in slots.items()}
    return [
        AcceptanceReport(
            key=series.key_of(each.stream_id, each.slot),
            created=each.created,
            **found.description(),
            **each.acceptance._asdict(),
        )
        for each in stored
        if (found := located[each.stream_id].get(each.slot))
    ]


def note_on_trunk(number: int, note: str = "") -> str:
    """The triage of an event that a pull request's acceptance covers."""
    return f"Accepted on pull request {number}: {note}"
