from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.runs import sha, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import address
from tests.support.timer_results import timer_results


def assert_usable(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert [
        found["id"] for found in Axe().run(page).response["violations"] if found["impact"] in ("serious", "critical")
    ] == []


def test_a_run_opens_as_compares_table_and_any_value_becomes_the_reference(page, sqlite_server):
    project = sqlite_server.project(public=True)
    [run] = project.upload(trunk_run(0, timer_results()))
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(address(project, f"/run/{run}"))
    expect(page.locator(".compare thead th")).to_have_text(["size: 10", "size: 1000", "size: 50000"])
    expect(page.locator(".compare .group")).to_have_text(["1 thread", "4 threads"])
    expect(page.locator(".compare td.very-far .sign")).to_have_text(["●●"] * 4)
    assert_usable(page)

    page.get_by_label("Reference").select_option("env=master")
    expect(page.locator(".compare td.worse .ratio")).to_contain_text(["× slower"] * 4)
    page.emulate_media(color_scheme="dark")
    assert_usable(page)
    page.get_by_role("link", name="slow", exact=True).first.click()
    expect(page.get_by_label("Reference")).to_have_value("env=slow")
    expect(page.locator(".compare td.better")).to_have_count(8)
    page.get_by_label("Columns").select_option("env")
    expect(page.locator(".compare thead th")).to_have_text(["master", "my_branch", "slow"])


def test_a_jobs_page_follows_it_to_its_end_and_then_asks_no_more(page, sqlite_server):
    project = sqlite_server.project()
    admin, worker = project.holding("admin"), ScriptedWorker(project)
    worker.lease()
    worker.leave()
    [queued] = admin.call("POST", "/jobs", json={"commit": sha(0)})["items"]
    page.set_extra_http_headers({"Authorization": f"Bearer {admin.token}"})
    page.set_viewport_size({"width": 390, "height": 800})
    page.clock.install()
    page.goto(address(project, f"/job/{queued['id']}"))
    expect(page.get_by_text("No live worker offers")).to_be_visible()
    assert_usable(page)
    page.get_by_role("button", name="Stop this job").focus()

    job = worker.lease()
    worker.send(job, "heartbeat", {"log": "Building <b>"})
    page.clock.fast_forward(3000)
    expect(page.locator("#log")).to_contain_text("Building <b>")
    expect(page.get_by_role("button", name="Stop this job")).to_be_focused()

    page.evaluate("() => { const real = fetch; window.fetch = () => { window.fetch = real; throw new TypeError(); }; }")
    page.clock.fast_forward(3000)
    expect(page.get_by_text("may be out of date")).to_be_visible()
    worker.answer(job, lambda commit, name: 1.0)
    page.clock.fast_forward(3000)
    expect(page.get_by_role("link", name="Its run")).to_be_visible()
    expect(page.locator("[data-unfinished]")).to_have_count(0)
    page.get_by_role("link", name="Workers", exact=True).click()
    expect(page.get_by_text("Earlier jobs")).to_be_visible()
    assert_usable(page)
