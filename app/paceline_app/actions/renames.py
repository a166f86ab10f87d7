"""Joining the histories of renamed benchmarks, and parting them again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from paceline.text import listed, plural
from paceline.wire import Identity
from paceline_app import triggers
from paceline_app.analysis import series
from paceline_app.analysis.typed_names import is_copy_of
from paceline_app.errors import InvalidError, UnconfirmedError
from paceline_app.store import audit_log, catalog, joins, results, runs, streams
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.catalog import Catalog
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project
from paceline_app.store.streams import Stream


def join_renamed(
    database: Database, project: Project, old: str, new: str, actor: str = OPERATOR, *, confirmed: bool = False
) -> int:
    """Let `new` continue the history of `old` on every testbed, and return how many series that newly joined.

    Two names join each series to the one with the same params and metric. Two full labels join just those series.
    """
    with database.write(project.id) as connection:
        catalogs = {each: catalog.load(connection, each) for each in streams.of_project(connection, project.id)}
        old, new = (_meant(field, typed, catalogs) for field, typed in (("old", old), ("new", new)))
        pairs = {stream: made for stream, known in catalogs.items() if (made := dict(_renamed_slots(known, old, new)))}
        if not pairs:
            raise InvalidError.at(
                "new", f"no suite has this beside {old}, as another benchmark with the same params and metric"
            )
        count = sum(_join(connection, project, each, catalogs[each], made, confirmed) for each, made in pairs.items())
        if count:
            subject = plural(count, "series")
            audit_log.record(connection, project.id, actor, "joined", subject, before=old, after=new, page="/settings")
    return count


def _meant(field: str, typed: str, catalogs: Mapping[Stream, Catalog]) -> str:
    """The name or label that `typed` stands for."""
    every = [(stream, identity) for stream, known in catalogs.items() for identity in known.columns_by_identity]
    spellings = {text for _, identity in every for text in (identity.name, str(identity))}
    copied = (str(each) for stream, each in every if is_copy_of(typed, each) or is_copy_of(typed, each, stream))
    if meant := next((text for text in (typed, typed.strip()) if text in spellings), None) or next(copied, None):
        return meant
    raise InvalidError.at(field, "no benchmark has this name")


def _join(
    connection: Connection, project: Project, stream: Stream, known: Catalog, pairs: Mapping[int, int], confirmed: bool
) -> int:
    before = joins.of_streams(connection, [stream.id])[stream.id]
    if not (made := {earlier: later for earlier, later in pairs.items() if before.get(earlier) != later}):
        return 0
    joined = before | made
    for earlier, later in made.items():
        if (unit := known.series[earlier].unit) != known.series[later].unit:
            raise InvalidError.at("new", f"it is in {known.series[later].unit}, not in {unit}")
        if earlier in joins.chain(joined, later):
            raise InvalidError.at("new", "these two are joined already, the other way round")
    if not confirmed and (both := _still_measured(connection, stream, known, made)):
        raise UnconfirmedError.at(
            "confirmed",
            f"the old name is still measured beside the new one on {stream.testbed} ({listed(both, 3)}), "
            "so this may be no rename. Joined, they have one row, and a change in either can go unseen",
        )
    joins.save(connection, stream.id, made)
    triggers.trunk_changed(connection, project, stream.id)
    return len(made)


def _still_measured(connection: Connection, stream: Stream, known: Catalog, made: Mapping[int, int]) -> list[str]:
    """The labels of those old series that the newest commit with the new one has too."""
    last_runs = joins.last_commits_with(connection, stream.id, set(made.values()))
    by_runs = defaultdict(list)
    for earlier, later in made.items():
        by_runs[tuple(last_runs.get(later, ()))].append(earlier)
    labels = []
    for run_ids, slots in by_runs.items():
        held = results.load(
            connection, known, runs.with_ids(connection, stream.project_id, run_ids), known.columns[slots].tolist()
        )
        measured = {result.identity for found in held.values() for result in found if not result.missing}
        labels += [str(identity) for slot in slots if (identity := known.series[slot].identity) in measured]
    return labels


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


def part_series(database: Database, project: Project, key: str, actor: str = OPERATOR) -> bool:
    """Undo the join of one series to another, and return whether it had one. Every other join stays as it was made."""
    with database.write(project.id) as connection:
        [parted] = series.with_keys(connection, project, [key])
        later = next((new for old, new in series.joined(connection, project) if old.key == parted.key), None)
        if later:
            joins.save(connection, parted.stream.id, {parted.slot: None})
            triggers.trunk_changed(connection, project, parted.stream.id)
            subject = f"{parted.identity} from {later.identity} on {parted.stream.testbed}/{parted.stream.suite}"
            audit_log.record(connection, project.id, actor, "parted", subject, page="/settings")
    return later is not None
