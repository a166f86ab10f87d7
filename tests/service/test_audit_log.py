"""The log has every change, by whichever way it came, for those who may see it."""

import csv
import gzip
import io

import pytest
from click.testing import CliRunner
from sqlalchemy import func, select

from paceline.cli import cli
from paceline_app.store import schema
from tests.support.runs import sha, steady_trunk, trunk_run
from tests.support.service import RemoteProject
from tests.support.visitors import browsing, form_on, visitor


def entries(project, **query):
    fields = ("actor", "kind", "subject", "before", "after")
    return [tuple(entry[name] for name in fields) for entry in reversed(project.get("/log", **query)["items"])]


def operate(project, *arguments):
    done = CliRunner().invoke(cli, [*arguments, "--db", project.server.env["PACELINE_DB"]])
    assert done.exit_code == 0, done.output
    return done.stdout.strip()


def test_each_change_is_logged_once_and_moves_with_the_project(project):
    name, operator = project.name, "command line"
    secret = operate(project, "token", "create", name, "--scope", "admin", "--name", "ada")
    admin = RemoteProject(project.server, project.id, name, secret)
    admin.upload(*steady_trunk({"add": 1.0}, 12), *steady_trunk({"add": 1.5}, 8, start=12))
    admin.upload(trunk_run(20, {"old": 1.0}, suite="io"), trunk_run(21, {"new": 1.0}, suite="io"))
    [event] = admin.get("/events", fresh=True)["items"]
    for _ in range(2):
        admin.call("PATCH", f"/events/{event['id']}", json={"state": "expected", "note": f"See {secret}"})
        form_on(browsing(admin), "/settings", "/settings").send(floor="5")
        admin.call("PATCH", "/settings", json={"policy": {"mute": ["add"]}})
        admin.call("POST", "/joins", json={"old": "old", "new": "new"})
        operate(admin, "member", "add", name, "bo@example.org", "--role", "viewer")
    admin.call("DELETE", "/mutes?pattern=add")
    admin.call("DELETE", f"/joins/{admin.get('/joins')['items'][0]['old']['key']}")
    admin.call("PUT", "/members/bo@example.org", json={"role": "admin"})
    operate(admin, "member", "remove", name, "bo@example.org")
    operate(admin, "project", "set", name, "repository_url=https://bo:hunter2@example.org/a/b")
    operate(admin, "delete", name, "--suite", "io", "--yes")
    first, own = (token["id"] for token in admin.get("/tokens")["items"])
    admin.call("DELETE", f"/tokens/{first}")
    assert admin.request("PATCH", "/settings", json={"public": True, "trunk": ""}).status_code == 422
    logged = [
        (operator, "token-created", f"token {own} (ada)", None, "admin"),
        ("ada", "triaged", f"the event at {sha(12)[:7]}", "new", "expected: See [secret]"),
        ("ada", "setting-changed", "policy.floor", "0.02", "0.05"),
        ("ada", "muted", "add", None, None),
        ("ada", "joined", "1 series", "old", "new"),
        (operator, "member-added", "bo@example.org", None, "viewer"),
        ("ada", "unmuted", "add", None, None),
        ("ada", "parted", "old from new on cpu/io", None, None),
        ("ada", "member-changed", "bo@example.org", "viewer", "admin"),
        (operator, "member-removed", "bo@example.org", "admin", None),
        (operator, "setting-changed", "repository_url", "null", '"https://[secret]@example.org/a/b"'),
        (operator, "deleted", "all 2 series of cpu/io", None, None),
        ("ada", "token-revoked", f"token {first}", "read, upload, worker", None),
    ]
    assert entries(admin) == logged
    assert entries(admin, q="FLOOR 0.05") == entries(admin, kind="setting-changed", q="ada") == [logged[2]]
    assert entries(admin, q="%") == []
    assert entries(admin, limit=2, cursor=admin.get("/log", limit=2)["next"]) == logged[-4:-2]

    copy = admin.restored_copy()
    *moved, restored = entries(copy)
    assert (moved, restored[1:3]) == (logged, ("restored", f"20 runs and the settings of {name}"))
    assert [each.get("/log", kind="triaged")["items"][0]["page"] for each in (admin, copy)] == [
        f"/event/{event['id']}",
        None,
    ]

    operate(admin, "delete", name, "--whole-project", "--yes")
    with project.server.database.read() as connection:
        assert connection.scalar(select(func.count()).where(schema.audit_log.c.project_id == project.id)) == 0


@pytest.fixture
def admin(sqlite_server):
    admin = sqlite_server.project(public=True).holding("admin")
    admin.call("PUT", "/members/bo@example.org", json={"role": "viewer"})
    admin.call("PATCH", "/settings", json={"policy": {"mute": ["=<b>add"]}})
    return admin


def test_reading_the_log_needs_a_role_even_in_a_public_project_and_only_admins_see_members(admin):
    assert [admin.holding(*scopes).request("GET", "/log").status_code for scopes in ([], ["upload-pulls"])] == [
        401,
        403,
    ]
    assert visitor(admin.server).get(f"/p/{admin.name}/log").headers["location"].startswith("/signin")
    assert [entry[1] for entry in entries(admin.holding("read"))] == ["muted"]
    viewer = browsing(admin, "viewer")
    for query in ("", "?kind=member-added", "?format=json", "?q=example"):
        assert "bo@example.org" not in viewer.get(f"/log{query}").text
    assert "bo@example.org" in browsing(admin).get("/log").text


def test_the_page_and_its_csv_keep_text_as_text(admin):
    browser = browsing(admin)
    assert "=&lt;b&gt;add" in browser.get("/log").text
    [row] = csv.DictReader(io.StringIO(browser.get("/log?kind=muted&format=csv").content.decode("utf-8-sig")))
    assert row["subject"] == "'=<b>add"


def test_restoring_a_projects_own_export_repeats_no_entry_and_takes_no_link_to_elsewhere(admin):
    exported, before = admin.request("GET", "/export").content, entries(admin)
    admin.call("POST", "/restore", content=exported)
    assert entries(admin)[:-1] == before
    edited = gzip.decompress(exported).replace(b'"/settings"', b'"https://example.org"')
    assert admin.request("POST", "/restore", content=edited).status_code == 422


def test_a_new_project_names_the_way_to_its_settings_and_logs_its_forge(sqlite_server):
    database = ("--db", sqlite_server.env["PACELINE_DB"])
    created = CliRunner().invoke(cli, ["project", "create", "first-steps", *database])
    assert "`paceline token create first-steps --scope admin`" in created.stderr
    reader = RemoteProject(sqlite_server, 0, "first-steps", created.stdout.strip())
    assert 'href="/p/first-steps/settings"' in browsing(reader).get("/events").text
    for _ in range(2):
        operate(reader, "forge", "connect", reader.name, "https://gitlab.com/acme/web", "--from-ci")
    operate(reader, "forge", "disconnect", reader.name)
    changes = [(subject, bool(before), bool(after)) for _, _, subject, before, after in entries(reader)]
    assert changes == [("forge", False, True), ("repository_url", True, True), ("forge", True, False)]
