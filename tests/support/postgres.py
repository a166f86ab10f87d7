"""A real Postgres of the tests' own, started from whichever binaries are installed."""

import contextlib
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.programs import NOT_ROOT


def find_binaries() -> Path | None:
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    of_debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    candidates = [*of_debian, *on_path, Path(sys.prefix) / "postgres/bin/initdb"]
    return next((initdb.parent for initdb in candidates if initdb.exists()), None)


def free_port() -> int:
    """One below those that the system gives to outgoing connections, which could take it while a server restarts."""
    while True:
        port = secrets.choice(range(20_000, 32_000))
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


class Postgres(contextlib.AbstractContextManager["Postgres"]):
    def __init__(self, binaries: Path, *, durable: bool = False) -> None:
        self._binaries = binaries
        self._durable = durable
        self._user = NOT_ROOT
        self._folder = Path(tempfile.mkdtemp(prefix="paceline-postgres-"))
        self.port = free_port()

    def __enter__(self) -> "Postgres":
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=paceline", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(subprocess.CalledProcessError):
            self.stop()
        shutil.rmtree(self._folder)

    def start(self, largest_file: int | None = None) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync={'on' if self._durable else 'off'}"
        self._run(
            "pg_ctl",
            "start",
            "--wait",
            "--log",
            str(self._folder / "log"),
            "--options",
            options,
            largest_file=largest_file,
        )

    def stop(self) -> None:
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"postgresql://paceline@127.0.0.1:{self.port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql+psycopg://paceline@127.0.0.1:{self.port}/{name}"

    def _run(self, program: str, *arguments: str, largest_file: int | None = None) -> None:
        command = [str(self._binaries / program), "--pgdata", str(self._folder / "data"), *arguments]
        if largest_file:
            command = ["prlimit", f"--fsize={largest_file}", *command]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
