"""The page of a project's settings, and its main form."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response

from paceline.policy import Policy
from paceline.text import listed
from paceline_app import actions
from paceline_app.actions.settings import Patch, check_maintainers_patch
from paceline_app.analysis import series, typed_names
from paceline_app.auth.access import Maintainer, Viewer
from paceline_app.bot.forge_access import forge_status
from paceline_app.errors import StaleError
from paceline_app.links import Links
from paceline_app.service import ServiceDep
from paceline_app.store import projects, streams, tokens
from paceline_app.store.database import Connection
from paceline_app.store.projects import Project, ProjectSettings
from paceline_app.store.tokens import SCOPES
from paceline_app.web import forms
from paceline_app.web.rendering import render
from paceline_app.web.settings_form import SETTINGS, SettingsForm, patch_of
from paceline_app.web.tables import TableQuery

router = APIRouter(prefix="/settings")

_MOST_NAMED = 4


class SettingsQuery(TableQuery):
    done: str = ""  # Ignored. The first release's addresses have it.


@router.get("")
def settings_page(
    request: Request, access: Viewer, service: ServiceDep, _view: Annotated[SettingsQuery, Query()]
) -> Response:
    project = access.project
    with service.database.read() as connection:
        return render(
            request,
            "settings.html",
            access,
            present=SettingsForm.of(project.settings, access.may_administer),
            titles={name: setting.title for name, setting in SETTINGS.items()},
            joined=[(old.report(), new.report()) for old, new in series.joined(connection, project)],
            tokens=tokens.of_project(connection, project.id) if access.may_administer else [],
            own_token=access.token_id,
            scopes=SCOPES,
            forge=forge_status(connection, project),
            address=Links.for_request(request, project.name).project,
        )


@router.post("")
def save(request: Request, access: Maintainer, service: ServiceDep, form: Annotated[SettingsForm, Form()]) -> Response:
    def patch_for(settings: ProjectSettings) -> Patch:
        present = SettingsForm.of(settings, access.may_administer)
        edits = form.edits(present)
        if conflicts := form.conflicts(present):
            forms.retype(request, **{name: _as_sent(value) for name, value in (dict(present) | edits).items()})
            raise StaleError("someone else has changed this meanwhile. Save again to replace it", conflicts)
        patch = patch_of(edits)
        if not access.may_administer:
            check_maintainers_patch(patch)
        return patch

    changed = actions.edit_settings(service.database, access.project, patch_for, access.actor)
    if titles := [f"“{setting.title}”" for setting in SETTINGS.values() if setting.key in changed]:
        with service.database.read() as connection:
            warnings = list(_without_effect(connection, access.project))
        return forms.done(request, ". ".join([f"Saved {listed(titles, _MOST_NAMED)}", *warnings]))
    return forms.nothing_done(request, "The form had no edit that is not saved already")


def _without_effect(connection: Connection, project: Project) -> Iterator[str]:
    """What the policy has gained since `project` was read, and applies to nothing: it may be mistyped."""
    before, after = project.settings.policy, projects.get(connection, project.id).settings.policy
    earlier = set(_patterns_of(before))
    if added := [pattern for pattern in dict.fromkeys(_patterns_of(after)) if pattern not in earlier]:
        every = typed_names.present_series(connection, project)
        if idle := [f"`{pattern}`" for pattern in added if not typed_names.matches_any(pattern, every)]:
            yield f"No series matches {listed(idle, _MOST_NAMED)} yet"
    places = [(stream.testbed, stream.suite) for stream in streams.of_project(connection, project.id)]
    needs = (need for need in after.required if need not in before.required)
    if unmet := [f"`{need}`" for need in needs if not any(need.is_met_by(*place) for place in places)]:
        yield f"No run has come from {listed(unmet, _MOST_NAMED)} yet"


def _patterns_of(policy: Policy) -> list[str]:
    return [*(rule.pattern for rule in policy.floors), *policy.ignore, *policy.gate.patterns]


def _as_sent(value: Any) -> Any:
    return ["true"] * value if isinstance(value, bool) else value
