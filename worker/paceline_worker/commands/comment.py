"""`paceline comment`."""

import click

from paceline_worker.ci.commenting import post_the_services
from paceline_worker.ci.job_page import write_summary
from paceline_worker.commands.options.sending import no_post_option, pull_option, service_options
from paceline_worker.display.terminal import note
from paceline_worker.origin.ci import CiJob, current_job
from paceline_worker.origin.forge import forwarded_pull, job_github
from paceline_worker.service.client import Client
from paceline_worker.settings import FileSettings, required_service


@click.command("comment")
@pull_option
@no_post_option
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
        write_summary(body)
        if job and not no_post:
            note(post_the_services(client, job, number, head))


def _subject(job: CiJob | None, flag: int | None) -> tuple[int | None, str | None]:
    if job and job.pull and not job.forwards and flag in (None, job.pull.number):
        return job.pull.number, job.pull.head
    if flag is not None:
        return flag, None
    if not job:
        raise click.UsageError("Which pull request? Give --pull N.")
    pull = forwarded_pull(job, job_github()) if job.forwards else None
    return (pull.number, pull.head) if pull else (None, None)
