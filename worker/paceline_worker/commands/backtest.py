"""`paceline backtest`."""

import json
import statistics
from collections.abc import Iterator

import click
from rich.console import Console
from rich.progress import track

from paceline.change_text import format_size
from paceline.comparison import Replay
from paceline.errors import PacelineError
from paceline.text import plural, printable, short_sha
from paceline_worker.commands.options.sending import service_options
from paceline_worker.service.client import Client
from paceline_worker.settings import FileSettings, required_service

_PAGE = 10


@click.command("backtest")
@click.option(
    "--commits", type=click.IntRange(1), default=200, show_default=True, help="How many of the newest to replay."
)
@click.option("--json", "as_json", is_flag=True, help="Print every replayed commit as JSON.")
@service_options
def command(commits: int, as_json: bool, url: str | None, project: str | None, token: str | None) -> None:
    """Replay trunk under the project's present settings.

    Each commit is judged as a pull request, with only what was known before it. This reports how often the gate would
    have failed, how many of those slowdowns lasted, and what size of change each benchmark can detect today.
    """
    progress = Console(stderr=True)
    with Client(required_service(FileSettings.find(), url, project, token)) as client:
        steps = _replays(client, commits)
        replays = list(
            track(steps, "Replaying", commits, console=progress, transient=True, disable=not progress.is_terminal)
        )
    if len(replays) < 2:
        raise PacelineError("there is nothing to replay: trunk needs runs of at least two commits")
    if as_json:
        click.echo(json.dumps({"commits": [replay.model_dump(mode="json") for replay in replays]}, indent=2))
    else:
        click.echo("\n".join(map(printable, [*_alarms(replays), "", *_sensitivity(replays[0])])))


def _replays(client: Client, count: int) -> Iterator[Replay]:
    cursor: str | None = "0"
    while count > 0 and cursor is not None:
        page = client.get("/backtest", limit=min(count, _PAGE), cursor=cursor)
        yield from map(Replay.model_validate, page["items"])
        count, cursor = count - _PAGE, page["next"]


def _alarms(replays: list[Replay]) -> Iterator[str]:
    def share(found: list[Replay]) -> str:
        return f"{len(found):,} ({len(found) / len(replays):.1%})"

    alarms = [replay for replay in replays if replay.status == "regression" or replay.lasted]
    yield f"Replayed {plural(len(replays), 'commit')} as pull requests."
    yield f"Failed the gate on a regression: {share(alarms)}"
    yield f"  and trunk stayed slower: {share([alarm for alarm in alarms if alarm.lasted])}"
    yield f"  with no lasting step, so probably false alarms: {share([alarm for alarm in alarms if not alarm.lasted])}"
    yield f"Failed the gate on a new error: {share([replay for replay in replays if replay.status == 'failure'])}"
    yield f"Had suspects only: {share([r for r in replays if r.status == 'inconclusive' and r.counts.get('suspect')])}"
    yield from [""] if alarms else []
    for alarm in alarms:
        outcome = "lasted" if alarm.lasted else "passed"
        regressions = plural(alarm.counts["regression"], "regression")
        yield f"{short_sha(alarm.commit)}  {outcome}  {regressions:>15}  {alarm.title or ''}".rstrip()


def _sensitivity(newest: Replay) -> Iterator[str]:
    known = sorted(((row.detectable, row) for row in newest.rows if row.detectable), key=lambda pair: -pair[0])
    if not known:
        yield "There is too little history to tell what size of change can be detected."
        return
    typical = format_size(statistics.median(size for size, _ in known))
    yield f"The smallest change that one run can show is typically {typical}. The least sensitive first:"
    for size, row in known:
        yield f"{format_size(size):>7}  {row.testbed}/{row.suite}: {row.identity}"
