import dataclasses
import json
import os
import subprocess
import sys

from click.testing import CliRunner

from paceline.cli import cli
from tests.support.service import RemoteProject


def paceline(server, *arguments):
    command = [sys.executable, "-m", "paceline", *arguments]
    return subprocess.run(command, env=os.environ | server.env, capture_output=True, text=True, check=False)


def test_an_operator_creates_a_project_configures_it_and_manages_its_tokens(sqlite_server):
    project = RemoteProject(sqlite_server, 0, "cli", paceline(sqlite_server, "project", "create", "cli").stdout.strip())
    assert project.get("/runs")["items"] == []
    assert project.request("GET", "/tokens").status_code == 403

    changed = paceline(sqlite_server, "project", "set", "cli", "trunk=master", "policy.floor=0.05")
    assert json.loads(changed.stdout) == project.get("/settings")
    assert (project.get("/settings")["trunk"], project.get("/settings")["policy"]["floor"]) == ("master", 0.05)

    secret = paceline(sqlite_server, "token", "create", "cli", "--scope", "read", "upload-pulls").stdout.strip()
    listed = paceline(sqlite_server, "token", "list", "cli").stdout.splitlines()[-1].split("\t")
    assert listed[1:3] == [secret[:8] + "…", "read,upload-pulls"]
    assert paceline(sqlite_server, "token", "revoke", "cli", listed[0]).returncode == 0
    assert dataclasses.replace(project, token=secret).request("GET", "/runs").status_code == 401


def test_only_creating_a_project_makes_a_database(tmp_path):
    def invoke(*arguments):
        return CliRunner().invoke(cli, [*arguments, f"--db=sqlite:///{tmp_path}/new.db"])

    for command in (
        ["prune", "--keep-samples-days=1"],
        ["project", "list"],
        ["token", "create", "web", "--scope=read"],
    ):
        assert "there is no database" in str(invoke(*command).exception)
    assert not list(tmp_path.iterdir())
    assert "pcl_" in invoke("project", "create", "web").output


def test_mistakes_exit_with_2_and_name_the_cause(sqlite_server):
    name = sqlite_server.project().name
    for arguments, cause in [
        (["project", "create", name], "exists already"),
        (["project", "set", name, "policy.flor=1"], "policy.flor"),
        (["serve", "--port", str(sqlite_server.port)], "cannot listen"),
    ]:
        ended = paceline(sqlite_server, *arguments)
        assert (ended.returncode, ended.stdout) == (2, "")
        assert cause in ended.stderr


def test_an_operator_adds_lists_and_removes_members(sqlite_server):
    name = sqlite_server.project().name
    paceline(sqlite_server, "member", "add", name, "github:Login", "--role", "maintainer")
    assert paceline(sqlite_server, "member", "list", name).stdout == "github:login\tmaintainer\t-\n"
    assert [paceline(sqlite_server, "member", "remove", name, "github:login").returncode for _ in range(2)] == [0, 2]
