"""`paceline report`."""

import click

from paceline.release_report import LINEAGE_COMMITS
from paceline.wire import same_commit
from paceline_report.release.markdown import as_markdown
from paceline_worker.commands.options.sending import parse_label, service_options
from paceline_worker.display.release import print_report
from paceline_worker.git import Repository
from paceline_worker.service.client import Client
from paceline_worker.settings import FileSettings, required_service


@click.command("report")
@click.argument("base", callback=parse_label)
@click.argument("head", callback=parse_label)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--markdown", is_flag=True, help="Print it as Markdown, for release notes.")
@service_options
def command(
    base: str, head: str, as_json: bool, markdown: bool, url: str | None, project: str | None, token: str | None
) -> None:
    """Say what changed between two stored revisions, and at which commits.

    BASE and HEAD are tags, branches or commits, as the service or the clone in the working folder knows them. One that
    was not measured is represented by its nearest measured ancestor. It exits with 0 whatever has changed.
    """
    if as_json and markdown:
        raise click.UsageError("Give only one of --json and --markdown.")
    service = required_service(FileSettings.find(), url, project, token)
    with Client(service) as client:
        lineages = {"base_lineage": _lineage(client, base), "head_lineage": _lineage(client, head)}
        report = client.report(base=base, head=head, **lineages)
    if as_json:
        click.echo(report.model_dump_json(indent=2).encode())
    elif markdown:
        click.echo(as_markdown(report).encode(), nl=False)
    else:
        print_report(report)


def _lineage(client: Client, name: str) -> str | None:
    """The name's commit in the clone, with the first batch of its ancestors that leads to a measured one."""
    if not (line := Repository().lineage(name)):
        return None
    size = LINEAGE_COMMITS - 1
    batches = ["-".join([line[0], *line[start : start + size]]) for start in range(1, max(2, len(line)), size)]
    for batch in batches:
        if (found := client.revision(name, batch)).measured and same_commit(found.commit, line[0]):
            return batch
    return batches[0]
