"""`paceline forge`."""

import re
from typing import Any, get_args
from urllib.parse import urlsplit

import click

from paceline.errors import PacelineError
from paceline.forges import gitea
from paceline.forges.github import github_api_url
from paceline.forges.links import ForgeKind, guess_kind
from paceline_app import triggers
from paceline_app.actions.settings import patch_settings
from paceline_app.bot import announcing
from paceline_app.bot.diagnosis import Diagnosis, diagnose
from paceline_app.bot.forge_access import forge_status
from paceline_app.commands.database import project_named, with_database
from paceline_app.settings import load_settings
from paceline_app.store import audit_log, checks, forges, notifiers, projects
from paceline_app.store.audit_log import OPERATOR
from paceline_app.store.database import Connection, Database
from paceline_app.store.forges import ForgeSettings
from paceline_app.store.projects import Project

_PUBLIC_GITHUB = "github.com"
_REPOSITORY = re.compile(r"\w[\w.-]*(/\.?\w[\w.-]*)+", re.ASCII)
_MARKS = {True: "ok    ", False: "FAILED", None: "note  "}


def _variable(ctx: click.Context, param: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Z][A-Z0-9_]{0,99}", name):
        raise click.BadParameter("give the name of an environment variable, in capitals, not the secret itself")
    return name


def _address(ctx: click.Context, param: click.Parameter, url: str | None) -> str | None:
    if url is not None and not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[\w./~-]*)?", url, re.ASCII):
        raise click.BadParameter("must look like https://host/path, with no user name, password or query")
    return url and url.rstrip("/")


@click.group("forge")
def command() -> None:
    """Connect a project to GitHub, GitLab or Gitea. Secrets stay in the service's environment, not its database."""


@command.command()
@click.argument("name", metavar="PROJECT")
@click.argument("url", metavar="REPOSITORY_URL", callback=_address)
@click.option(
    "--kind", type=click.Choice(get_args(ForgeKind)), help="If the host's name does not tell. Forgejo is gitea."
)
@click.option("--app-id", type=click.IntRange(1), help="Act as this GitHub App, instead of with an access token.")
@click.option("--from-ci", is_flag=True, help="Hold no credentials: `paceline comment` posts from CI.")
@click.option("--oidc", type=click.IntRange(1), metavar="REPOSITORY_ID", help="Let GitHub Actions upload with OIDC.")
@click.option("--api-url", metavar="URL", callback=_address, help="Default: from the repository's address.")
@click.option("--oidc-issuer", metavar="URL", callback=_address, help="Default: from the repository's address.")
@click.option(
    "--secret-variable",
    metavar="NAME",
    callback=_variable,
    help="Default: PACELINE_GITHUB_APP_KEY, PACELINE_GITHUB_TOKEN, PACELINE_GITLAB_TOKEN or PACELINE_GITEA_TOKEN.",
)
@click.option(
    "--webhook-variable", metavar="NAME", callback=_variable, default="PACELINE_WEBHOOK_SECRET", show_default=True
)
@with_database
def connect(database: Database, name: str, url: str, **options: Any) -> None:
    """Connect a project to a repository, such as https://github.com/pytorch/rl, replacing any earlier connection."""
    url = url.removesuffix(".git")
    settings = _forge_settings(url, **options)
    project_id = project_named(database, name).id
    with database.write(project_id) as connection:
        project = projects.get(connection, project_id)  # Under the lock, since its settings are written back.
        _log_forge(connection, project, settings)
        forges.connect(connection, project.id, settings)
        checks.forget_reports(connection, project.id)
        if not project.settings.repository_url:
            patch_settings(connection, project, {"repository_url": url}, OPERATOR)
        triggers.forge_connected(connection, project)
    needs = f" The service reads {settings.secret_variable}." if settings.posts else ""
    click.echo(f"Connected {name} to {settings.repository}.{needs} Next: paceline forge check {name}", err=True)


def _log_forge(connection: Connection, project: Project, settings: ForgeSettings | None) -> None:
    """Call it before the change."""
    link = forges.find(connection, project.id)
    before = link.settings.model_dump_json(exclude_none=True) if link else None
    after = settings.model_dump_json(exclude_none=True) if settings else None
    _log(connection, project, "forge", before, after)


def _log(connection: Connection, project: Project, what: str, before: str | None, after: str | None) -> None:
    if before != after:
        audit_log.record(connection, project.id, OPERATOR, "setting-changed", what, before=before, after=after)


def _forge_settings(
    url: str,
    kind: ForgeKind | None,
    app_id: int | None,
    from_ci: bool,
    oidc: int | None,
    api_url: str | None,
    oidc_issuer: str | None,
    secret_variable: str | None,
    webhook_variable: str,
) -> ForgeSettings:
    parts = urlsplit(url)
    kind, repository = kind or guess_kind(parts.netloc), parts.path.strip("/")
    if not kind:
        raise click.UsageError(f"Is {parts.netloc} GitHub, GitLab or Gitea? Give --kind.")
    prefix = ""
    if kind == "gitea" and repository.count("/") > 1:  # It is served under a path.
        prefix, owner, name = f"/{repository}".rsplit("/", 2)
        repository = f"{owner}/{name}"
    if not _REPOSITORY.fullmatch(repository) or (kind == "github" and repository.count("/") > 1):
        raise click.UsageError(f"{url} is not the address of a repository, which ends with /OWNER/NAME.")
    if kind != "github" and (app_id or oidc):
        raise click.UsageError("--app-id and --oidc are for GitHub only.")
    if from_ci and (app_id or secret_variable):
        raise click.UsageError("With --from-ci the service holds no credentials.")
    usual_api, usual_issuer = _addresses(kind, parts.scheme, parts.netloc + prefix)
    usual_variable = "PACELINE_GITHUB_APP_KEY" if app_id else f"PACELINE_{kind.upper()}_TOKEN"
    return ForgeSettings(
        kind=kind,
        repository=repository,
        api_url=api_url or usual_api,
        secret_variable=None if from_ci else secret_variable or usual_variable,
        app_id=str(app_id) if app_id else None,
        webhook_variable=None if from_ci else webhook_variable,
        oidc_issuer=(oidc_issuer or usual_issuer) if oidc else None,
        oidc_repository_id=str(oidc) if oidc else None,
    )


def _addresses(kind: ForgeKind, scheme: str, host: str) -> tuple[str, str | None]:
    """The usual addresses of a forge's API and of its OIDC issuer."""
    web_url = f"{scheme}://{host}"
    if kind == "gitlab":
        return f"{web_url}/api/v4", None
    if kind == "gitea":
        return web_url + gitea.API_PATH, None
    if host == _PUBLIC_GITHUB:
        issuer = "https://token.actions.githubusercontent.com"
    elif host.endswith(".ghe.com"):
        issuer = f"https://token.actions.{host}"
    else:
        issuer = f"{web_url}/_services/token"
    return github_api_url(web_url), issuer


@command.command()
@click.argument("name", metavar="PROJECT")
@with_database
def disconnect(database: Database, name: str) -> None:
    """Stop commenting and accepting OIDC uploads. Comments stay where they are."""
    with database.write() as connection:
        project = projects.named(connection, name)
        _log_forge(connection, project, None)
        forges.disconnect(connection, project.id)


@command.command()
@click.argument("name", metavar="PROJECT")
@with_database
def check(database: Database, name: str) -> None:
    """Try the credentials and their permissions, writing nothing. Run it with the service's environment."""
    with database.read() as connection:
        project = projects.named(connection, name)
        link, notifier = forges.find(connection, project.id), notifiers.find(connection, project.id)
        status = forge_status(connection, project)
    if not link and not notifier:
        raise PacelineError(f"{name} is connected to no forge: run `paceline forge connect {name} REPOSITORY_URL`")
    findings = list(diagnose(load_settings(), project, link.settings)) if link else []
    troubles = [each.problem for each in (status, notifier) if each and each.problem]
    findings += [Diagnosis(None, f"The service's most recent error: {trouble}") for trouble in troubles]
    for passed, text in findings:
        click.echo(f"{_MARKS[passed]}  {text}")
    if failed := sum(finding.passed is False for finding in findings):
        raise PacelineError(f"{failed} of the checks failed")


@command.command()
@click.argument("name", metavar="PROJECT")
@click.option("--variable", metavar="NAME", callback=_variable, default="PACELINE_SLACK_WEBHOOK", show_default=True)
@click.option("--test", is_flag=True, help="First send a test message.")
@click.option("--off", is_flag=True, help="Stop announcing.")
@with_database
def notify(database: Database, name: str, variable: str, test: bool, off: bool) -> None:
    """Announce new regressions on trunk to the Slack-compatible webhook whose address the variable holds."""
    project = project_named(database, name)
    if test:
        announcing.send(
            variable, f"Paceline will announce regressions in {name} here.", load_settings().forge_timeout_seconds
        )
    with database.write(project.id) as connection:
        earlier = notifiers.find(connection, project.id)
        _log(connection, project, "announcements", earlier.variable if earlier else None, None if off else variable)
        notifiers.switch(connection, project.id, None if off else variable)
