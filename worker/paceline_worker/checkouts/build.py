"""Runs a project's build command in a checkout."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.host.secrets import without_credentials
from paceline_worker.measuring.error_text import publishable

_KEPT_OUTPUT = 4000  # Bytes.


class BuildError(PacelineError):
    """The build command failed or ran out of time. The message ends with its output, and is fit to publish."""


@dataclass(frozen=True)
class Build:
    command: str  # For the shell, run at the top of the checkout.
    timeout: float = 3600.0

    def run(self, folder: Path, revision: str, python: str = sys.executable) -> None:
        """`python` in the command is the interpreter that will measure."""
        environment = {name: value for name, value in without_credentials().items() if not name.startswith("GIT_")}
        environment["PATH"] = os.pathsep.join([str(Path(python).absolute().parent), *os.get_exec_path()])
        with tempfile.TemporaryFile() as output:
            shell = subprocess.Popen(
                self.command,
                shell=True,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                if not (status := shell.wait(self.timeout)):
                    return
                cause = f"exited with status {status}"
            except subprocess.TimeoutExpired:
                cause = f"took longer than {self.timeout:g} s"
            finally:  # What it left running would disturb the measuring.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(shell.pid, signal.SIGKILL)
                shell.wait()
            output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_OUTPUT))
            tail = output.read().decode(errors="replace")
        raise BuildError(publishable(f"the build of {revision} {cause}\n{tail}".strip(), folder))
