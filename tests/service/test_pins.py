import pytest
from sqlalchemy import select

from paceline_app.store import schema, versions
from tests.support.runs import trunk_run
from tests.support.showcase import AWKWARD, visit
from tests.support.visitors import form_on, member, notice


def filled(server):
    admin = server.project().holding("admin")
    admin.upload(trunk_run(0, {"old": 1.0, "doomed": 1.0, "kept": 1.0}), trunk_run(1, {"new": 1.0, "kept": 1.0}))
    return admin


def keys(project, *names):
    by_name = {each["name"]: each["key"] for each in project.get("/benchmarks")["items"]}
    return [by_name[name] for name in names]


def logged(project):
    table = schema.audit_log
    with project.server.database.read() as connection:
        return list(connection.scalars(select(table.c.kind).filter_by(project_id=project.id).order_by(table.c.id)))


def test_a_view_follows_a_rename_names_what_was_deleted_and_survives_a_restore(server):
    admin, copy = filled(server), server.project().holding("admin")
    asked = {"title": "Core", "series": keys(admin, "doomed", "old", "kept"), "last": 50, "scale": "log"}
    pinned = admin.call("POST", "/pinned-views", json=asked)
    assert admin.call("POST", "/pinned-views", json=asked) == pinned
    assert visit(admin, "/settings/join", "POST", data={"old": "old", "new": "new"}).status_code == 303
    planned = admin.call("POST", "/deletions", json={"series": "doomed"})
    admin.call("POST", "/deletions", json={"series": "doomed", "confirm": planned["confirm"]})
    copy.call("POST", "/restore", content=admin.request("GET", "/export").content)
    for project in (admin, copy):
        [view] = project.get("/pinned-views")["items"]
        assert [each["key"] for each in view["series"]] == keys(project, "new", "kept")
        assert ([each["name"] for each in view["gone"]], view["last"], view["scale"]) == (["doomed"], 50, "log")
        assert "Deleted since this was pinned" in visit(project).text
    planned = copy.call("POST", "/deletions", json={"testbed": "cpu"})
    copy.call("POST", "/deletions", json={"testbed": "cpu", "confirm": planned["confirm"]})
    assert "Nothing is left to draw" in visit(copy).text


def test_pins_leave_other_settings_and_judgements_alone_and_are_left_alone(sqlite_server):
    admin = filled(sqlite_server)

    def version():
        with sqlite_server.database.read() as connection:
            return versions.of_project(connection, admin.id)

    admin.get("/changes", fresh=True)
    before, settings = version(), admin.get("/settings")
    view = admin.call("POST", "/pinned-views", json={"title": "Core", "series": keys(admin, "kept")})
    assert version() == before
    assert admin.get("/settings") | {"pinned_views": []} == settings
    admin.call("PATCH", "/settings", json=admin.get("/settings") | {"public": True})
    admin.call("PATCH", "/settings", json={"policy": {"floor": 0.1}})
    assert admin.get("/pinned-views")["items"] == [view]
    assert admin.request("DELETE", f"/pinned-views/{view['id']}", params={"seen": "Other"}).status_code == 409
    assert admin.call("PATCH", f"/pinned-views/{view['id']}", json={"title": " Main "})["title"] == "Main"
    admin.call("DELETE", f"/pinned-views/{view['id']}")
    assert admin.request("DELETE", f"/pinned-views/{view['id']}").status_code == 404


@pytest.mark.parametrize(
    ("change", "status"),
    [({"title": "  "}, 422), ({"series": []}, 422), ({"series": ["999999-0"]}, 404), ({"colour": "red"}, 422)],
)
def test_a_bad_view_is_refused(sqlite_server, change, status):
    admin = filled(sqlite_server)
    asked = {"title": "Core", "series": keys(admin, "kept")} | change
    assert admin.request("POST", "/pinned-views", json=asked).status_code == status
    assert admin.get("/pinned-views")["items"] == []


def test_there_is_a_limit_to_the_views(sqlite_server):
    admin = filled(sqlite_server)
    asked = ({"title": str(number), "series": keys(admin, "kept")} for number in range(13))
    assert [admin.request("POST", "/pinned-views", json=each).status_code for each in asked] == [201] * 12 + [409]


def test_two_maintainers_pin_rename_and_unpin_and_a_viewer_only_looks(sqlite_server):
    project = filled(sqlite_server)
    ann, bob, viewer = (member(project, role) for role in ("maintainer", "maintainer", "viewer"))
    overview = f"/p/{project.name}"
    pin = form_on(ann, f"{overview}/trend?name=kept&axis=date", "/pins")
    assert "Pinned" in notice(pin.send(title=AWKWARD))
    assert "pinned already" in notice(pin.send(title=AWKWARD))
    refused = form_on(bob, f"{overview}/trend?name=new", "/pins").send(title=AWKWARD)
    assert "Another pinned view has this title" in refused.text
    assert form_on(bob, refused, "/pins").fields["title"] == [AWKWARD]

    [view] = project.get("/pinned-views")["items"]
    page = viewer.get(overview).text
    assert f"series={view['series'][0]['key']}&amp;axis=date" in page
    assert ("<img src=x" in page, "/pins" in page.replace("/pins.js", "")) == (False, False)

    unpin = form_on(bob, overview, "/pins/remove", view["id"])
    assert "Renamed" in notice(form_on(ann, overview, "/pins/rename", view["id"]).send(title="Core"))
    stale = unpin.send()
    assert (stale.status_code, "Core" in notice(stale)) == (409, True)
    assert "Unpinned “Core”" in notice(form_on(bob, stale, "/pins/remove", view["id"]).send())
    assert "No such view" in notice(unpin.send())
    assert logged(project) == ["pinned", "renamed", "unpinned"]
