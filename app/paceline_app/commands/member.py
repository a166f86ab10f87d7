"""`paceline member`."""

import click

from paceline_app.actions.members import remove_member, set_role
from paceline_app.commands.database import project_named, with_database
from paceline_app.store import members, projects
from paceline_app.store.database import Database
from paceline_app.store.members import ROLES, Role


@click.group("member")
def command() -> None:
    """Give people roles in a project."""


@command.command()
@click.argument("project")
@click.argument("handle")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What they may do.")
@with_database
def add(database: Database, project: str, handle: str, role: Role) -> None:
    """Add a member or change a role. HANDLE is an e-mail address, github:LOGIN, or @DOMAIN for every address there."""
    member = set_role(database, project_named(database, project), handle, role)
    earlier = f" It was {member.before}." if member.before not in (None, role) else ""
    click.echo(f"{member.handle} has the role {member.role} in {project}.{earlier}", err=True)


@command.command("list")
@click.argument("project")
@with_database
def list_members(database: Database, project: str) -> None:
    """Print each member's handle and role, and the account that it is tied to."""
    with database.read() as connection:
        for member in members.of_project(connection, projects.named(connection, project).id):
            click.echo(f"{member.handle}\t{member.role}\t{member.account or '-'}")


@command.command()
@click.argument("project")
@click.argument("handle")
@with_database
def remove(database: Database, project: str, handle: str) -> None:
    """Take a member's role away, at once."""
    remove_member(database, project_named(database, project), handle)
    click.echo(f"Removed {handle} from {project}.", err=True)
