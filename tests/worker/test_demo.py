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
# The slowdowns are made several-fold, so that a busy host cannot hide them. The harmless pull request is left out.
LOUD_DEMO = """
from paceline.cli import main
from paceline_worker.demo import story

def louder(edit):
    new = edit.new.replace('("ation", ', '(*"0123456789" * 6, "ation", ')
    return edit._replace(new=new.replace('"0", text)', '"0", text * 300)[: len(text)]'))

story.TRUNK = tuple(map(louder, story.TRUNK))
story.PULL_REQUESTS = tuple(one._replace(edit=louder(one.edit)) for one in story.PULL_REQUESTS[1:])
main()
"""


@pytest.mark.slow
def test_the_demo_measures_comments_serves_and_cleans_up_whatever_the_users_settings(tmp_path):
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    for folder in (home, scratch):
        folder.mkdir()
    settings = {"PACELINE_DB": f"sqlite:///{home}/own.db", "PACELINE_URL": "unusable", "GIT_DIR": f"{home}/own.git"}
    environment = os.environ | settings | {"HOME": str(home), "TMPDIR": str(scratch)}
    loud_demo = [sys.executable, "-c", LOUD_DEMO, "demo"]
    with subprocess.Popen(loud_demo, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Dashboard: " not in printed and (line := demo.stdout.readline()):
                printed += line
            dashboard = printed.split("Dashboard: ")[1].strip()
            api = dashboard.replace("/p/", "/api/v1/projects/")
            with httpx2.Client(trust_env=False, timeout=60) as http:
                pulls = [http.get(f"{api}/pulls/{number}").json() for number in (2, 3)]
                comments = [http.get(f"{api}/pulls/{number}/comment").text.strip() for number in (2, 3)]
                changes = http.get(f"{api}/changes").json()["items"]
        finally:
            demo.terminate()

    causes = {
        (row["name"].rpartition("::")[2], row["metric"]): (cause["function"], cause["file"], cause["line"])
        for pull in pulls
        for row in pull["rows"]
        for cause in row["causes"][:1]
    }
    assert [pull["status"] for pull in pulls] == ["regression", "regression"]
    assert causes["test_encode", "time"] == ("clean", "tokenizer.py", 13)
    assert causes["classify", "graph_breaks"] == ("classify", "model.py", 13)
    assert all(comment in printed for comment in comments)
    assert "benchmarks/test_tokenizer.py::test_encode" in [change["name"] for change in changes]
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
