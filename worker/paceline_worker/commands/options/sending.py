"""The flags of every command that uploads or gates."""

import functools
import re
from dataclasses import fields
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.facts import parse_given
from paceline.wire import MAX_PULL_NUMBER, Label, Shard
from paceline_worker.commands.options import Callback, Decorator, together
from paceline_worker.service.options import GATE_TIMEOUT, UploadOptions, check_credentials
from paceline_worker.settings import FileSettings, find_service, how_to_set

PULL_NUMBER = click.IntRange(0, MAX_PULL_NUMBER)


def parse_label(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    # An empty value is usually a CI variable that is not set. Guessing instead could put a pull request on trunk.
    try:
        return None if value is None else TypeAdapter(Label).validate_python(value.strip())
    except ValidationError as error:
        raise click.BadParameter(first_problem(error)) from None


def parse_shard(ctx: click.Context, param: click.Parameter, value: str | None) -> Shard | None:
    """The click callback of a `--shard I/N` option."""
    if value is None:
        return None
    if not (numbers := re.fullmatch(r"(\d{1,9})/(\d{1,9})", value.strip())):
        raise click.BadParameter("must look like 2/8: the shard's number, then how many there are")
    try:
        return Shard(index=int(numbers[1]), count=int(numbers[2]))
    except ValidationError as error:
        raise click.BadParameter(f"{value}: {first_problem(error)}") from None


def _facts(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    try:
        return parse_given(values)
    except PacelineError as error:
        raise click.BadParameter(str(error)) from None


def label_option(flag: str, metavar: str, help_text: str, **more: Any) -> Decorator:
    return click.option(flag, metavar=metavar, callback=parse_label, help=help_text, **more)


service_options = together(
    click.option("--url", metavar="URL", help="The service's address. Default: PACELINE_URL."),
    click.option("--project", metavar="NAME", help="The project. Default: PACELINE_PROJECT."),
    click.option("--token", metavar="TOKEN", help="The project's token. Default: PACELINE_TOKEN, which is safer."),
)
fact_option = click.option(
    "--fact",
    "facts",
    multiple=True,
    metavar="NAME=VALUE",
    callback=_facts,
    help="A fact of the testbed, such as a library's version, to be named when it changes. Repeatable.",
)
testbed_option = label_option(
    "--testbed", "NAME", "The kind of host. Default: PACELINE_TESTBED.", envvar="PACELINE_TESTBED"
)
pull_option = click.option("--pull", type=PULL_NUMBER, metavar="N", help="The pull request. Default: from CI.")
no_post_option = click.option("--no-post", is_flag=True, help="Post no comment. The step summary is still written.")
strict_option = click.option("--strict", is_flag=True, help="Fail the gate when the comparison is inconclusive, too.")
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0),
    default=GATE_TIMEOUT,
    metavar="SECONDS",
    help=f"How long the gate waits for a verdict. Default: {GATE_TIMEOUT:.0f}.",
)
comparison_options = together(
    click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON."),
    click.option("--all", "every_row", is_flag=True, help="List unchanged and added rows, however many there are."),
)

_upload_flags = together(
    service_options,
    label_option("--commit", "SHA", "The commit that was measured. Default: the file's, else HEAD."),
    label_option("--branch", "NAME", "Its branch. Default: the file's, else from CI or git."),
    testbed_option,
    fact_option,
    label_option("--suite", "NAME", "The suite's name. Default: the file's."),
    pull_option,
    label_option("--base", "SHA", "The commit to compare the pull request with. Default: its merge base."),
    label_option("--target", "BRANCH", "The branch that the pull request aims at. Default: from CI, else trunk."),
    label_option("--key", "KEY", "The run's name for safe retries. Default: a hash of the run."),
    click.option("--gate", is_flag=True, help="Then wait for the pull request's verdict, and exit by it."),
    timeout_option,
    strict_option,
    click.option("--no-upload", is_flag=True, help="Send nothing, even when a service is set."),
)


def upload_options(callback: Callback) -> Callback:
    """Add the flags of `paceline upload` to a command, which receives them as one argument, `upload`."""

    @functools.wraps(callback)
    def with_upload(*args: Any, url: str | None, project: str | None, token: str | None, **kwargs: Any) -> Any:
        settings = FileSettings.find()
        flags = {option.name: kwargs.pop(option.name) for option in fields(UploadOptions) if option.name in kwargs}
        service = None if flags["no_upload"] else find_service(settings, url, project, token)
        if service:
            check_credentials(service, otherwise=", or --no-upload")
        if flags["gate"] and not service:
            raise PacelineError(f"--gate needs a service to upload to: give {how_to_set('url')}")
        return callback(*args, upload=UploadOptions(service, settings, **flags), **kwargs)

    return _upload_flags(with_upload)
