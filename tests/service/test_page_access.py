"""Holds every page to the same rules. The routes come from the application, so a new page is checked unasked."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from paceline_app.server.application import create_app
from paceline_app.service import Service
from paceline_app.settings import Settings
from tests.support.runs import pull_run, trunk_run
from tests.support.visitors import member, visitor

SESSION_FORMS = {("POST", "/signin"), ("POST", "/signout")}  # The only changes that need no role.
BENCHMARK = "unannounced_kernel"


@pytest.fixture(scope="module")
def routes(sqlite_server):
    app = create_app(Service(Settings(), sqlite_server.database))
    found = {
        (method, route.path)
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
        if not route.path.startswith("/api/")
    }
    assert {("GET", "/"), ("GET", "/p/{project}"), ("POST", "/p/{project}/members"), *SESSION_FORMS} <= found
    return sorted(found)


@pytest.fixture(scope="module")
def changes(routes):
    return [route for route in routes if route[0] not in ("GET", "HEAD") and route not in SESSION_FORMS]


def address(path, project_name):
    return re.sub(r"\{[^}]+\}", "1", path.replace("{project}", project_name))


def seen(response, project_name):
    """All that a response tells, less the name that the request itself gave."""
    headers = sorted(
        item for item in response.headers.items() if item[0] not in ("date", "content-length", "x-request-id")
    )
    return response.status_code, str(headers).replace(project_name, "NAME"), response.text.replace(project_name, "NAME")


@pytest.mark.parametrize("who", ["anonymous", "a token of another project", "a member of another project"])
def test_on_every_page_a_private_project_looks_to_outsiders_like_none(sqlite_server, routes, who):
    private, elsewhere = sqlite_server.project(), sqlite_server.project().holding("admin")
    private.upload(trunk_run(0, {BENCHMARK: 1.0}), pull_run(1, 0, {BENCHMARK: 1.0}))
    outsider = {
        "anonymous": visitor(sqlite_server),
        "a token of another project": visitor(sqlite_server, elsewhere.token),
        "a member of another project": member(elsewhere, "admin"),
    }[who]
    absent = "q" + private.name[1:]
    for method, path in routes:
        if (method, path) in SESSION_FORMS:
            continue
        response = outsider.request(method, address(path, private.name))
        assert BENCHMARK not in response.text, path
        if "{project}" in path:
            assert seen(response, private.name) == seen(outsider.request(method, address(path, absent)), absent), path
        else:
            assert private.name not in response.text, path
    assert (elsewhere.name in outsider.get("/").text) == (who != "anonymous")


def test_every_change_on_a_page_needs_a_role(sqlite_server, changes):
    public = sqlite_server.project(public=True)
    anyone, viewer = visitor(sqlite_server), member(public, "viewer")
    for method, path in changes:
        assert anyone.request(method, address(path, public.name)).headers["location"].startswith("/signin?"), path
        assert viewer.request(method, address(path, public.name)).status_code == 403, path


@pytest.mark.parametrize("headers", [{"Sec-Fetch-Site": "cross-site"}, {"Origin": "https://other.example"}])
def test_every_change_on_a_page_refuses_a_request_from_another_site(sqlite_server, changes, headers):
    project = sqlite_server.project()
    admin = member(project, "admin")
    for method, path in [*changes, *SESSION_FORMS]:
        response = admin.request(method, address(path, project.name), headers=headers)
        assert (response.status_code, "another site" in response.text) == (403, True), path
