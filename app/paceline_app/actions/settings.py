"""Changing a project's settings."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from paceline_app import triggers
from paceline_app.errors import Difference, ForbiddenError, InvalidError, StaleError
from paceline_app.store import audit_log, commit_graph, projects, pulls, streams
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project, ProjectSettings

MAINTAINERS_KEYS = ("policy.floor", "policy.resolution", "policy.floors", "policy.mute")

Patch = Mapping[str, Any]  # A JSON merge patch (RFC 7396): what it omits stays, and null restores the default.


def change_settings(
    database: Database, project: Project, patch: Patch, actor: str = OPERATOR, seen: Patch | None = None
) -> ProjectSettings:
    """Apply a patch, unless a setting that `seen` gives has another value by now."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        _check_seen(project.settings, seen or {})
        return patch_settings(connection, project, patch, actor)


def edit_settings(
    database: Database, project: Project, patch_for: Callable[[ProjectSettings], Patch], actor: str = OPERATOR
) -> list[str]:
    """Apply a patch that depends on the present settings, and return the keys that it changed.

    No other edit can come between reading and writing them.
    """
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        after = patch_settings(connection, project, patch_for(project.settings), actor)
    return [key for key, _, _ in _changes(project.settings, after)]


def patch_settings(connection: Connection, project: Project, patch: Patch, actor: str) -> ProjectSettings:
    """Needs the project's write lock, and the project as it was read under that lock."""
    before = project.settings
    try:
        after = ProjectSettings.model_validate(_merged(before.model_dump(mode="json"), patch))
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors()) from None
    if after == before:
        return after
    projects.save_settings(connection, project.id, after)
    _log(connection, project, after, actor)
    if before.trunk != after.trunk:
        commit_graph.forget_tips(connection, project.id)
        triggers.trunk_runs_changed(connection, projects.get(connection, project.id))
    if (before.trunk, before.policy, before.workers) != (after.trunk, after.policy, after.workers):
        for stream in streams.of_project(connection, project.id):
            triggers.trunk_changed(connection, project, stream.id)
    if (before.workers, before.bot) != (after.workers, after.bot):  # Their comments change, if not their judgements.
        for number in pulls.active(connection, project.id):
            triggers.pull_changed(connection, project, number)
    return after


def check_maintainers_patch(patch: Patch) -> None:
    """Raise `ForbiddenError` if the patch names a setting that only admins may change."""
    if others := [key for key, _ in _leaves(patch) if key not in MAINTAINERS_KEYS]:
        raise ForbiddenError(f"changing {others[0]} needs the role admin; a maintainer may change thresholds and mutes")


def _merged(current: Any, patch: Any) -> Any:
    if not isinstance(patch, Mapping) or not isinstance(current, Mapping):
        return patch
    changed = {key: _merged(current.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in {**current, **changed}.items() if value is not None}


def _leaves(settings: Patch, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its key as the manual writes it, such as `policy.floor`."""
    for key, value in settings.items():
        yield from _leaves(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def _changes(before: ProjectSettings, after: ProjectSettings) -> list[tuple[str, Any, Any]]:
    old, new = (dict(_leaves(each.model_dump(mode="json"))) for each in (before, after))
    return [(key, old.get(key), value) for key, value in new.items() if old.get(key) != value]


def _check_seen(settings: ProjectSettings, seen: Patch) -> None:
    present, differences = dict(_leaves(settings.model_dump(mode="json"))), []
    for key, value in _leaves(seen):
        if key not in present:
            raise InvalidError.at(f"seen.{key}", "there is no such setting")
        if value != present[key]:
            differences.append(Difference(key, _as_text(value), _as_text(present[key])))
    if differences:
        raise StaleError("the settings have changed since they were seen", differences)


def _log(connection: Connection, project: Project, after: ProjectSettings, actor: str) -> None:
    for key, old, new in _changes(project.settings, after):
        if key != "policy.mute":
            texts = {"before": _as_text(old), "after": _as_text(new)}
            audit_log.record(connection, project.id, actor, "setting-changed", key, page="/settings", **texts)
            continue
        for pattern in dict.fromkeys([*old, *new]):
            if (pattern in old) != (pattern in new):
                kind: audit_log.AuditKind = "muted" if pattern in new else "unmuted"
                audit_log.record(connection, project.id, actor, kind, pattern, page="/settings")


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
