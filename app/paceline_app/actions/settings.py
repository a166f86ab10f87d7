"""Changing a project's settings."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from paceline_app import triggers
from paceline_app.errors import InvalidError
from paceline_app.store import commit_graph, projects, pulls, streams
from paceline_app.store.database import Connection, Database
from paceline_app.store.projects import Project, ProjectSettings


def change_settings(database: Database, project: Project, patch: Mapping[str, Any]) -> ProjectSettings:
    """Apply a JSON merge patch (RFC 7396): what it omits stays, and null restores the default."""
    with database.write(project.id) as connection:
        return _patch_settings(connection, projects.get(connection, project.id), patch)


def edit_settings(
    database: Database, project: Project, patch_for: Callable[[ProjectSettings], Mapping[str, Any]]
) -> None:
    """Apply a patch that depends on the present settings. No other edit can come between reading and writing them."""
    with database.write(project.id) as connection:
        project = projects.get(connection, project.id)
        _patch_settings(connection, project, patch_for(project.settings))


def _patch_settings(connection: Connection, project: Project, patch: Mapping[str, Any]) -> ProjectSettings:
    """Needs the project's write lock, and the project as it was read under that lock."""
    before = project.settings
    try:
        after = ProjectSettings.model_validate(_merged(before.model_dump(mode="json"), patch))
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors()) from None
    projects.save_settings(connection, project.id, after)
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


def _merged(current: Any, patch: Any) -> Any:
    if not isinstance(patch, Mapping) or not isinstance(current, Mapping):
        return patch
    changed = {key: _merged(current.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in {**current, **changed}.items() if value is not None}


def set_muted(database: Database, project: Project, pattern: str, muted: bool) -> None:
    """Add a pattern to the project's muted series, or take it out."""

    def patch_for(settings: ProjectSettings) -> Mapping[str, Any]:
        others = [each for each in settings.policy.mute if each != pattern]
        return {"policy": {"mute": [*others, pattern] if muted else others}}

    edit_settings(database, project, patch_for)
