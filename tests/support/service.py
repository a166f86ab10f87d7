"""A real `paceline serve` in a process of its own, and projects on it."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import httpx2

from paceline_app.store import projects, tokens
from paceline_app.store.migrate import open_database
from paceline_app.store.projects import ProjectSettings
from paceline_app.store.tokens import Scope
from tests.support.postgres import free_port


class Server(contextlib.AbstractContextManager["Server"]):
    def __init__(self, database_url: str, env: Mapping[str, str] | None = None) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PACELINE_DB": database_url, **(env or {})}
        self.http = httpx2.Client(base_url=self.url, trust_env=False, timeout=120)
        self._log = tempfile.NamedTemporaryFile("a+")  # noqa: SIM115

    def __enter__(self) -> "Server":
        self.start()
        self.database = open_database(self.env["PACELINE_DB"])
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()
        self.stop()
        self.database.close()
        self._log.close()

    def start(self) -> None:
        ambient = {name: value for name, value in os.environ.items() if not name.startswith("PACELINE_")}
        self.process = self._launch(["serve", "--port", str(self.port)], ambient | self.env)
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(httpx2.TransportError):
                if self.http.get("/healthz").is_success:
                    return
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"The service did not start:\n{self.log}")

    def _launch(self, arguments: list[str], env: dict[str, str]) -> Any:
        command = [sys.executable, "-m", "paceline", *arguments]
        return subprocess.Popen(command, env=env, stdout=self._log, stderr=self._log)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    @property
    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def project(self, name: str | None = None, **settings: Any) -> "RemoteProject":
        """A new project, with the scopes of the token that `paceline project create` prints."""
        name = name or f"p{uuid.uuid4().hex[:12]}"
        with self.database.write() as connection:
            project = projects.create(connection, name, ProjectSettings.model_validate(settings))
        return RemoteProject(self, project.id, name, "").holding("read", "upload", "worker")


@dataclass(frozen=True)
class RemoteProject:
    server: Server
    id: int
    name: str
    token: str

    @property
    def env(self) -> dict[str, str]:
        """What points the command line at this project."""
        return {"PACELINE_URL": self.server.url, "PACELINE_PROJECT": self.name, "PACELINE_TOKEN": self.token}

    def holding(self, *scopes: Scope, name: str = "") -> "RemoteProject":
        """The same project through a new token with these scopes; with none, through no token."""
        if not scopes:
            return RemoteProject(self.server, self.id, self.name, "")
        with self.server.database.write() as connection:
            return RemoteProject(self.server, self.id, self.name, tokens.create(connection, self.id, scopes, name)[1])

    def restored_copy(self, server: Any = None) -> "RemoteProject":
        """A new project, on this server or another, that is filled from this one's export. Its token is an admin's."""
        copy = (server or self.server).project().holding("admin")
        copy.call("POST", "/restore", content=self.holding("admin").request("GET", "/export").content)
        return copy

    def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | options.pop("headers", {})
        return self.server.http.request(method, f"/api/v1/projects/{self.name}{path}", headers=headers, **options)

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON of a request that must succeed."""
        response = self.request(method, path, **options)
        assert response.is_success, f"{response.text}\n{self.server.log[-3000:]}"
        return response.json() if response.content else None

    def get(self, path: str, **params: Any) -> Any:
        return self.call("GET", path, params=params)

    def upload(self, *runs: Mapping[str, Any]) -> list[int]:
        return [self.call("POST", "/runs", json=run)["id"] for run in runs]
