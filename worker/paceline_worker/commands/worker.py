"""`paceline worker`: lease jobs from the service and run them."""

import secrets
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click
from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.jobs import Offer
from paceline.text import printable
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.commands.options import measuring as options
from paceline_worker.commands.options.sending import fact_option, service_options
from paceline_worker.display.terminal import note
from paceline_worker.harnesses.suites import SuiteFinder
from paceline_worker.host.locks import LOCK_FOLDER
from paceline_worker.host.processes import interrupt_on_termination
from paceline_worker.jobs.limits import hide_own_memory, usable_memory
from paceline_worker.jobs.loop import Worker, WorkerConfig, git_environment
from paceline_worker.jobs.offer import offered_suites
from paceline_worker.jobs.repository import WorkerRepository
from paceline_worker.measuring.plan import Instruments, Plan
from paceline_worker.service.client import Client
from paceline_worker.settings import FileSettings, how_to_set, required_service

_SHARE_OF_MEMORY = 0.75


@click.command()
@click.argument("suite_arguments", metavar="SUITE...", nargs=-1, required=True)
@options.harness_options
@click.option(
    "--testbed", metavar="NAME", envvar="PACELINE_TESTBED", help="The kind of host. Default: PACELINE_TESTBED."
)
@fact_option
@click.option(
    "--repo",
    metavar="PATH_OR_URL",
    envvar="PACELINE_REPO",
    required=True,
    help="The project's git repository. Default: PACELINE_REPO.",
)
@click.option("--until-idle", is_flag=True, help="Exit once there is no job, as a CI or cluster job should.")
@click.option("--name", metavar="NAME", help="What the workers page calls it. Default: the testbed and a random word.")
@options.build_option
@click.option(
    "--memory-limit",
    type=click.FloatRange(min=0, min_open=True),
    metavar="GIB",
    help="For all of a job's processes together. Default: three quarters of the host's, or of its cgroup's.",
)
@click.option("--pass-env", metavar="NAME", multiple=True, help="Give jobs a variable that looks like a secret.")
@click.option(
    "--lock-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=LOCK_FOLDER,
    envvar="PACELINE_LOCKS",
    show_default=True,
    help="A folder that all the workers of this host share.",
)
@options.no_pin_option
@options.instrument_options
@options.no_explain_option
@options.hang_timeout_option
@service_options
def command(
    suite_arguments: tuple[str, ...],
    harness: str | None,
    harness_args: tuple[str, ...],
    testbed: str | None,
    facts: dict[str, str],
    repo: str,
    until_idle: bool,
    name: str | None,
    build: str | None,
    memory_limit: float | None,
    pass_env: tuple[str, ...],
    lock_dir: Path,
    no_pin: bool,
    instruments: Instruments,
    no_explain: bool,
    hang_timeout: float,
    url: str | None,
    project: str | None,
    token: str | None,
) -> None:
    """Confirm pull requests' suspects, measure missing baselines and bisect trunk's steps, as the service asks.

    SUITE is a file or folder in the repository, a name that this worker's settings declare, or a bundled suite. Write
    NAME=SUITE for one that is uploaded under another name, such as `default`. The worker runs the repository's code:
    docs/workers.md says what is and is not isolated.
    """
    hide_own_memory()
    interrupt_on_termination()
    settings = FileSettings.find()
    if not settings.model_fields_set and Path(repo).is_dir():
        settings = FileSettings.find(Path(repo))
    service = required_service(settings, url, project, token)
    if not service.token:
        raise PacelineError(f"a worker needs a token with the scope worker: give {how_to_set('token')}")
    if not (testbed := testbed or settings.testbed):
        raise PacelineError(f"which testbed's jobs is this host for? Give {how_to_set('testbed')}")
    setup = Setup(build, settings.build, import_path=settings.import_path)
    repository = _open_repository(repo, setup.cache.folder.with_name("mirrors"), service.token)
    finder = SuiteFinder(settings.suites, harness, harness_args)
    configuration = WorkerConfig(
        name=name or f"{testbed[:200]}-{secrets.token_hex(2)}",
        suites=offered_suites(suite_arguments, finder, repository, note),
        finder=finder,
        repository=repository,
        plan=Plan(
            instruments=instruments, testbed=testbed, hang_timeout=hang_timeout, pin=not no_pin, explains=not no_explain
        ),
        setup=setup,
        memory_bytes=memory_limit * 2**30 if memory_limit else usable_memory() * _SHARE_OF_MEMORY,
        passed_variables=pass_env,
        lock_folder=lock_dir.absolute(),
        facts=facts,
    )
    _check_names(configuration)
    note(printable(f"Worker {configuration.name} offers {', '.join(configuration.suites)} on {testbed}"))
    with Client(service) as client:
        try:
            Worker(client, configuration).work(until_idle)
        except KeyboardInterrupt:
            note("Stopped. A job that was running has gone back to the queue.")
        else:
            note("No job is left.")


def _open_repository(location: str, mirrors: Path, token: str) -> WorkerRepository:
    def run(git: Sequence[str]) -> int:
        return subprocess.run(git, env=git_environment([token]), stdin=subprocess.DEVNULL).returncode

    repository = WorkerRepository.at(location, mirrors)
    if repository.is_mirror and not repository.fetch_branches(run):
        raise PacelineError("--repo: git could not fetch from this address")
    return repository


def _check_names(configuration: WorkerConfig) -> None:
    names = {"name": configuration.name, "testbed": configuration.plan.testbed, "suites": list(configuration.suites)}
    try:
        Offer.model_validate(names | {"id": "0" * 32})
    except ValidationError as error:
        raise PacelineError(first_problem(error)) from None
