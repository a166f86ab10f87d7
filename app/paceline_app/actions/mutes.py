"""Muting series, and unmuting them."""

from pydantic import BaseModel, Field

from paceline_app.actions.settings import Patch, edit_settings
from paceline_app.analysis import typed_names
from paceline_app.errors import InvalidError
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Database
from paceline_app.store.projects import Project, ProjectSettings


class Muting(BaseModel):
    pattern: str = Field(description="As the project's settings have it, or had it.")
    changed: bool = Field(description="False if the settings were as asked already.")
    matched: int = Field(description="The series that the pattern matches now.")
    muted_by_others: int = Field(description="Those of them that other patterns mute.")


def set_muted(
    database: Database, project: Project, typed: str, muted: bool, actor: str = OPERATOR, *, must_match: bool = False
) -> Muting:
    """Add a pattern to the project's muted series, or take it out."""
    with database.read() as connection:  # Matching may take seconds, for which uploads should not wait.
        every = typed_names.present_series(connection, project)
    if typed in project.settings.policy.mute:
        pattern, matched = typed, typed_names.matching([typed], every)
    else:
        pattern, matched = typed_names.pattern_meant(typed, every)
    if not pattern:
        raise InvalidError.at("pattern", "this cannot be blank")
    if muted and must_match and not matched:
        raise InvalidError.at("pattern", "this matches no series. It must match a whole name; * stands for any text")
    others: list[str] = []

    def patch_for(settings: ProjectSettings) -> Patch:
        others.extend(each for each in settings.policy.mute if each != pattern)
        if (pattern in settings.policy.mute) == muted:
            return {}
        return {"policy": {"mute": [*others, pattern] if muted else others}}

    changed = bool(edit_settings(database, project, patch_for, actor))
    by_others = len(typed_names.matching(others, matched))
    return Muting(pattern=pattern, changed=changed, matched=len(matched), muted_by_others=by_others)
