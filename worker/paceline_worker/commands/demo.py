"""`paceline demo`: the whole main job on this machine."""

import importlib.util
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from paceline.change_text import ChangeText
from paceline.errors import PacelineError
from paceline.text import short_sha
from paceline.wire import Identity, Run
from paceline_worker.demo import story
from paceline_worker.demo.history import create_history
from paceline_worker.demo.measurement import ab_arguments, measure_pull, measure_trunk
from paceline_worker.demo.scratch_service import ScratchService, scratch_service
from paceline_worker.display.terminal import note
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.service.client import Client

_PROJECT = "demo"
_EXTRAS = {
    "server": ("fastapi", "uvicorn", "sqlalchemy", "alembic", "plotly"),
    "torch": ("torch",),
    "pytest": ("pytest",),
}


@click.command()
@click.option("--no-serve", is_flag=True, help="Stop once the comments are printed.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The service's port. Default: a free one.")
def command(no_serve: bool, port: int) -> None:
    """Measure, store, compare, plot and comment, all on this machine.

    Makes a git repository with ten commits and three pull requests: a harmless one, a slight slowdown and a graph
    break. Measures them, and posts the runs to a service on a scratch database. All of it is removed at the end.
    """
    _check_installed()
    _forget_settings()
    interrupt_on_termination()
    with (
        tempfile.TemporaryDirectory(prefix="paceline-demo-") as folder,
        scratch_service(Path(folder), port, _PROJECT) as scratch,
    ):
        revisions = create_history(repository := Path(folder, "classifier"))
        note(f"Made a small text classifier in {repository}. Measuring it takes about two minutes.")
        runs = measure_trunk(revisions)
        with Client(scratch.service) as client:
            for run in runs:
                client.post_run(run)
            _print_trunk_changes(client, runs)
            for request in story.PULL_REQUESTS:
                click.secho(f"\n=== Pull request {request.number}: {request.edit.title}\n", bold=True)
                note(f"paceline {' '.join(ab_arguments(request))}")
                measure_pull(request, repository, scratch.service)
                click.echo(f"\n{client.comment(request.number).strip()}")
        if no_serve:
            note("Leave out --no-serve to keep the dashboard running.")
        else:
            _serve(scratch)


def _check_installed() -> None:
    lacking = [extra for extra, modules in _EXTRAS.items() if not all(map(importlib.util.find_spec, modules))]
    if lacking:
        extras = " and ".join(f"`{extra}`" for extra in lacking)
        raise PacelineError(
            f"the demo needs Paceline's {extras} extra{'s' * (len(lacking) > 1)}: "
            f"in its checkout, run pip install '.[{','.join(lacking)}]'"
        )
    if not shutil.which("git"):
        raise PacelineError("the demo makes a git repository: install git")


def _forget_settings() -> None:
    """Nothing that the demo starts may reach the user's own service, database or repository."""
    for name in [name for name in os.environ if name.startswith(("PACELINE_", "GIT_", "PYTEST_"))]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # The demo needs none, and some take seconds to load.


def _print_trunk_changes(client: Client, runs: Sequence[Run]) -> None:
    click.secho("\n=== Lasting changes on trunk\n", bold=True)
    titles = {run.commit.sha: run.commit.title for run in runs}
    changes = client.get("/changes", fresh="true")["items"]
    for change in changes:
        series, sha = Identity.of(change["name"], change["params"], "time"), change["commit"]
        moved = ChangeText.between(change["before"], change["after"], change["unit"], change["better"])
        click.echo(f"{series}: {moved.figure} at {short_sha(sha)}, {titles[sha]}")
    if not changes:
        click.echo("None stands out from this machine's noise.")


def _serve(scratch: ScratchService) -> None:
    try:
        click.echo(f"\nDashboard: {scratch.service.url}/p/{_PROJECT}")
        note("Serving until Ctrl-C.")
        scratch.serve_forever()
    except KeyboardInterrupt:
        note("Stopped. The demo leaves nothing behind.")
