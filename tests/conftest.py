import os
import re
import shutil

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

from tests.support.postgres import Postgres, find_binaries
from tests.support.reference import IS_EXPECTED
from tests.support.service import Server
from tests.support.wound import WoundServer

PATIENCE_MS = 120_000  # A busy machine is no failure.

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_ambient_settings(monkeypatch, tmp_path):
    """Neither the developer's settings nor the variables of the CI that runs the tests may reach the product."""
    for name in list(os.environ):
        if name.startswith(("PACELINE_", "GITHUB_", "GITLAB_", "CI_", "ACTIONS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PACELINE_SPOOL", str(tmp_path / "spool"))
    monkeypatch.setenv("PACELINE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session", autouse=True)
def _quick_pytest():
    """The pytest of a measured suite starts three times as fast without the plugins that only our own tests use."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-p no:schemathesis -p no:hypothesispytest -p no:anyio")
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    needs_host = item.get_closest_marker("gpu") or item.get_closest_marker("perf")
    may_skip = needs_host or (item.get_closest_marker("reference") and not IS_EXPECTED)
    if report.skipped and os.environ.get("CI") and not may_skip:
        report.outcome = "failed"
        report.longrepr = (
            f"In CI, only GPU and perf tests may skip, and reference checks without REFERENCE_DATA. {report.longrepr}"
        )
    return report


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := find_binaries()):
        pytest.skip("Postgres is not installed")
    with Postgres(binaries) as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database_url(request, tmp_path_factory):
    """Makes empty databases. A test that uses this runs once on each engine."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/paceline.db"


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    """For tests of clients and pages, to which the engine makes no difference."""
    with Server(f"sqlite:///{tmp_path_factory.mktemp('server')}/paceline.db") as running:
        yield running


@pytest.fixture(scope="session")
def postgres_server(postgres):
    with Server(postgres.new_database()) as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def server(request):
    """A running service that tests share. A test that uses this runs once on each engine."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def project(server):
    return server.project()


@pytest.fixture
def wound(new_database_url):
    """A service of the test's own, whose clock it winds. A test that uses this runs once on each engine."""
    with WoundServer(new_database_url()) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


_REFUSED_FORM = re.compile(r"Failed to load resource: .* status of (409|422)")


@pytest.fixture
def page(browser):
    """Fails its test on any console error, which is also how the browser reports a breach of the security policy."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS / 2)
    page = context.new_page()
    complaints = []
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    yield page
    context.close()
    assert [each for each in complaints if not _REFUSED_FORM.match(each)] == []
