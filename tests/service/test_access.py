import dataclasses
import re

import pytest
from sqlalchemy import select

from paceline_app.store.schema import tokens
from tests.support.runs import pull_run, trunk_run


def project_routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    prefix = "/api/v1/projects/{project}"
    routes = [
        (method.upper(), re.sub(r"\{\w+\}", "1", path.removeprefix(prefix)))
        for path, methods in paths.items()
        if path.startswith(prefix)
        for method in methods
    ]
    assert ("POST", "/runs") in routes
    return routes


@pytest.mark.parametrize("credentials", ["none", "made up", "of another project"])
def test_on_every_route_a_private_project_looks_to_outsiders_like_none(sqlite_server, credentials):
    private = sqlite_server.project()
    private.upload(pull_run(1, 0, {"add": 1.0}))
    token = {"none": "", "made up": "pcl_0", "of another project": sqlite_server.project().holding("admin").token}
    outsider = dataclasses.replace(private, token=token[credentials])
    absent = dataclasses.replace(outsider, name="absent")
    for route in project_routes(sqlite_server):
        response = outsider.request(*route)
        assert response.status_code in (401, 404), route
        assert response.json() == absent.request(*route).json(), route


def test_a_public_project_can_be_read_by_anyone_and_changed_by_no_outsider(sqlite_server):
    public = sqlite_server.project(public=True)
    anyone = public.holding()
    assert anyone.get("/runs")["items"] == []
    assert anyone.request("GET", "/tokens").status_code == 401
    for method, path in project_routes(sqlite_server):
        if method != "GET":
            assert anyone.request(method, path).status_code == 401, path
            assert public.holding("read").request(method, path).status_code == 403, path


@pytest.mark.parametrize(
    ("scope", "statuses"),
    [
        ("read", [200, 403, 403, 403]),
        ("upload", [403, 201, 201, 403]),
        ("upload-pulls", [403, 403, 201, 403]),
        ("worker", [403, 403, 403, 403]),
        ("admin", [200, 201, 201, 200]),
    ],
)
def test_a_scope_allows_what_it_names_and_no_more(project, scope, statuses):
    holder = project.holding(scope)
    responses = [
        holder.request("GET", "/runs"),
        holder.request("POST", "/runs", json=trunk_run(0, {"add": 1.0})),
        holder.request("POST", "/runs", json=pull_run(1, 0, {"add": 1.0})),
        holder.request("GET", "/tokens"),
    ]
    assert [response.status_code for response in responses] == statuses


def test_one_projects_ids_lead_nowhere_in_another(server):
    mine, theirs = server.project().holding("admin"), server.project().holding("admin")
    [run_id] = theirs.upload(trunk_run(0, {"add": 1.0}))
    token_id = theirs.get("/tokens")["items"][0]["id"]
    assert mine.request("GET", f"/runs/{run_id}").status_code == 404
    assert mine.request("PATCH", f"/runs/{run_id}", json={"excluded": True}).status_code == 404
    assert mine.request("DELETE", f"/tokens/{token_id}").status_code == 404


def test_a_token_is_stored_hashed_and_stops_working_when_revoked(project):
    admin = project.holding("admin")
    created = admin.call("POST", "/tokens", json={"scopes": ["read"], "name": "wall display"})
    reader = dataclasses.replace(project, token=created["secret"])
    assert reader.request("GET", "/runs").status_code == 200
    with project.server.database.read() as connection:
        assert created["secret"] not in str(connection.execute(select(tokens)).all())

    admin.call("DELETE", f"/tokens/{created['id']}")
    assert reader.request("GET", "/runs").status_code == 401
    assert admin.get("/tokens")["items"][-1]["revoked"]


@pytest.mark.parametrize(
    ("path", "status", "fields"),
    [
        ("/nowhere", 404, []),
        ("/runs?limit=0", 422, ["limit"]),
        ("/runs?cursor=x", 422, ["cursor"]),
        ("/runs/99999999999999999999", 422, ["id"]),
        ("/history", 422, ["name"]),
        ("/history?name=%00", 422, ["name"]),
    ],
)
def test_every_error_has_one_shape(project, path, status, fields):
    problem = project.request("GET", path).json()
    assert set(problem) == {"type", "title", "status", "detail", "errors"}
    assert (problem["status"], [error["field"] for error in problem["errors"]]) == (status, fields)


def test_the_api_description_is_complete_and_its_page_needs_no_other_host(sqlite_server):
    description = sqlite_server.http.get("/openapi.json")
    referenced = set(re.findall(r'"#/components/schemas/([^"]+)"', description.text))
    assert {"Run", "Problem"} <= referenced <= set(description.json()["components"]["schemas"])
    assets = re.findall(r'(?:src|href)="([^"]+)"', sqlite_server.http.get("/docs").text)
    assert assets
    assert all(asset.startswith("/") and sqlite_server.http.get(asset).is_success for asset in assets)
