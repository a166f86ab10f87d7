"""The `paceline` command. Each subcommand is imported only when it is run, which keeps start-up quick."""

import importlib
import os
import sys
import traceback
from typing import Any

import click

from paceline.errors import PacelineError

# Name: (the module that holds a click command called `command`, one line of help).
COMMANDS = {
    "demo": ("paceline_worker.commands.demo", "Measure, store, compare, plot and comment, all on this machine."),
    "init": ("paceline_worker.commands.init", "Find a repository's suites, and write its settings and workflow."),
    "ci": ("paceline_worker.commands.ci", "The whole CI step: measure in turn, comment and gate, with no service."),
    "run": ("paceline_worker.commands.run", "Measure suites, and upload the results when a service is set."),
    "ab": ("paceline_worker.commands.ab", "Measure two revisions in turn, and print the comparison."),
    "worker": ("paceline_worker.commands.worker", "Lease jobs: confirm suspects, fill baselines and bisect."),
    "compare": ("paceline_worker.commands.compare", "Compare two result files, with no service."),
    "doctor": ("paceline_worker.commands.doctor", "Measure this host's noise, and say what would lessen it."),
    "convert": ("paceline_worker.commands.convert", "Print another tool's results as a result file."),
    "upload": ("paceline_worker.commands.upload", "Convert result files and post them to the service."),
    "import": ("paceline_worker.commands.import_", "Load the history that another tool kept."),
    "gate": ("paceline_worker.commands.gate", "Wait for a pull request's verdict, and exit by it."),
    "report": ("paceline_worker.commands.report", "Say what changed between two releases, and at which commits."),
    "backtest": ("paceline_worker.commands.backtest", "Replay trunk, and report how often the gate would have failed."),
    "export": ("paceline_worker.commands.export", "Write a whole project to a file that `import` restores."),
    "comment": ("paceline_worker.commands.comment", "Post a pull request's comment from CI, with the job's token."),
    "forward": ("paceline_worker.commands.forward", "Pass a fork's results on, to its own pull request only."),
    "serve": ("paceline_app.commands.serve", "Migrate the database, then serve the API and the pages."),
    "backup": ("paceline_app.commands.backup", "Copy the whole database while it is being served, or restore a copy."),
    "prune": ("paceline_app.commands.prune", "Drop old raw samples and the runs of closed pull requests."),
    "delete": ("paceline_app.commands.delete", "Delete series, a suite, a testbed or a project, after a dry run."),
    "project": ("paceline_app.commands.project", "Create, list and configure projects."),
    "forge": ("paceline_app.commands.forge", "Connect a project to GitHub, GitLab or Gitea, and check the connection."),
    "token": ("paceline_app.commands.token", "Create, list and revoke a project's tokens."),
    "member": ("paceline_app.commands.member", "Give people roles in a project."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = COMMANDS[cmd_name][0]
        try:
            command: click.Command = importlib.import_module(module).command
        except ModuleNotFoundError as error:
            if not module.startswith("paceline_app."):
                raise
            raise PacelineError(
                f"`paceline {cmd_name}` needs {error.name}: install Paceline with its `server` extra"
            ) from error
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Click would exit with 1, and `gate | head` would read as a regression.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it once more on exit.
            ctx.exit(2)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="paceline")
def cli() -> None:
    """Did this change make anything slower, and how sure are we?

    Exit status: 0 when all is well, 1 when the gate failed, 2 when anything else went wrong.
    """


def main() -> None:
    """Run a command. Only a failed gate may exit with 1, which is not how click or Python end on an error."""
    try:
        sys.exit(cli.main(prog_name="paceline", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("paceline: interrupted", err=True)
    except (PacelineError, OSError) as error:
        click.echo(f"paceline: {error}", err=True)
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    sys.exit(2)
