"""`paceline demo`. A whole run of it takes over a minute, so there is one."""

import os
import socket
import subprocess
import sys

import httpx2
import pytest
from click.testing import CliRunner

from paceline_worker.commands.demo import command

DEMO = [sys.executable, "-m", "paceline", "demo"]


def test_the_demo_measures_comments_serves_and_cleans_up_whatever_the_users_settings(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    for folder in (home, scratch):
        folder.mkdir()
    settings = {"PACELINE_DB": f"sqlite:///{home}/own.db", "PACELINE_URL": "unusable", "GIT_DIR": f"{home}/own.git"}
    environment = os.environ | settings | {"HOME": str(home), "TMPDIR": str(scratch)}
    with subprocess.Popen(DEMO, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Dashboard: " not in printed and (line := demo.stdout.readline()):
                printed += line
            dashboard = printed.split("Dashboard: ")[1].strip()
            api = dashboard.replace("/p/", "/api/v1/projects/")
            with httpx2.Client(trust_env=False, timeout=60) as http:
                harmless, severe = (http.get(f"{api}/pulls/{number}").json() for number in (1, 3))
                comments = [http.get(f"{api}/pulls/{number}/comment").text.strip() for number in (1, 2, 3)]
                changes = http.get(f"{api}/changes").json()["items"]
        finally:
            demo.terminate()

    assert harmless["status"] in ("clean", "inconclusive")
    assert "brighten" in {row["name"] for row in severe["rows"] if row["verdict"] == "regression" and row["paired"]}
    assert "While it measures: ⏳" in printed
    assert all(comment in printed for comment in comments)
    assert any(change["name"] == "centre" and change["change"] > 0 for change in changes)
    assert demo.returncode == 0
    assert [*scratch.glob("paceline-*"), *home.glob("own.*")] == []
    with pytest.raises(httpx2.ConnectError):
        httpx2.get(dashboard, trust_env=False)


def test_a_port_in_use_is_reported_before_any_measuring():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = subprocess.run([*DEMO, f"--port={taken.getsockname()[1]}"], capture_output=True, text=True)
    assert (done.returncode, "cannot listen" in done.stderr, "Measuring" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(("module", "extra"), [("torch", "torch"), ("fastapi", "server")])
def test_a_missing_extra_is_named(monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)  # Python's own way to mark a module as absent.
    assert f"pip install '.[{extra}]'" in str(CliRunner().invoke(command).exception)
