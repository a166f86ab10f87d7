"""Joining the histories of renamed benchmarks, and parting them again."""

from paceline_app import triggers
from paceline_app.analysis import series
from paceline_app.errors import InvalidError
from paceline_app.store import catalog, streams
from paceline_app.store.database import Database
from paceline_app.store.projects import Project


def join_renamed(database: Database, project: Project, old: str, new: str) -> int:
    """Let `new` continue the history of `old` on every testbed, and return how many series that joined.

    Two names join each series to the one with the same params and metric. Two full labels join just those series.
    """
    joined = 0
    with database.write(project.id) as connection:
        for stream in streams.of_project(connection, project.id):
            if pairs := _renamed_slots(catalog.load(connection, stream), old, new):
                for earlier, later in pairs:
                    catalog.join(connection, streams.get(connection, stream.id), earlier, later)
                triggers.trunk_changed(connection, project, stream.id)
                joined += len(pairs)
    if not joined:
        raise InvalidError(f"no suite has both {old!r} and another benchmark {new!r} with the same params and metric")
    return joined


def _renamed_slots(known: catalog.Catalog, old: str, new: str) -> list[tuple[int, int]]:
    slots = {str(identity): own[0] for identity, own in known.slots_by_identity.items()}
    labels = {str(each): str(each._replace(name=new)) for each in known.slots_by_identity if each.name == old}
    return [
        (slots[earlier], slots[later])
        for earlier, later in ({old: new} | labels).items()
        if earlier != later and earlier in slots and later in slots
    ]


def part_series(database: Database, project: Project, key: str) -> None:
    """Give a series that was joined to another its own history back."""
    with database.write(project.id) as connection:
        stream, _, slot = series.with_key(connection, project, key)
        catalog.join(connection, stream, slot, slot)
        triggers.trunk_changed(connection, project, stream.id)
