"""`paceline import`."""

import shlex
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import quote

import click

from paceline.errors import PacelineError
from paceline.formats import ReadOptions
from paceline.text import plural
from paceline.wire import DEFAULT_TESTBED, Run
from paceline_worker.commands.options.reading import reading_options
from paceline_worker.commands.options.sending import fact_option, service_options
from paceline_worker.display.terminal import note
from paceline_worker.importing.history import ImportedHistory, ImportOptions
from paceline_worker.importing.loading import load, past_changes
from paceline_worker.importing.placing import Placement, place
from paceline_worker.importing.sources import read_history
from paceline_worker.results.files import read_file
from paceline_worker.service import exports
from paceline_worker.service.client import Client, RefusedError, UnavailableError
from paceline_worker.service.tags import tell_tags
from paceline_worker.settings import FileSettings, find_service, how_to_set

_NOTES_SHOWN = 15


@click.command("import")
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@service_options
@click.option("--testbed", metavar="NAME", envvar="PACELINE_TESTBED", help="The testbed that new uploads will name.")
@fact_option
@click.option("--suite", metavar="NAME", help="The suite that new uploads will name.")
@click.option("--branch", metavar="NAME", help="Put every run on this branch. Default: the run's own, else trunk.")
@click.option("--only", multiple=True, metavar="GLOB", help="Only this machine, environment or chart. Repeatable.")
@click.option("--like", multiple=True, metavar="FILE", help="Today's results, for what the action did not keep.")
@click.option("--date-format", metavar="FORMAT", help="CSV: how dates are written, such as %d/%m/%Y.")
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and send nothing.")
@reading_options
def command(
    source: Path,
    url: str | None,
    project: str | None,
    token: str | None,
    testbed: str | None,
    facts: dict[str, str],
    suite: str | None,
    branch: str | None,
    only: tuple[str, ...],
    like: tuple[str, ...],
    date_format: str | None,
    dry_run: bool,
    reading: ReadOptions,
) -> None:
    """Load a history: github-action-benchmark's data.js, asv's results folder, a .benchmarks folder, or a dated CSV.

    It is safe to run again, after an interruption or when the history has grown: no run is stored twice.
    A file that `paceline export` wrote is restored exactly.
    """
    settings = FileSettings.find()
    service = find_service(settings, url, project, token)
    if not service and not dry_run:
        raise PacelineError(f"there is no service to import into: give {how_to_set('url')}, or --dry-run")
    if exports.is_export(source):
        if not service or dry_run or any((facts, suite, branch, only, like)) or reading != ReadOptions():
            raise PacelineError(f"{source} is a Paceline export, which is restored as it is: give only the service")
        note(f"Restored {exports.restore(service, source)}.")
        return
    with Client(service) if service else nullcontext() as client:
        trunk = client.get("/settings")["trunk"] if client else settings.trunk or "main"
        placement = Placement(trunk, settings.testbed or DEFAULT_TESTBED, testbed, suite, branch, only, facts)
        todays = tuple(result for path in like for result in read_file(path).file.results)

        history = read_history(source, ImportOptions(reading, todays, date_format))
        runs = place(history, placement)
        _describe(history, runs, placement)
        if client and not dry_run:
            _send(client, runs)


def _describe(history: ImportedHistory, runs: list[Run], placement: Placement) -> None:
    _note_some(history.notes)
    streams: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        streams[run.testbed.name, run.suite].append(run)
    for (testbed, suite), its_runs in streams.items():
        series = {result.identity for run in its_runs for result in run.results}
        days = sorted(f"{run.started:%Y-%m-%d}" for run in its_runs)
        flags = []
        if testbed != placement.default_testbed:
            flags += ["--testbed", testbed]
        if suite != Run.model_fields["suite"].default:
            flags += ["--suite", suite]
        note(
            f"{history.source}: {plural(len(its_runs), 'run')} of {len(series):,} series, {days[0]} to {days[-1]}. "
            f"To continue them: {shlex.join(['paceline', 'upload', 'FILE', *flags])}"
        )
    if elsewhere := sum(run.branch != placement.trunk for run in runs):
        note(f"Not on trunk ({placement.trunk}): {plural(elsewhere, 'run')}. To put them there, pass --branch.")
    for advice in history.advice:
        note(advice)


def _send(client: Client, runs: list[Run]) -> None:
    outcome = load(client, runs)
    tell_tags(client.service, runs)
    note(f"Imported {plural(outcome.new, 'new run')}; the project had {outcome.known + outcome.differing:,} already.")
    if outcome.differing:
        note(f"Left as they were imported before, although they now read differently: {outcome.differing:,}.")
    if outcome.refusals:
        _note_some(outcome.refusals)
        raise PacelineError(f"the service refused {len(outcome.refusals):,} of {plural(len(runs), 'run')}")
    try:
        changes = past_changes(client)
    except (RefusedError, UnavailableError) as error:
        note(f"The runs are stored, but their past changes could not be listed yet: {error}")
    else:
        worse = sum(change["regression"] for change in changes)
        note(f"Found {plural(len(changes), 'past change')}, with {plural(worse, 'regression')}. See:")
    click.echo(f"{client.service.url}/p/{quote(client.service.project)}")


def _note_some(notes: list[str]) -> None:
    distinct = list(dict.fromkeys(notes))
    for text in distinct[:_NOTES_SHOWN]:
        note(text)
    if len(distinct) > _NOTES_SHOWN:
        note(f"and {len(distinct) - _NOTES_SHOWN:,} more")
