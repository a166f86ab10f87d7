"""Remake the README's screenshots from a running demo.

paceline demo --port 8000
python docs/images/remake.py http://127.0.0.1:8000/p/demo
"""

import shutil
from pathlib import Path

import click
from playwright.sync_api import sync_playwright

_HERE = Path(__file__).parent


@click.command()
@click.argument("dashboard")
def remake(dashboard: str) -> None:
    """DASHBOARD is the address that the demo prints."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1150}, device_scale_factor=1.5)

        page.goto(f"{dashboard}/pull/2")
        page.locator("a.opens").first.click()
        page.wait_for_selector(".opened .card")
        page.mouse.move(0, 0)
        page.screenshot(path=_HERE / "pull-request.png")

        page.set_viewport_size({"width": 1200, "height": 820})
        page.emulate_media(color_scheme="dark")
        worst = page.request.get(f"{dashboard}/benchmarks?sort=-change&format=json").json()["items"][0]
        page.goto(f"{dashboard}/trend?series={worst['key']}")
        page.wait_for_selector(".chart[data-drawn]")
        page.screenshot(path=_HERE / "trend.png")


if __name__ == "__main__":
    remake()
