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
# Added to the demo's suite. Its statements still run, but on a clock that the three slow edits wind on faster.
WOUND = """
import inspect

NOW, RealTimer = [0.0], Timer

def Timer(statement, globals, label, **labels):
    source = inspect.getsource(getattr(pixels, label))
    cost = 0.005 if any(mark in source for mark in ("median", "isnan", "2.2")) else 0.001
    names = globals | {"NOW": NOW, "cost": cost}
    return RealTimer(f"{statement}; NOW[0] += cost", globals=names, timer=lambda: NOW[0], label=label, **labels)
"""
WOUND_DEMO = f"""
from paceline.cli import main
from paceline_worker.demo import story
story.SUITE += {WOUND!r}
main()
"""


def test_the_demo_measures_comments_serves_and_cleans_up_whatever_the_users_settings(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    for folder in (home, scratch):
        folder.mkdir()
    settings = {"PACELINE_DB": f"sqlite:///{home}/own.db", "PACELINE_URL": "unusable", "GIT_DIR": f"{home}/own.git"}
    environment = os.environ | settings | {"HOME": str(home), "TMPDIR": str(scratch)}
    wound_demo = [sys.executable, "-c", WOUND_DEMO, "demo"]
    with subprocess.Popen(wound_demo, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Dashboard: " not in printed and (line := demo.stdout.readline()):
                printed += line
            dashboard = printed.split("Dashboard: ")[1].strip()
            api = dashboard.replace("/p/", "/api/v1/projects/")
            with httpx2.Client(trust_env=False, timeout=60) as http:
                pulls = [http.get(f"{api}/pulls/{number}").json() for number in (1, 2, 3)]
                comments = [http.get(f"{api}/pulls/{number}/comment").text.strip() for number in (1, 2, 3)]
                changes = http.get(f"{api}/changes").json()["items"]
        finally:
            demo.terminate()

    slower = [{(row["name"], row["paired"]) for row in one["rows"] if row["verdict"] == "regression"} for one in pulls]
    assert [pull["status"] for pull in pulls] == ["clean", "regression", "regression"]
    assert slower == [set(), {("blend", False)}, {("brighten", True)}]
    assert "While it measures: ⏳" in printed
    assert all(comment in printed for comment in comments)
    assert [(change["name"], change["change"]) for change in changes] == [("centre", pytest.approx(4))] * 2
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
