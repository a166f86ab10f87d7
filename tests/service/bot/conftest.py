"""The service in this process, so that a test can run its jobs without waiting. The forge is reached over HTTP."""

import uuid
from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import delete, select, update

from paceline_app import triggers
from paceline_app.background import TaskRunner
from paceline_app.server.application import create_app
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store import projects, tokens
from paceline_app.store.migrate import open_database
from paceline_app.store.projects import ProjectSettings
from paceline_app.store.schema import forges, jobs
from tests.support.forges import operator
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.runs import pull_run, sizes, trunk_run

PUBLIC_URL = "https://paceline.test"


class Bot:
    def __init__(self, service, http, forge):
        self.service, self.database, self.http, self.forge = service, service.database, http, forge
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
        """Do the jobs that only wait for a burst to end. Pauses last until `wait`, however slow the test."""
        while True:
            with self.database.write() as connection:
                connection.execute(update(jobs).values(due=datetime(2200, 1, 1, tzinfo=UTC)))
                connection.execute(update(jobs).where(jobs.c.held_until.is_(None)).values(due=datetime.now(UTC)))
            if not TaskRunner(self.service).run_next():
                break
        with self.database.read() as connection:
            assert not any(connection.scalars(select(jobs.c.error)))

    def wait(self, *, reconciling=False):
        """Let every pause run out, then work."""
        with self.database.write() as connection:
            waiting = update(jobs).values(held_until=None)
            connection.execute(waiting if reconciling else waiting.where(jobs.c.kind != triggers.RECONCILE))
            connection.execute(update(forges).values(paused_until=None))
        self.work()

    def pause(self):
        """For how many seconds the last fault holds back work on the forge."""
        with self.database.read() as connection:
            met, until = connection.execute(select(forges.c.checked, forges.c.paused_until)).one()
        return (until - met).total_seconds()

    def seconds_until(self, kind):
        with self.database.read() as connection:
            until = connection.scalar(select(jobs.c.held_until).where(jobs.c.kind == kind))
        return (until - datetime.now(UTC)).total_seconds()


@pytest.fixture(scope="session")
def services(request, tmp_path_factory):
    made = {}

    def on(engine):
        if engine not in made:
            url = f"sqlite:///{tmp_path_factory.mktemp('bot')}/paceline.db"
            url = request.getfixturevalue("postgres").new_database() if engine == "postgres" else url
            service = Service(Settings(db=url, public_url=PUBLIC_URL), open_database(url))
            made[engine] = service, TestClient(create_app(service))
        return made[engine]

    yield on
    for service, _ in made.values():
        service.database.close()


@pytest.fixture(params=["app-postgres", "token-sqlite", "gitlab-sqlite"])
def bot(request, services, monkeypatch):
    """A project that the service posts for, in each of the ways that it can."""
    caller, engine = request.param.split("-")
    for name, value in operator.secrets().items():
        monkeypatch.setenv(name, value)
    with GitLab() if caller == "gitlab" else GitHub(caller) as forge:
        yield Bot(*services(engine), forge)
