"""The executables that `go test` or `cargo bench` would run, recorded so that they can be run without it."""

import json
import re
import shlex
import sys
import tempfile
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from paceline.errors import PacelineError
from paceline_worker.checkouts.workspace import Workspace
from paceline_worker.harnesses.tools.harness import failure_of
from paceline_worker.harnesses.tools.shell import command_line, is_absent
from paceline_worker.harnesses.tools.turns import SelectingHarness
from paceline_worker.host.processes import Finished, run_command
from paceline_worker.measuring.harness import Context, Suite
from paceline_worker.measuring.tally import HEAD, Tally

_RECORDER = Path(__file__).with_name("recorder.py")


@dataclass(frozen=True)
class Program:
    """An executable, as the build tool would have run it."""

    executable: str
    arguments: Sequence[str]
    cwd: str
    variables: Mapping[str, str]


class BuildToolHarness(SelectingHarness):
    """For a command that builds and then runs. It is run once on each side, with a recorder as its runner."""

    compiled = True
    subcommand: ClassVar[str]  # Such as `go test`.
    in_command: ClassVar[re.Pattern[str]]  # Finds it. Our flags go after the match, and group 1 is the tool.
    how_to_install: ClassVar[str]
    deletes_executables: ClassVar[bool] = False

    def __init__(self, suite: Suite, workspaces: Sequence[Workspace], tally: Tally, context: Context) -> None:
        super().__init__(suite, workspaces, tally, context)
        self.programs = [self._record_programs(side) for side in self.sides]

    @abstractmethod
    def recording_line(self, side: int, recorder: Sequence[str]) -> str:
        """The suite's command, made to give each executable to `recorder`."""

    @abstractmethod
    def name_of(self, program: Program, folder: str) -> str | None:
        """The program's name on both sides; None for one that is not this harness's. `folder` is from the top."""

    @classmethod
    def missing(cls, suite: Suite) -> str | None:
        line = command_line(suite)
        if not (found := cls.in_command.search(line)):
            return (
                f"the `command` of a {cls.name} suite must run `{cls.subcommand}`, and that of {suite.name} does not. "
                'For a script that runs it, declare harness = "command"'
            )
        if "PATH=" not in line and is_absent(found[1]):
            return f"measuring {cls.name} suites needs {found[1]}, which is not on the PATH: {cls.how_to_install}"
        return None

    @classmethod
    def with_flags(cls, suite: Suite, *flags: str) -> str:
        """The suite's command, with these flags of the build tool before the user's own."""
        if problem := cls.missing(suite):
            raise PacelineError(problem)
        return cls.in_command.sub(lambda found: f"{found[0]} {shlex.join(flags)}", command_line(suite))

    def run_program(self, program: Program, arguments: Sequence[str], **variables: str) -> Finished:
        command, timeout = [program.executable, *arguments], self.context.plan.hang_timeout
        return self.shown(run_command(command, Path(program.cwd), {**program.variables, **variables}, timeout))

    def version(self, line: str) -> str | None:
        """The version number in what this line prints at the head."""
        done = run_command(line, self.cwd(HEAD), self.environment(HEAD), self.context.plan.hang_timeout)
        found = re.search(rb"\d+(\.\d+)+", done.stdout)
        return found[0].decode() if found else None

    def _record_programs(self, side: int) -> dict[str, Program]:
        folder = Path(tempfile.mkdtemp(dir=self.context.scratch))
        mode = "keep" if self.deletes_executables else "leave"
        line = self.recording_line(side, [sys.executable, "-I", "-S", str(_RECORDER), str(folder), mode])
        done = self.run(side, line, self.context.setup.build_timeout)
        records = sorted(folder.glob("*/record.json"))
        if done.failure or (not records and side == self.sides[HEAD]):
            cause = failure_of(done, "the command") if done.failure else f"{done.tail} (it runs no executable)"
            raise PacelineError(f"{self.suite.name} cannot be run: {self.publishable(side, cause.strip())}")
        top = self.workspaces[side].locate(self.suite.top)
        programs = {}
        for program in (Program(**json.loads(record.read_bytes())) for record in records):
            cwd = Path(program.cwd)
            if name := self.name_of(program, (cwd.relative_to(top) if cwd.is_relative_to(top) else cwd).as_posix()):
                programs[name] = program
        return programs
