"""`paceline delete`."""

from collections.abc import Iterator
from typing import Any

import click
from pydantic import ValidationError

from paceline.errors import first_problem
from paceline.text import plural, printable
from paceline_app.actions import deletion
from paceline_app.actions.deletion import Deletion, Selection
from paceline_app.commands.database import project_named, with_database
from paceline_app.store.database import Database


@click.command("delete")
@click.argument("name", metavar="PROJECT")
@click.option("--testbed", metavar="NAME", help="Only on this testbed.")
@click.option("--suite", metavar="NAME", help="Only in this suite.")
@click.option("--series", metavar="PATTERN", help="Only series of this name or label, in which * and ? are wildcards.")
@click.option("--dead", is_flag=True, help="Only dead series that no pull request has measured for 14 days.")
@click.option("--whole-project", "project", is_flag=True, help="The project itself.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@with_database
def command(database: Database, name: str, dry_run: bool, yes: bool, **conditions: Any) -> None:
    """Delete series, a suite, a testbed or a project for good, after saying what would go.

    \b
      paceline delete web --series 'lookup at 0x*' --dry-run
      paceline delete web --testbed old-runner
    """
    try:
        selection = Selection(**conditions)
    except ValidationError as error:
        raise click.UsageError(first_problem(error)) from None
    project = project_named(database, name)
    planned = deletion.delete(database, project, selection)
    click.echo("\n".join(map(printable, _lines(planned))))
    if dry_run or not (yes or click.confirm("Delete this for good?", err=True)):
        click.echo("Nothing was deleted.")
        return
    deletion.delete(database, project, selection, planned.confirm)
    click.echo("Deleted.")


def _lines(planned: Deletion) -> Iterator[str]:
    for each in planned.streams:
        counts = {"result": each.results, "run": each.runs, "change": each.changes, "acceptance": each.acceptances}
        amounts = ", ".join(plural(count, noun) for noun, count in counts.items())
        yield f"{each.testbed}/{each.suite}: {'all ' if each.whole else ''}{each.series:,} series, with {amounts}"
        yield from (f"  {label}" for label in each.examples)
        if others := each.series - len(each.examples):
            yield f"  and {others:,} more"
    yield from planned.notes
