"""Reading and extending the command lines that a suite declares."""

import itertools
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from paceline_worker.checkouts.build import command_environment
from paceline_worker.host.processes import run_command
from paceline_worker.measuring.harness import Suite, is_named_for_benchmarks

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PLAIN_NAME = re.compile(r"\w[\w.+-]*")
_TOKEN = re.compile(r"""(?P<operator>(?<![<>])[;&|()\n]+)|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()'"\\])+""")
_WRAPPERS = ("env", "exec")
_SECONDS_TO_LOOK = 60.0


def command_line(suite: Suite, *flags: str) -> str:
    """The suite's command, followed by its `args` and by `flags`, which are quoted."""
    return " ".join([(suite.declaration.command or "").strip(), *map(shlex.quote, [*suite.declaration.args, *flags])])


def words(line: str) -> list[str]:
    """The line's words and operators, unexpanded. A line that only a real shell can take apart has none."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def programs_in(line: str) -> Iterator[tuple[int, str]]:
    """The program of each of the line's simple commands, with its place in the line."""
    is_first = True
    for found in _TOKEN.finditer(line):
        if found["operator"]:
            is_first = True
        elif is_first and not (_ASSIGNMENT.match(found[0]) or found[0] in _WRAPPERS):
            is_first = False
            yield found.start(), "".join(words(found[0]))


def is_absent(program: str) -> bool:
    """Whether the shell knows no program of this name. A path is not looked for, since a build may yet make it."""
    if not _PLAIN_NAME.fullmatch(program):
        return False
    environment = command_environment(sys.executable)
    return bool(run_command(f"command -v {program}", Path("/"), environment, _SECONDS_TO_LOOK).failure)


def missing_program(suite: Suite) -> str | None:
    """What to do when this host lacks the first program that the suite runs: its build's, or else its command's."""
    key, line = ("build", suite.declaration.build) if suite.declaration.build else ("command", command_line(suite))
    for word in words(line):
        if not _ASSIGNMENT.match(word):
            if is_absent(word):
                return (
                    f"the `{key}` of {suite.name} runs {word}, which is not on the PATH: install it, or add its folder"
                )
            break
        if word.startswith("PATH="):
            break
    return None


def named_scripts(suite: Suite) -> Iterator[Path]:
    """The files that the command names, of those that lie in a folder named for benchmarks."""
    for word in words(command_line(suite)):
        try:
            file = (suite.cwd / word).resolve()
            is_file = file.is_file()
        except OSError:  # Too long for a name, as a script given with -c is.
            continue
        if is_file and file.is_relative_to(suite.top):
            folders = itertools.takewhile(suite.top.__ne__, file.parents)
            if any(map(is_named_for_benchmarks, folders)):
                yield file
