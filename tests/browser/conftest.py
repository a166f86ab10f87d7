import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.showcase import showcase

PATIENCE_MS = 120_000  # A busy machine is no failure.


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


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
    assert complaints == []


@pytest.fixture(scope="session")
def shown(sqlite_server):
    """A public project that tests only read."""
    return showcase(sqlite_server, public=True)
