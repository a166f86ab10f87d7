"""`paceline token`."""

import click

from paceline_app.actions.tokens import create_token, revoke_token
from paceline_app.commands.database import project_named, with_database
from paceline_app.store import projects, tokens
from paceline_app.store.database import MAX_ID, Database
from paceline_app.store.tokens import SCOPES, Scope


@click.group("token")
def command() -> None:
    """Create, list and revoke a project's tokens."""


@command.command()
@click.argument("project")
@click.option("--scope", "scopes", multiple=True, required=True, type=click.Choice(SCOPES), help="What it may do.")
@click.argument("further_scopes", nargs=-1, type=click.Choice(SCOPES), metavar="[SCOPE]...")
@click.option("--name", default="", help="What it is for; shown in lists and beside notes.")
@with_database
def create(
    database: Database, project: str, scopes: tuple[Scope, ...], further_scopes: tuple[Scope, ...], name: str
) -> None:
    """Print a new token. `upload-pulls` never reaches trunk; `admin` can do everything."""
    with database.write() as connection:
        token, secret = create_token(connection, projects.named(connection, project), scopes + further_scopes, name)
    click.echo(f"Token {token.id} ({', '.join(token.scopes)}) is shown only once:", err=True)
    click.echo(secret)


@command.command("list")
@click.argument("project")
@with_database
def list_tokens(database: Database, project: str) -> None:
    """Print each token's id, first characters, scopes, state and name."""
    with database.read() as connection:
        for token in tokens.of_project(connection, projects.named(connection, project).id):
            state = f"revoked {token.revoked:%F}" if token.revoked else f"created {token.created:%F}"
            click.echo(f"{token.id}\t{token.prefix}…\t{','.join(token.scopes)}\t{state}\t{token.name}")


@command.command()
@click.argument("project")
@click.argument("token_id", metavar="ID", type=click.IntRange(0, MAX_ID))
@with_database
def revoke(database: Database, project: str, token_id: int) -> None:
    """Revoke the token that `token list` shows with this id."""
    token = revoke_token(database, project_named(database, project), token_id)
    click.echo(f"Token {token_id} was revoked already." if token.revoked else f"Revoked token {token_id}.", err=True)
