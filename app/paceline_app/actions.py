"""What maintainers change about a project's data, each with whatever it makes stale. For the API, pages and bot."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from paceline.evidence import Acceptance
from paceline.policy import any_matches
from paceline_app import triggers
from paceline_app.analysis import series
from paceline_app.errors import ConflictError, InvalidError
from paceline_app.store import catalog, events, projects, pulls, runs, streams
from paceline_app.store.database import Connection, Database
from paceline_app.store.events import EventState
from paceline_app.store.projects import Project, ProjectSettings
from paceline_app.workers.pulls import compare_pull


def change_settings(database: Database, project: Project, patch: Mapping[str, Any]) -> ProjectSettings:
    """Apply a JSON merge patch (RFC 7396): what it omits stays, and null restores the default."""
    with database.write(project.id) as connection:
        return _patch_settings(connection, projects.get(connection, project.id), patch)


def _patch_settings(connection: Connection, project: Project, patch: Mapping[str, Any]) -> ProjectSettings:
    """Needs the project's write lock, and the project as it was read under that lock."""
    before = project.settings
    try:
        after = ProjectSettings.model_validate(_merged(before.model_dump(mode="json"), patch))
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors()) from None
    projects.save_settings(connection, project.id, after)
    if (before.trunk, before.policy, before.workers) != (after.trunk, after.policy, after.workers):
        for stream in streams.of_project(connection, project.id):
            triggers.trunk_changed(connection, project, stream.id)
        for number in pulls.active(connection, project.id):
            triggers.pull_changed(connection, project, number)
    elif before.bot != after.bot:
        for number in pulls.active(connection, project.id):
            triggers.ask_forge(connection, project, triggers.SYNC_PULL, str(number))
    return after


def _merged(current: Any, patch: Any) -> Any:
    if not isinstance(patch, Mapping) or not isinstance(current, Mapping):
        return patch
    changed = {key: _merged(current.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in {**current, **changed}.items() if value is not None}


def set_excluded(database: Database, project: Project, run_id: int, excluded: bool) -> None:
    with database.write(project.id) as connection:
        run = runs.get(connection, project.id, run_id)
        runs.set_excluded(connection, run.id, excluded)
        if run.pull_number is None:
            triggers.trunk_changed(connection, project, run.stream_id)
        else:
            triggers.pull_changed(connection, project, run.pull_number)


def accept(database: Database, project: Project, number: int, note: str, author: str, pattern: str = "*") -> int:
    """Accept a pull request's present regressions and suspects that match `pattern`, and return how many."""
    by_stream: dict[int, dict[int, Acceptance]] = defaultdict(dict)
    with database.read() as connection:
        compared = compare_pull(connection, project, number)
    for row in compared.comparison.rows:
        if row.verdict in ("regression", "suspect") and any_matches([pattern], row.testbed, row.suite, row.identity):
            part = compared.streams[row.testbed, row.suite]
            column = part.catalog.column_of(row.identity, row.unit)
            by_stream[part.stream.id][column] = Acceptance(row.change, row.head, note)
    if not by_stream:
        raise ConflictError(f"pull request {number} has no regression or suspect to accept")
    with database.write(project.id) as connection:
        for stream_id, accepted in by_stream.items():
            pulls.accept(connection, stream_id, number, accepted, author)
        triggers.pull_changed(connection, project, number)
        triggers.project_changed(connection, project)  # It may have landed already.
    return sum(map(len, by_stream.values()))


def triage(
    database: Database, project: Project, event_id: int, state: EventState, note: str | None, author: str
) -> None:
    """Set an event's state. Without a note, the earlier one stays."""
    with database.write(project.id) as connection:
        events.set_triage(connection, project.id, event_id, state, note, author)
        triggers.trunk_jobs_changed(connection, project)


def set_muted(database: Database, project: Project, pattern: str, muted: bool) -> None:
    """Add a pattern to the project's muted series, or take it out."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        others = [each for each in project.settings.policy.mute if each != pattern]
        _patch_settings(connection, project, {"policy": {"mute": [*others, pattern] if muted else others}})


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
