"""The real service, forked from a process that has imported it, so that a start pays for no imports."""

import multiprocessing
import os
from multiprocessing.context import ForkServerProcess

from paceline.cli import cli
from tests.support.service import Server

multiprocessing.set_forkserver_preload(["paceline_app.commands.serve", __name__])


class _Process(ForkServerProcess):
    """With the methods of `Popen` that a `Server` uses."""

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self, timeout: float | None = None) -> int | None:
        self.join(timeout)
        return self.exitcode


def _serve(arguments: list[str], env: dict[str, str], log: str) -> None:
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    cli.main(arguments)


class ForkedServer(Server):
    def _launch(self, arguments: list[str], env: dict[str, str]) -> _Process:
        process = _Process(target=_serve, args=(arguments, env, self._log.name), daemon=True)
        process.start()
        return process
