import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.showcase import address, every_page


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_fits_the_screen_and_asks_no_other_host(page, shown, theme, width):
    page.set_extra_http_headers({"Authorization": f"Bearer {shown.holding('admin').token}"})
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    axe, findings = Axe(), []
    for name, path in every_page(shown).items():
        assert page.goto(address(shown, path)).ok, name
        if page.locator(".chart").count():
            page.wait_for_selector(".chart[data-drawn]")
        if page.evaluate("document.documentElement.scrollWidth") > width:
            findings.append((name, "wider than the screen"))
        findings += [
            (name, violation["id"], violation["nodes"][0]["html"])
            for violation in axe.run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    assert findings == []
    assert [url for url in requested if not url.startswith(shown.server.url)] == []
