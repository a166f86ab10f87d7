"""The service in this process, so that a test can run its tasks without waiting. The forge is reached over HTTP."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, select

from paceline_app import triggers
from paceline_app.store import projects, tokens
from paceline_app.store.projects import ProjectSettings
from paceline_app.store.schema import forges, jobs
from tests.support.forges import operator
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.runs import pull_run, sizes, trunk_run
from tests.support.wound import WoundServer

PUBLIC_URL = "https://paceline.test"
FOR_THE_FORGE = (triggers.SYNC_PULL, triggers.SYNC_TRUNK, triggers.TELL_CULPRIT, triggers.ANNOUNCE)


class Bot:
    def __init__(self, server, forge):
        self.server, self.forge = server, forge
        self.service, self.database, self.http, self.clock = server.service, server.database, server.http, server.clock
        self.clock.time = datetime.now(UTC)  # Near the forge's, however far the last test wound it.
        with self.database.write() as connection:
            connection.execute(delete(jobs))
            connection.execute(delete(forges))
            self.project = projects.create(connection, f"p{uuid.uuid4().hex[:8]}", ProjectSettings())
            self.token = tokens.create(connection, self.project.id, ["admin"])[1]
        self.connect()
        self.upload(trunk_run(29, sizes(100)))

    def connect(self, *flags):
        operator.connect(self.service.settings.db, self.project.name, self.forge, *flags)

    def command(self, name, *flags):
        return operator.forge_command(self.service.settings.db, name, self.project.name, *flags)

    def request(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return self.http.request(method, f"/api/v1/projects/{self.project.name}{path}", headers=headers, **options)

    def get(self, path):
        return self.request("GET", path).raise_for_status().json()

    def configure(self, **settings):
        self.request("PATCH", "/settings", json=settings).raise_for_status()

    def upload(self, *runs):
        for run in runs:
            self.request("POST", "/runs", json=run).raise_for_status()

    def measure(self, size=200, push=0, number=1, **fields):
        self.upload(pull_run(number, 29, sizes(size), push, **fields))

    def push(self, size=200, push=0):
        """A push to pull request 1, its run, and the work that follows."""
        head = self.forge.push(1, push)
        self.measure(size, push)
        self.work()
        return head

    def deliver(self, event):
        headers, body = event
        return self.http.post(f"/api/v1/webhooks/{self.forge.kind}", headers=headers, content=body).status_code

    def work(self):
        """Do the tasks that only wait for a burst to end. A pause that begins meanwhile lasts until `wait`."""
        self.server.after(seconds=triggers.QUIET_SECONDS)
        self._settle()

    def wait(self, *, reconciling=False):
        """Let every pause run out, then work."""
        pauses = [
            task.held_until
            for task in self._tasks()
            if task.held_until and (reconciling or task.kind != triggers.RECONCILE)
        ]
        self.clock.time = max([self.clock.time, *pauses])
        self.server.after()
        self._settle()

    def _settle(self):
        while any(task.held_until is None for task in self._tasks()):
            soon = self.clock.time + timedelta(seconds=triggers.QUIET_SECONDS)
            if any(
                task.held_until and task.held_until <= soon and task.kind in FOR_THE_FORGE for task in self._tasks()
            ):
                break
            self.server.after(seconds=triggers.QUIET_SECONDS)
        assert not any(task.error for task in self._tasks())

    def _tasks(self):
        with self.database.read() as connection:
            return connection.execute(select(jobs)).all()

    def pause(self):
        """For how many seconds the last fault holds back work on the forge."""
        with self.database.read() as connection:
            met, until = connection.execute(select(forges.c.checked, forges.c.paused_until)).one()
        return (until - met).total_seconds()

    def seconds_until(self, kind):
        until = next(task.held_until for task in self._tasks() if task.kind == kind)
        return (until - self.clock.time).total_seconds()


@pytest.fixture(scope="session")
def services(request, tmp_path_factory):
    made = {}

    def on(engine):
        if engine not in made:
            url = f"sqlite:///{tmp_path_factory.mktemp('bot')}/paceline.db"
            url = request.getfixturevalue("postgres").new_database() if engine == "postgres" else url
            made[engine] = WoundServer(url, public_url=PUBLIC_URL)
        return made[engine]

    yield on
    for server in made.values():
        server.database.close()


@pytest.fixture(params=["app-postgres", "token-sqlite", "gitlab-sqlite"])
def bot(request, services, monkeypatch):
    """A project that the service posts for, in each of the ways that it can."""
    caller, engine = request.param.split("-")
    for name, value in operator.secrets().items():
        monkeypatch.setenv(name, value)
    with GitLab() if caller == "gitlab" else GitHub(caller) as forge:
        yield Bot(services(engine), forge)
