"""`paceline forge check`: tries what the bot will need, and writes nothing to the forge."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from paceline.forges.forge import Forge, first_parents
from paceline.forges.github_style import GitHubStyle
from paceline.forges.gitlab import GitLab
from paceline.forges.http import ForgeError
from paceline.text import short_sha
from paceline_app.auth.forge_secrets import find_secret
from paceline_app.auth.oidc_keys import fetch_keys
from paceline_app.bot.forge_access import open_forge
from paceline_app.bot.github_app import GitHubApp
from paceline_app.settings import Settings
from paceline_app.store.forges import ForgeSettings
from paceline_app.store.projects import Project

_APP_PERMISSIONS = {"pull_requests": "write", "checks": "write", "contents": "read"}
_APP_EVENTS = ("pull_request", "push", "issue_comment", "merge_group", "workflow_run")


class Diagnosis(NamedTuple):
    passed: bool | None  # None for what is optional and absent, or cannot be told without writing.
    text: str


def diagnose(settings: Settings, project: Project, link: ForgeSettings) -> Iterator[Diagnosis]:
    if settings.public_url:
        yield Diagnosis(True, f"Links lead to {settings.public_url}.")
    else:
        yield Diagnosis(
            False, "PACELINE_PUBLIC_URL is not set, so comments have no links and OIDC uploads are refused."
        )
    if link.oidc_issuer:
        reached = fetch_keys(link.oidc_issuer) is not None
        yield Diagnosis(reached, f"The OIDC keys of {link.oidc_issuer} can{'' if reached else 'not'} be fetched.")
    if link.posts:
        try:
            yield from _credentials(open_forge(link, settings.forge_timeout_seconds), project, link)
            yield _webhook_secret(link)
        except ForgeError as error:
            yield Diagnosis(False, str(error))


def _credentials(forge: Forge, project: Project, link: ForgeSettings) -> Iterator[Diagnosis]:
    yield Diagnosis(True, f"The bot comments as {forge.login()}.")
    if isinstance(forge, GitHubApp):
        yield from _app_rights(forge)
    elif isinstance(forge, GitHubStyle):
        yield _push_rights(forge)
    elif isinstance(forge, GitLab):
        yield from _gitlab_rights(forge)
    trunk = project.settings.trunk
    tip = first_parents(forge, trunk, 1)
    yield Diagnosis(
        bool(tip), f"Trunk, {trunk}, " + (f"stands at {short_sha(tip[0].sha)}." if tip else "has no commits.")
    )
    if tip and project.settings.bot.other_jobs:
        yield _tried(lambda: forge.open_jobs(tip[0].sha), "Other CI jobs can be read.")


def _tried(attempt: Callable[[], object], success: str) -> Diagnosis:
    try:
        attempt()
    except ForgeError as error:
        return Diagnosis(False, str(error))
    return Diagnosis(True, success)


def _app_rights(forge: GitHubApp) -> Iterator[Diagnosis]:
    installation = forge.installation()
    for name, level in _APP_PERMISSIONS.items():
        held = installation["permissions"].get(name) in (level, "write")
        yield Diagnosis(held, f"The App {'has' if held else 'lacks'} the permission {name}: {level}.")
    if missing := [name for name in _APP_EVENTS if name not in installation["events"]]:
        yield Diagnosis(None, f"The App does not subscribe to {', '.join(missing)}.")


def _push_rights(forge: GitHubStyle) -> Diagnosis:
    if not forge.api.get(forge.root).get("permissions", {}).get("push"):
        return Diagnosis(False, "The token's owner lacks write access to the repository, which commit statuses need.")
    return Diagnosis(None, "The token's owner has write access. Whether the token has it shows only on a write.")


def _gitlab_rights(forge: GitLab) -> Iterator[Diagnosis]:
    has_scope = "api" in forge.api.get("/personal_access_tokens/self")["scopes"]
    yield Diagnosis(has_scope, f"The token {'has' if has_scope else 'lacks'} the scope api.")
    has_role = forge.may_write("", forge.api.get("/user")["id"])
    yield Diagnosis(has_role, f"Its role is {'at least' if has_role else 'below'} Developer.")


def _webhook_secret(link: ForgeSettings) -> Diagnosis:
    if link.webhook_variable and find_secret(link.webhook_variable):
        return Diagnosis(True, f"Webhooks are accepted at /api/v1/webhooks/{link.kind}.")
    return Diagnosis(None, f"{link.webhook_variable} is not set: without webhooks there are no comment commands.")
