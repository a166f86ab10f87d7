"""A real service on a scratch database, driven by the commands that a user would type."""

import contextlib
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from paceline.errors import PacelineError
from paceline_worker.settings import Endpoint

PACELINE = (sys.executable, "-P", "-m", "paceline")
_START_TIMEOUT = 120
_STOP_TIMEOUT = 10


@dataclass(frozen=True)
class ScratchService:
    service: Endpoint
    process: subprocess.Popen[bytes]
    log: Path

    def serve_forever(self) -> None:
        self.process.wait()
        raise PacelineError(f"the demo's service stopped:\n{_tail(self.log)}")


@contextlib.contextmanager
def scratch_service(folder: Path, port: int, project: str, settings: Sequence[str] = ()) -> Iterator[ScratchService]:
    """Serves one public project on loopback. `settings` are as for `paceline project set`."""
    database, log = f"--db=sqlite:///{folder / 'paceline.db'}", folder / "service.log"
    token = _paceline("project", "create", project, "--public", database)
    if settings:
        _paceline("project", "set", project, *settings, database)
    with log.open("wb") as output:
        command = [*PACELINE, "serve", f"--port={port}", database]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield ScratchService(Endpoint(_await_address(process, log), project, token), process, log)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _paceline(*arguments: str) -> str:
    done = subprocess.run([*PACELINE, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise PacelineError(done.stderr.strip().removeprefix("paceline: "))
    return done.stdout.strip()


def _await_address(process: subprocess.Popen[bytes], log: Path) -> str:
    """The service logs its address once it listens."""
    deadline = time.monotonic() + _START_TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        if address := re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text(errors="replace")):
            return address[1]
        time.sleep(0.1)
    raise PacelineError(f"the demo's service did not start:\n{_tail(log)}")


def _tail(log: Path) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-10:])
