"""`paceline prune`."""

import click

from paceline.text import plural
from paceline_app.commands.database import with_database
from paceline_app.maintenance.retention import Pruned, Retention, prune
from paceline_app.settings import load_settings
from paceline_app.store import audit_log, projects
from paceline_app.store.database import Database

_DAYS = click.FloatRange(0, 36500)


@click.command("prune")
@click.argument("names", nargs=-1, metavar="[PROJECT]...")
@click.option("--keep-samples-days", type=_DAYS, metavar="DAYS", help="Default: PACELINE_KEEP_SAMPLES_DAYS.")
@click.option("--keep-closed-pulls-days", type=_DAYS, metavar="DAYS", help="Default: PACELINE_KEEP_CLOSED_PULLS_DAYS.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@with_database
def command(database: Database, names: tuple[str, ...], dry_run: bool, **days: float | None) -> None:
    """Drop old raw samples and profiles, and the runs of closed pull requests, in these projects or in all.

    Every result that stays keeps its value, so trunk's history is unchanged. The service may go on meanwhile.
    """
    if not (retention := Retention.of(load_settings(**days), database.clock())):
        raise click.UsageError("retention is off: give --keep-samples-days or --keep-closed-pulls-days")
    with database.read() as connection:
        chosen = [projects.named(connection, name) for name in names] or projects.every(connection)
    for project in chosen:
        total = Pruned()
        for step in prune(database, project, retention, dry_run=dry_run):
            total = Pruned(total.runs + step.runs, total.samples + step.samples, total.profiles + step.profiles)
        verb = "would drop" if dry_run else "dropped"
        dropped = f"{total.runs:,} runs of closed pull requests and {total.samples:,} samples"
        dropped += f", and the profiles of {plural(total.profiles, 'result')}" if total.profiles else ""
        if total != Pruned() and not dry_run:
            with database.write(project.id) as connection:
                audit_log.record(connection, project.id, audit_log.OPERATOR, "deleted", dropped, note="paceline prune")
        click.echo(f"{project.name}: {verb} {dropped}")
