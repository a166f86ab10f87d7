"""Posts a history's runs, and asks what the service finds in them."""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import Run
from paceline_worker.service.client import Client, RefusedError, UnavailableError

_ABOUT_ONE_RUN = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_PAGE = 500


@dataclass
class ImportCounts:
    new: int = 0
    known: int = 0
    differing: int = 0  # Imported before with other contents, and left as they are.
    refusals: list[str] = field(default_factory=list)


def load(client: Client, runs: list[Run]) -> ImportCounts:
    """Post every run. One that is refused does not stop the others."""
    outcome = ImportCounts()
    newest = max((run["id"] for run in client.get("/runs", limit=1)["items"]), default=0)
    console = Console(stderr=True)
    columns = "Importing", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        for done, run in enumerate(progress.track(runs)):
            try:
                _post(client, run, newest, outcome)
            except UnavailableError as error:
                raise PacelineError(
                    f"{error}\n{done:,} of {len(runs):,} runs were sent. Run the same command again to send the rest."
                ) from None
    return outcome


def _post(client: Client, run: Run, newest: int, outcome: ImportCounts) -> None:
    try:
        is_new = client.post_run(run).id > newest
    except RefusedError as error:
        if error.status == HTTPStatus.CONFLICT:
            outcome.differing += 1
        elif error.status in _ABOUT_ONE_RUN:
            outcome.refusals.append(f"the run of {short_sha(run.commit.sha)} was refused: {error}")
        else:
            raise
    else:
        outcome.new += is_new
        outcome.known += not is_new


def past_changes(client: Client) -> list[dict[str, Any]]:
    """Every step on trunk, once the service has analysed what it was sent."""
    page = client.get("/changes", fresh="true", limit=_PAGE)
    changes = list(page["items"])
    while page["next"]:
        page = client.get("/changes", limit=_PAGE, cursor=page["next"])
        changes += page["items"]
    return changes
