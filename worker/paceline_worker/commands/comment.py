"""`paceline comment`."""

import os
from pathlib import Path

import click

from paceline.forges.posting import put_comment
from paceline_worker.commands.options.sending import PULL_NUMBER, service_options
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob, current_job
from paceline_worker.origin.forge import forwarded_pull, job_forge, job_github, with_forge_retries
from paceline_worker.service.client import Client
from paceline_worker.settings import FileSettings, required_service


@click.command("comment")
@click.option("--pull", type=PULL_NUMBER, metavar="N", help="The pull request. Default: from CI.")
@click.option("--no-post", is_flag=True, help="Only print it, and write the step summary.")
@service_options
def command(pull: int | None, no_post: bool, url: str | None, project: str | None, token: str | None) -> None:
    """Print a pull request's comment. In CI, also post it with the job's token and write the step summary.

    The token is GITHUB_TOKEN or PACELINE_GITLAB_TOKEN. If the service posts the comment itself, this does not.
    """
    service = required_service(FileSettings.find(), url, project, token)
    job = current_job()
    number, head = _subject(job, pull)
    if number is None:
        note("This job belongs to no open pull request's newest push, so there is nothing to comment on.")
        return
    with Client(service) as client:
        body = client.comment(number, head)
        click.echo(body.encode(), nl=False)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(body)
        if job and not no_post:
            note(_post(client, number, head))


def _subject(job: CiJob | None, flag: int | None) -> tuple[int | None, str | None]:
    if job and job.pull and flag in (None, job.pull.number):
        return job.pull.number, job.pull.head
    if flag is not None:
        return flag, None
    if not job:
        raise click.UsageError("Which pull request? Give --pull N.")
    pull = forwarded_pull(job, job_github()) if job.forwards else None
    return (pull.number, pull.head) if pull else (None, None)


def _post(client: Client, number: int, head: str | None) -> str:
    if (connected := client.get("/forge")) and connected["posts"]:
        return "The service posts this comment itself."
    forge = job_forge()
    if head and head != with_forge_retries(lambda: forge.pull(number)).head:
        return "Not posted: this job did not measure the pull request's newest push."
    # The shards of a matrix finish together. Reading again after each write lets none leave an older text behind.
    posted = None
    outcomes: list[str] = []
    while (body := client.comment(number, head)) != posted and len(outcomes) < 3:
        outcomes.append(with_forge_retries(lambda: put_comment(forge, number, client.service.project, body)))
        posted = body
    return f"The comment on pull request {number} is {outcomes[0]}."
