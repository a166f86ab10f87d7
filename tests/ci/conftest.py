import pytest

from paceline_worker.ci import commenting
from paceline_worker.service import client
from tests.support.ci import Hosted
from tests.support.forges.github import GitHub
from tests.support.gitea import Gitea


@pytest.fixture(autouse=True)
def _without_waits(monkeypatch):
    monkeypatch.setattr(commenting, "_SECONDS_TO_SETTLE", (0, 0))
    monkeypatch.setattr(client, "ATTEMPTS", 1)


@pytest.fixture
def github():
    with GitHub("job") as forge:
        yield forge


@pytest.fixture
def hosted(tmp_path, github):
    return Hosted(tmp_path, github)


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


@pytest.fixture(scope="session")
def gitea():
    with Gitea() as running:
        yield running
