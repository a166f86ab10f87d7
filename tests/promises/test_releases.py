"""Programs written against a release keep working, and what it stored still opens whole."""

import contextlib
import gzip
import json
import sqlite3

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline.wire import Run
from paceline_app.settings import Settings
from paceline_app.store import schema
from paceline_worker.service.spool import Spool
from tests.promises import contract, interfaces
from tests.promises.references import DOCS, api_description, command_reference
from tests.promises.release import (
    DIGESTS,
    PROJECT,
    RELEASES,
    SPOOLED_FOR,
    TOKEN,
    current_contract,
    digests_of,
    record,
)
from tests.promises.sample_project import installed_in, stored_in
from tests.support.service import RemoteProject, Server

each_release = pytest.mark.parametrize("release", sorted(RELEASES.glob("*")), ids=lambda folder: folder.name)


def as_recorded(now, recorded):
    """`now`, less the fields that were added since `recorded`."""
    if isinstance(now, dict) and isinstance(recorded, dict):
        return {key: as_recorded(now[key], recorded[key]) for key in recorded if key in now}
    if isinstance(now, list) and isinstance(recorded, list) and len(now) == len(recorded):
        return list(map(as_recorded, now, recorded))
    return now


def assert_holds(now, path):
    recorded = json.loads(path.read_text())
    assert as_recorded(now, recorded) == recorded


@each_release
def test_no_route_field_command_flag_or_call_was_removed_or_changed(release):
    assert list(contract.breaks(json.loads((release / "contract.json").read_text()), current_contract())) == []


@each_release
def test_no_variable_setting_page_input_marker_or_metric_was_removed_or_changed(release, sqlite_server):
    released = json.loads((release / "interfaces.json").read_text())
    metrics = interfaces.of_metrics(sqlite_server)
    for name, term in metrics.items():
        term.setdefault("values", released.get(name, {}).get("values", []))  # Without a sample it shows no labels.
    assert list(contract.breaks(released, interfaces.current() | metrics)) == []


def test_a_changed_marker_or_default_is_a_break(monkeypatch):
    before = interfaces.current()
    monkeypatch.setattr(interfaces, "comment_marker", lambda project: f"<!-- {project} -->")
    monkeypatch.setattr(Settings.model_fields["session_days"], "default", 1)
    assert list(contract.breaks(before, interfaces.current())) == [
        "the service takes PACELINE_SESSION_DAYS: another default",
        "comment starts with <!-- paceline: PROJECT -->: removed",
    ]


def test_no_release_was_recorded_again():
    """Recording a release anew would silence any break. Mend the code instead."""
    assert sorted(digests_of(RELEASES)) == sorted(DIGESTS.read_text().splitlines())


@each_release
def test_its_database_opens_whole_and_knows_its_runs_again(release, tmp_path):
    (tmp_path / "paceline.db").write_bytes(gzip.decompress((release / "database.sqlite.gz").read_bytes()))
    with Server(f"sqlite:///{tmp_path}/paceline.db") as server:
        project = RemoteProject(server, 1, PROJECT, TOKEN)
        assert_holds(stored_in(project), release / "stored.json")
        if release.name != "0.1.0":  # Its record has no such file.
            assert_holds(installed_in(project), release / "installed.json")
        assert project.request("POST", "/runs", content=(release / "results.json").read_bytes()).status_code == 200


@each_release
def test_its_export_restores_whole(release, project):
    admin = project.holding("admin")
    done = CliRunner().invoke(cli, ["import", str(release / "export.paceline.gz")], env=admin.env)
    assert done.exit_code == 0, done.output
    assert_holds(stored_in(admin), release / "stored.json")


@each_release
def test_its_result_file_and_its_spool_are_read_whole(release, monkeypatch):
    converted = CliRunner().invoke(cli, ["convert", str(release / "results.json")])
    assert_holds(json.loads(converted.stdout), release / "results.json")
    monkeypatch.setenv("PACELINE_SPOOL", str(release / "spool"))
    [waiting] = Spool(SPOOLED_FOR).waiting()
    assert_holds(json.loads(Run.model_validate_json(waiting.read_bytes()).to_json()), release / "results.json")


NEED_A_FORGE = {"forges", "checks", "comment_commands", "notifiers", "announcements", "approvals", "pull_tokens"}
SHORT_LIVED = {"sessions", "session_tokens", "jobs"}


@pytest.mark.slow
def test_a_record_made_today_has_some_of_everything_and_opens_whole(tmp_path, sqlite_server):
    """After adding a table, give it a row in sample_project.py, and read that back there."""
    for name in ("today", "scratch", "opened"):
        (tmp_path / name).mkdir()
    record(today := tmp_path / "today", tmp_path / "scratch")
    test_its_database_opens_whole_and_knows_its_runs_again(today, tmp_path / "opened")
    test_its_export_restores_whole(today, sqlite_server.project())

    for name in ("stored.json", "installed.json"):
        assert [part for part, held in json.loads((today / name).read_text()).items() if not held] == []
    with contextlib.closing(sqlite3.connect(tmp_path / "scratch" / "copy.db")) as connection:
        empty = {name for name in schema.metadata.tables if not connection.execute(f"SELECT 1 FROM {name}").fetchone()}
    assert empty - NEED_A_FORGE - SHORT_LIVED == set()


def test_the_references_are_up_to_date():
    """If not, run `make reference`."""
    assert (DOCS / "commands.md").read_text() == command_reference()
    assert contract.of_api(json.loads((DOCS / "openapi.json").read_text())) == contract.of_api(api_description())


RUN = "POST /api/v1/projects/{project}/runs takes application/json"
ROW = "GET /api/v1/projects/{project}/compare answers 200 application/json.rows[]"


@pytest.fixture(scope="module")
def terms():
    return current_contract()


@pytest.mark.parametrize(
    ("place", "change", "complaint"),
    [
        (f"{ROW}.change", None, "removed"),
        ("paceline gate takes --strict", None, "removed"),
        (f"{ROW}.name", {"types": ["null", "string"]}, "may be of another type"),
        (f"{ROW}.verdict", {"values": ["regression"]}, "lost a value"),
        (f"{RUN}.results[].unit", {"default": "ms"}, "another default"),
        (f"{RUN}.results[].name", {"maxLength": 10}, "a lower maxLength"),
        (f"{RUN}.suite", {"required": True}, "newly required"),
        (f"{RUN}.results[].owner", {"required": True}, "newly required"),
        ("paceline token create takes --scope", {"values": ["read"]}, "takes fewer values"),
        ("paceline serve takes --port", {"default": 80}, "another default"),
        (f"{RUN}.results[].owner", {"required": False}, None),
        (f"{RUN}.results[].name", {"maxLength": 10**6}, None),
    ],
)
def test_the_check_tells_a_break_from_an_addition(terms, place, change, complaint):
    changed = {key: term for key, term in terms.items() if key != place}
    changed |= {place: terms.get(place, {}) | change} if change else {}
    assert list(contract.breaks(terms, changed)) == ([f"{place}: {complaint}"] if complaint else [])
