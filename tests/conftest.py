import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.reference import REFERENCE

collect_ignore = [] if REFERENCE.is_dir() else ["reference"]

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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"Only GPU tests may skip in CI. {report.longrepr}"
    return report
