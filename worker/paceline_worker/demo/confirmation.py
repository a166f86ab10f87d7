"""Has a real `paceline worker` confirm one of the demo's pull requests."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import click

from paceline.errors import PacelineError
from paceline_worker.demo import story
from paceline_worker.demo.scratch_service import PACELINE
from paceline_worker.host.locks import host_lock
from paceline_worker.service.client import Client

_POLL_SECONDS = 0.3


def show_confirmation(client: Client, number: int, repository: Path) -> None:
    """Prints each headline that the comment has on the way."""
    service, folder = client.service, repository.parent
    arguments = ["worker", story.SUITE_PATH, f"--testbed={story.TESTBED}", "--until-idle"]
    click.secho(f"\n=== A worker confirms pull request {number}: paceline {' '.join(arguments)}\n", bold=True)
    variables = {"URL": service.url, "PROJECT": service.project, "TOKEN": service.token, "REPO": repository}
    variables |= {"CACHE": folder, "LOCKS": folder}
    environment = os.environ | {f"PACELINE_{name}": str(value) for name, value in variables.items()}
    click.echo(f"With no worker:    {_headline(client, number)}")
    with contextlib.ExitStack() as stack:
        # The worker takes no job while we hold its host, so the comment stays pending until we have read it.
        with host_lock(folder, []):
            worker = stack.enter_context(subprocess.Popen([*PACELINE, *arguments], cwd=repository, env=environment))
            stack.callback(worker.terminate)
            while worker.poll() is None and not client.get("/workers")["items"]:
                time.sleep(_POLL_SECONDS)
            if client.pull(number).status == "pending":
                click.echo(f"While it measures: {_headline(client, number)}")
        if worker.wait():
            raise PacelineError("the demo's worker failed")
    click.echo(f"Measured in turn:  {_headline(client, number)}")


def _headline(client: Client, number: int) -> str:
    return next(line for line in client.comment(number).splitlines() if line.startswith("### ")).removeprefix("### ")
