"""`paceline project`."""

import json
from typing import Any

import click
from pydantic import ValidationError

from paceline_app import actions
from paceline_app.actions.tokens import create_token
from paceline_app.commands.database import project_named, with_any_database, with_database
from paceline_app.errors import InvalidError
from paceline_app.store import projects
from paceline_app.store.database import Database
from paceline_app.store.projects import ProjectSettings


@click.group("project")
def command() -> None:
    """Create, list and configure projects."""


@command.command()
@click.argument("name")
@click.option("--public", is_flag=True, help="Let anyone read it.")
@click.option("--trunk", default="main", show_default=True, help="The branch that pull requests land on.")
@with_any_database
def create(database: Database, name: str, public: bool, trunk: str) -> None:
    """Create a project, and print a token that can read, upload and lease jobs."""
    try:
        settings = ProjectSettings(public=public, trunk=trunk)
    except ValidationError as error:
        raise InvalidError.from_validation(error.errors()) from None
    with database.write() as connection:
        project = projects.create(connection, name, settings)
        _, secret = create_token(connection, project, ["read", "upload", "worker"], "first token")
    click.echo(
        f"Created the project {name} in {database}.\n"
        f"To change its settings at /p/{name}/settings, sign in with a token from\n"
        f"`paceline token create {name} --scope admin`.\n"
        "Its token, for reading, uploading and workers, is shown only once:",
        err=True,
    )
    click.echo(secret)


@command.command("list")
@with_database
def list_projects(database: Database) -> None:
    """Print each project's name, who may read it, and its trunk."""
    with database.read() as connection:
        for project in projects.every(connection):
            click.echo(
                f"{project.name}\t{'public' if project.settings.public else 'private'}\t{project.settings.trunk}"
            )


@command.command("set")
@click.argument("name")
@click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")
@with_database
def set_settings(database: Database, name: str, assignments: tuple[str, ...]) -> None:
    """Change a project's settings, and print them all.

    A value is JSON, or else text; null restores the default. For example:

    \b
      paceline project set web trunk=master policy.floor=0.05 'policy.mute=["test_io*"]'
    """
    patch: dict[str, Any] = {}
    for assignment in assignments:
        _assign(patch, assignment)
    project = project_named(database, name)
    click.echo(actions.change_settings(database, project, patch).model_dump_json(indent=2))


def _assign(patch: dict[str, Any], assignment: str) -> None:
    path, equals, text = assignment.partition("=")
    if not equals:
        raise click.UsageError(f"{assignment!r} is not KEY=VALUE")
    *parents, key = path.split(".")
    for parent in parents:
        if not isinstance(patch := patch.setdefault(parent, {}), dict):
            raise click.UsageError(f"{parent} is given twice")
    try:
        patch[key] = json.loads(text)
    except ValueError:
        patch[key] = text
