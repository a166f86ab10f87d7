"""`paceline forward`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click
from pydantic import ValidationError

from paceline.errors import PacelineError, first_problem
from paceline.forges.forge import ForgePull
from paceline.forges.github import GitHub
from paceline.policy import Policy
from paceline.text import printable, short_sha
from paceline.verdicts.files import compare_paired
from paceline.wire import Commit, Run
from paceline_worker.ci.commenting import WITHOUT_SERVICE, OwnComment
from paceline_worker.ci.shares import Share, job_digest, newest
from paceline_worker.commands.options.sending import fact_option, no_post_option, service_options
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob, current_job
from paceline_worker.origin.forge import forwarded_pull, job_github, with_forge_retries
from paceline_worker.service.client import Client, UnavailableError
from paceline_worker.settings import Endpoint, FileSettings, find_service, required_service


@click.command("forward")
@click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(dir_okay=False, path_type=Path))
@fact_option
@no_post_option
@service_options
def command(
    files: tuple[Path, ...],
    facts: dict[str, str],
    no_post: bool,
    url: str | None,
    project: str | None,
    token: str | None,
) -> None:
    """In a `workflow_run` job, pass on the runs that a fork's job saved with `ci --save` or `upload --no-upload`.

    The files are not trusted. GitHub says which pull request and commit they belong to, and they are sent with a
    token that can reach nothing else. Where no service is set or answers, those of `ci` get their comment from here.
    """
    settings = FileSettings.find()
    service = find_service(settings, url, project, token)
    if not (job := current_job()) or not job.forwards:
        raise PacelineError("`paceline forward` runs only in a GitHub Actions workflow that `workflow_run` started")
    github = job_github()
    if not (pull := forwarded_pull(job, github)):
        note("Nothing is forwarded: the commit is no longer the head of an open pull request.")
        return
    by_job = [[_held_to_pull(run, where, job, pull, github) for where, run in _read(path)] for path in files]
    shares = [_share(runs, pull, settings.policy, service) for runs in by_job if runs and all(map(_is_paired, runs))]
    comment = OwnComment(job, service, newest(shares, pull.head), settings.policy)
    if shares and not service:
        comment.publish(pull.number, posts=not no_post)
        return
    runs = [run.model_copy(update={"testbed": run.testbed.with_facts(facts)}) for its in by_job for run in its]
    try:
        _upload(runs, pull, required_service(settings, url, project, token))
    except UnavailableError:
        if shares:
            comment.publish(pull.number, posts=not no_post)
        raise


def _upload(runs: Sequence[Run], pull: ForgePull, service: Endpoint) -> None:
    with Client(service) as client:
        secret = client.post(f"/pulls/{pull.number}/token", {"head": pull.head})["secret"]
    with Client(replace(service, token=secret)) as client:
        for run in runs:
            click.echo(client.post_run(run).url)


def _is_paired(run: Run) -> bool:
    return all(result.baseline for result in run.results)


def _share(runs: Sequence[Run], pull: ForgePull, policy: Policy, service: Endpoint | None) -> Share:
    """Judged afresh, by the policy of the checkout that this job has."""
    comparison = compare_paired(runs[0].pull.base if runs[0].pull else "", pull.head, runs, policy)
    comparison.notes[:0] = [WITHOUT_SERVICE] if service else []
    # Nothing tells how a job selected its benchmarks, except their names.
    is_selection = any(run.partial or not run.suite_path for run in runs) and not runs[0].shard
    names = sorted(str(result.identity.benchmark) for run in runs for result in run.results) if is_selection else []
    job = job_digest(sorted(run.suite for run in runs), names)
    return Share.of(comparison, runs, runs[0].testbed.name, job, runs[0].shard)


def _read(path: Path) -> Iterator[tuple[str, Run]]:
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        where = printable(f"{path}, line {number}")
        try:
            if line.strip():
                yield where, Run.model_validate_json(line)
        except ValidationError as error:
            raise PacelineError(printable(f"{where}: {first_problem(error)}")) from None


def _held_to_pull(run: Run, where: str, job: CiJob, pull: ForgePull, github: GitHub) -> Run:
    if not run.pull or run.pull.number != pull.number:
        raise PacelineError(f"{where}: this is not a run of pull request {pull.number}")
    commit = run.commit
    if commit.sha != pull.head:
        parents = with_forge_retries(lambda: github.commit(run.commit.sha)).parents
        if pull.head not in parents[1:]:
            raise PacelineError(
                f"{where}: {short_sha(commit.sha)} is neither the pull request's head nor a merge of it"
            )
        commit = Commit(sha=commit.sha, parents=parents)
    its_pull = run.pull.model_copy(
        update={"head": pull.head, "title": pull.title, "from_fork": job.forwards_fork or run.pull.from_fork}
    )
    known = {"commit": commit, "pull": its_pull, "branch": job.branch, "ci_url": job.url}
    return run.model_copy(update=known | {"key": None, "purpose": "regular"})
