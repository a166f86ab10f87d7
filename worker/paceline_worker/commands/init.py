"""`paceline init`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import click

from paceline.errors import PacelineError
from paceline.forges.links import ForgeKind
from paceline.text import plural, printable
from paceline_worker.ci import scaffold
from paceline_worker.ci.finding import find_suites, holding, tracked_files
from paceline_worker.declaration import Declaration
from paceline_worker.git import Repository
from paceline_worker.settings import FileSettings, checked_url

_SETTINGS = Path("paceline.toml")


def _source(ctx: click.Context, param: click.Parameter, source: str | None) -> str:
    if source and not re.fullmatch(r"(https?|file)://[\w.:-]*/[\w./-]+@[\w./-]+", source, re.ASCII):
        raise click.BadParameter(f"must look like {scaffold.PLACEHOLDER}")
    return source or scaffold.own_source()


@click.command("init")
@click.option("--forge", type=click.Choice(get_args(ForgeKind)), help="Default: by the remote. Forgejo is gitea.")
@click.option(
    "--source",
    metavar="URL@REV",
    callback=_source,
    help="The repository that CI gets Paceline from. Default: the one that this was installed from.",
)
@click.option("--url", metavar="URL", help="A service's address, for history. None is needed.")
@click.option("--project", metavar="NAME", help="The project there. Default: the repository's folder.")
@click.option("--dry-run", is_flag=True, help="Print the files, and write nothing.")
def command(forge: ForgeKind | None, source: str, url: str | None, project: str | None, dry_run: bool) -> None:
    """Look for this repository's suites, and write paceline.toml and a workflow that runs `paceline ci`.

    No file is replaced, and nothing of the repository is run.
    """
    clone = Repository()
    if not (top := clone.top()):
        raise PacelineError(clone.complaint() or "run this in the working tree of a git repository")
    settings, found = FileSettings.find(top), find_suites(top)
    _describe(found, top)
    if not (suites := settings.suites or found):
        raise PacelineError(
            "no suite was found among the files that git tracks: docs/suites.md says how to declare one"
        )
    if project and not (url or settings.url):
        raise click.UsageError("--project needs --url")
    build, forge = settings.build or scaffold.build_command(top), forge or scaffold.forge_of(top)
    chosen = {
        "suites": suites,
        "build": build,
        "url": checked_url(url) if url else settings.url,
        "project": project or settings.project,
    }
    workflow = scaffold.Workflow.of(top, forge, settings.model_copy(update=chosen), source)
    files = workflow.files(top)
    if settings.suites:
        click.echo("The settings declare their suites already, so the workflow runs those.")
    elif (top / _SETTINGS).exists():
        _add_suites(top, scaffold.settings_text(suites, None), dry_run)
    else:
        files = {_SETTINGS: scaffold.settings_text(suites, build)} | files
    for path, text in files.items():
        _write(top, path, text, dry_run)
    if forge == "gitlab":
        click.echo("Add `include: .gitlab/paceline.yml` to .gitlab-ci.yml, and set the variables that the file names.")
        click.echo("Its job is in the stage `test`, and its image has only Python: change those if you need others.")
    if source == scaffold.PLACEHOLDER:
        click.echo("In the workflow, replace your-org/paceline@v0.2 with the repository that holds Paceline.")
    click.echo(printable(f"To try it on a branch: paceline ci --base {workflow.trunk}"))


def _describe(found: Mapping[str, Declaration], top: Path) -> None:
    click.echo(f"Found {plural(len(found), 'suite')}{':' if found else '.'}")
    for name, one in found.items():
        click.echo(printable(f"  {name}: {one.harness}, in {one.path or one.cwd or 'the top folder'}"))
    if sources := holding(top, tracked_files(top), (".cc", ".cpp", ".cxx"), rb"benchmark/benchmark\.h"):
        click.echo(
            printable(f"{sources[0]} uses Google Benchmark. Its build cannot be guessed: see docs/declared-suites.md.")
        )


def _add_suites(top: Path, text: str, dry_run: bool) -> None:
    if dry_run:
        click.echo(f"\n# At the end of {_SETTINGS}\n{text}")
        return
    with (top / _SETTINGS).open("a", encoding="utf-8") as file:
        file.write(f"\n{text}")
    click.echo(f"Added the suites to {_SETTINGS}")


def _write(top: Path, path: Path, text: str, dry_run: bool) -> None:
    if dry_run:
        click.echo(f"\n# {path}\n{text}")
    elif not (top / path).exists():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text, encoding="utf-8")
        click.echo(f"Wrote {path}")
    elif (top / path).read_bytes() != text.encode():
        click.echo(f"Kept {path} as it is. --dry-run prints what would be there.")
