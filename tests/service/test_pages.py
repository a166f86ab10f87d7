import csv
import dataclasses
import html
import io
import re

import pytest
from starlette.testclient import TestClient

from paceline_app.server.application import create_app
from paceline_app.service import Service
from paceline_app.settings import Settings
from paceline_app.store import projects
from paceline_app.web.routes import PROJECT_ROUTERS
from paceline_app.web.views.comparison import of_revisions
from tests.support.runs import pull_run, sha, trunk_run
from tests.support.showcase import AWKWARD, every_page, showcase, visit


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shown(request):
    return showcase(request.getfixturevalue(f"{request.param}_server")).holding("admin")


def page_routes():
    found = [
        (method, re.sub(r"\{\w+\}", "1", route.path))
        for router in PROJECT_ROUTERS
        for route in router.routes
        for method in route.methods
    ]
    assert ("POST", "/settings/tokens") in found
    return found


def links_of(response):
    return {html.unescape(link) for link in re.findall(r'(?:href|src|action)="([^"]*)"', response.text)}


def test_every_page_keeps_names_as_text_under_a_strict_policy(shown):
    for name, path in every_page(shown).items():
        response = visit(shown, path)
        assert response.status_code == 200, (name, shown.server.log[-3000:])
        assert "<img src=x" not in response.text, name
        assert "<b>" not in response.text, name
        policy = response.headers["content-security-policy"]
        draws = name in ("trend", "overlay", "scaling")
        assert policy.startswith("default-src 'self';")
        assert ("unsafe" in policy) == draws == ("plotly" in response.text), name


def test_every_table_has_the_same_rows_as_csv_and_as_json(shown):
    exports = {link for path in every_page(shown).values() for link in links_of(visit(shown, path))}
    exports = {link.removeprefix(f"/p/{shown.name}") for link in exports if "format=csv" in link}
    assert len(exports) > 20
    for path in exports:
        rows = list(csv.DictReader(io.StringIO(visit(shown, path).content.decode("utf-8-sig"))))
        items = visit(shown, path.replace("format=csv", "format=json")).json()["items"]
        assert len(rows) == len(items) > 0, path
        assert list(rows[0]) == list(items[0]), path


def test_a_spreadsheet_gets_a_formula_as_text_and_a_negative_change_as_a_number(shown):
    rows = list(csv.DictReader(io.StringIO(visit(shown, "/pull/7?format=csv").content.decode("utf-8-sig"))))
    assert f"'{AWKWARD}" in {row["name"] for row in rows}
    assert min(float(row["change"]) for row in rows if row["change"]) < 0


def test_under_a_path_prefix_every_link_stays_under_it(shown):
    app = create_app(Service(Settings(), shown.server.database))
    client = TestClient(app, root_path="/perf", headers={"Authorization": f"Bearer {shown.token}"})
    for name, path in every_page(shown).items():
        response = client.get(f"/perf/p/{shown.name}{path}")
        assert response.status_code == 200, name
        own = [link for link in links_of(response) if not link.startswith(("#", "https://"))]
        assert [link for link in own if not link.startswith("/perf/") or "/perf/perf" in link] == [], name


def test_rows_can_be_searched_filtered_and_sorted(shown):
    def rows(query):
        return visit(shown, f"/pull/7?format=json&{query}").json()["items"]

    assert [row["verdict"] for row in rows("testbed=cpu&q=")][:3] == ["failure", "regression", "regression"]
    assert {row["params"]["size"] for row in rows("verdict=regression")} == {"1024"}
    assert [row["params"]["size"] for row in rows("q=GPU+threads%3D4&sort=name")] == ["16", "128", "1024"]
    changes = [row["change"] for row in rows("sort=-change")]
    assert changes == [*sorted(changes[:-2], reverse=True), None, None]
    assert {row["verdict"] for row in rows(f"head={sha('pull 7 push 0')}")} <= {"unchanged", "flaky"}


def test_a_row_shows_which_function_grew(shown):
    path = every_page(shown)["row"]
    assert "p50 ≤ 4.00 µs" in visit(shown, path).text
    top = visit(shown, f"{path}&table=functions&format=json").json()["items"][0]
    assert (top["name"], top["difference"]) == ("at::add", 300)


def test_testbeds_side_by_side_give_the_ratio_of_their_heads(shown):
    pairs = visit(shown, "/pull/7?view=testbeds&q=matmul&format=json").json()["items"]
    assert [pair["advantage"] for pair in pairs] == [pytest.approx(4, rel=0.05)]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/nowhere", 404),
        ("/pull/8", 404),
        ("/pull/7?sort=size", 422),
        ("/pull/7?row=1-99999", 404),
        ("/compare?base=nothing&head=main", 404),
        ("/trend", 404),
        ("/trend?series=9999999999-0", 404),
        ("/trend?name=add&relative=zzz", 422),
        ("/benchmarks?q=%00", 422),
        ("/testbed?name=tpu", 404),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(shown, path, status):
    response = visit(shown, path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")


def test_a_series_of_another_project_cannot_be_reached_by_its_key(shown):
    key = shown.get("/benchmarks")["items"][0]["key"]
    other = shown.server.project().holding("admin")
    assert visit(other, f"/trend?series={key}").status_code == 404
    assert visit(other, "/settings/part", "POST", data={"key": key}).status_code == 404


@pytest.mark.parametrize("credentials", ["none", "of another project"])
def test_on_every_page_a_private_project_looks_to_outsiders_like_none(sqlite_server, credentials):
    private = sqlite_server.project()
    private.upload(pull_run(1, 0, {"add": 1.0}))
    token = "" if credentials == "none" else sqlite_server.project().holding("admin").token
    outsider = dataclasses.replace(private, token=token)
    absent = dataclasses.replace(outsider, name="absent")
    for method, path in page_routes():
        seen, expected = visit(outsider, path, method), visit(absent, path, method)
        assert seen.status_code == expected.status_code, path
        assert seen.status_code in (303, 401, 404), path
        assert seen.text.replace(private.name, "absent") == expected.text, path
    assert private.name not in sqlite_server.http.get("/").text


def test_a_reader_can_post_no_form(sqlite_server):
    reader = sqlite_server.project(public=True).holding("read")
    assert {visit(reader, path, method).status_code for method, path in page_routes() if method == "POST"} == {403}


def test_an_empty_project_shows_how_to_send_the_first_run(sqlite_server):
    empty = sqlite_server.project().holding("admin")
    assert f"PACELINE_URL={sqlite_server.url} PACELINE_PROJECT={empty.name}" in visit(empty).text
    assert "no runs" in visit(empty, "/badge.svg").text
    for path in ("/pulls", "/events", "/benchmarks?view=heat", "/compare", "/runs", "/testbeds", "/settings"):
        assert visit(empty, path).status_code == 200, path


@pytest.mark.parametrize("trunk_runs", [0, 1, 8])
def test_zeros_failures_and_odd_attachments_break_no_page(sqlite_server, trunk_runs):
    project = sqlite_server.project().holding("admin")
    odd = {"functions": [1], "operators": {"a": 1}, "histogram": {"edges": [1], "counts": []}, "timeline": "x", "y": 1}
    results = [
        {"name": "zero", "params": {"n": "0"}, "samples": [0], "attachments": odd},
        {"name": "zero", "params": {"n": "1"}, "samples": [0]},
        {"name": "signed", "unit": "score", "samples": [-1, -2], "attachments": {"functions": {"f": 1}}},
        {"name": "broken", "error": "no"},
    ]
    runs = project.upload(*(trunk_run(number, results) for number in range(trunk_runs)), pull_run(1, 0, results))
    paths = ["", "/pull/1", "/pull/1?view=pivot", "/pull/1?view=testbeds", "/testbed?name=cpu", f"/run/{runs[0]}"]
    paths += ["/benchmarks", "/benchmarks?view=heat", "/benchmarks?view=noisiest", "/scaling?name=zero"]
    for each in project.get("/benchmarks")["items"]:
        relative = f"&relative={sha(0)}" if trunk_runs else ""
        paths += [f"/trend?series={each['key']}&pull=1{relative}", f"/pull/1?row={each['key']}"]
    for path in paths:
        assert visit(project, path).status_code == 200, (path, sqlite_server.log[-3000:])


def test_a_comparison_too_large_to_share_the_cache_is_still_judged_only_once(sqlite_server):
    remote = sqlite_server.project()
    results = [{"name": f"b{n}", "unit": "B", "samples": [n]} for n in range(12_001)]
    remote.upload(trunk_run(0, results), trunk_run(1, results))
    with sqlite_server.database.read() as connection:
        project = projects.get(connection, remote.id)
        first, second = (of_revisions(connection, project, sha(0), sha(1)) for _ in range(2))
    assert len(first.comparison.rows) == 12_001
    assert second.comparison is first.comparison
