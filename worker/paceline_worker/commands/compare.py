"""`paceline compare`."""

import click

from paceline.comparison import gate_exit_code
from paceline.formats import ReadOptions
from paceline.verdicts import compare_files
from paceline_worker.commands.options.reading import reading_options
from paceline_worker.commands.options.sending import comparison_options, strict_option
from paceline_worker.display.profiles import print_profile_changes
from paceline_worker.display.terminal import print_comparison
from paceline_worker.results.files import read_file
from paceline_worker.settings import FileSettings


@click.command("compare")
@click.argument("base_file")
@click.argument("head_file")
@strict_option
@comparison_options
@reading_options
@click.pass_context
def command(
    ctx: click.Context,
    base_file: str,
    head_file: str,
    strict: bool,
    as_json: bool,
    every_row: bool,
    reading: ReadOptions,
) -> None:
    """Compare two files of results, in any known formats, with no service.

    Exits with 1 on a regression or a new failure. `[tool.paceline.policy]` sets floors, and what gates.
    """
    policy = FileSettings.find().policy
    base, head = read_file(base_file, reading).with_testbed(), read_file(head_file, reading).with_testbed()
    comparison = compare_files(base, head, policy)
    print_comparison(comparison, as_json=as_json, every_row=every_row)
    if not as_json:
        print_profile_changes(comparison, [head], base.results)
    ctx.exit(gate_exit_code(comparison.status, strict))
