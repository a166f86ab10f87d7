"""Joining the histories of renamed benchmarks, and parting them again."""

from collections.abc import Iterator

from paceline.wire import Identity
from paceline_app import triggers
from paceline_app.analysis import series
from paceline_app.errors import InvalidError
from paceline_app.store import catalog, joins, streams
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream


def join_renamed(database: Database, project: Project, old: str, new: str) -> int:
    """Let `new` continue the history of `old` on every testbed, and return how many series that joined.

    Two names join each series to the one with the same params and metric. Two full labels join just those series.
    """
    with database.write(project.id) as connection:
        count = sum(_join(connection, project, each, old, new) for each in streams.of_project(connection, project.id))
    if not count:
        raise InvalidError(f"no suite has both {old!r} and another benchmark {new!r} with the same params and metric")
    return count


def _join(connection: Connection, project: Project, stream: Stream, old: str, new: str) -> int:
    known = catalog.load(connection, stream)
    made = dict(_renamed_slots(known, old, new))
    if not made:
        return 0
    joined = joins.of_streams(connection, [stream.id])[stream.id] | made
    for earlier, later in made.items():
        if (unit := known.series[earlier].unit) != known.series[later].unit:
            raise InvalidError.at("to", f"it is in {known.series[later].unit}, not in {unit}")
        if earlier in joins.chain(joined, later):
            raise InvalidError.at("to", "these two are joined already, the other way round")
    joins.save(connection, stream.id, made)
    triggers.trunk_changed(connection, project, stream.id)
    return len(made)


def _renamed_slots(known: Catalog, old: str, new: str) -> Iterator[tuple[int, int]]:
    labelled = {str(identity): identity for identity in known.columns_by_identity}
    pairs = {each: each._replace(name=new) for each in known.columns_by_identity if each.name == old}
    if old in labelled and new in labelled:
        pairs.setdefault(labelled[old], labelled[new])
    for earlier, later in pairs.items():
        if earlier != later and later in known.columns_by_identity:
            slot = known.columns_by_identity[earlier][0]
            yield slot, _most_alike(known, slot, later)


def _most_alike(known: Catalog, slot: int, identity: Identity) -> int:
    """Of the slots that pull requests proposed for an identity, the one that is described as `slot` is."""
    alike = known.series[slot]._replace(identity=identity)
    return max(
        known.columns_by_identity[identity],
        key=lambda each: (known.standings[each], known.series[each] == alike, known.series[each].unit == alike.unit),
    )


def part_series(database: Database, project: Project, key: str) -> None:
    """Undo the join of one series to another. Every other join stays as it was made."""
    with database.write(project.id) as connection:
        [parted] = series.with_keys(connection, project, [key])
        if any(old.key == parted.key for old, _ in series.joined(connection, project)):
            joins.save(connection, parted.stream.id, {parted.slot: None})
            triggers.trunk_changed(connection, project, parted.stream.id)
