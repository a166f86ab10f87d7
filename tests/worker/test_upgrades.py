"""Two interpreters: the packages that they differ in, and the comparison's page."""

import json
import sys
import venv

import pytest

from paceline import upgrades
from paceline.errors import PacelineError
from paceline_worker.host.packages import compare_interpreters
from tests.support.git import ScratchRepository
from tests.support.measuring import CLOCK, paceline, write_files
from tests.support.runs import measured_on_trunk, steady_trunk

SUITE = f"""{CLOCK}
import pytest, engine

@pytest.mark.benchmark(timer=now)
def test_work(benchmark):
    benchmark(spend, engine.COST)
"""


def install(site, name, version, record=""):
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    write_files(site / f"{name}-{version}.dist-info", {"METADATA": metadata, "RECORD": record})


def test_versions_builds_and_absences_are_named_without_paceline_there(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for side, packages in {
        "old": [("Some_Name", "1", ""), ("gone", "1", ""), ("engine", "1", ""), ("built", "1", "b.so,sha256=x,1")],
        "new": [("some.name", "1", ""), ("fresh", "2", ""), ("engine", "2", ""), ("built", "1", "b.so,sha256=y,1")],
    }.items():
        venv.create(tmp_path / side, symlinks=True)
        [site] = (tmp_path / side).glob("lib/*/site-packages")
        for package in packages:
            install(site, *package)
        install(site, "tool", "1", f"tool.py,sha256=x,1\n../../../bin/tool,sha256={side},1")
        (site / "interrupted-1.dist-info").mkdir()
        (site / "noisy.pth").write_text("import sys; sys.stdout.write('Hello')")
    found = compare_interpreters(f"{tmp_path}/old/bin/python", f"{tmp_path}/new/bin/python")
    assert all(version.startswith("1 (build ") for version in found.pop("built"))
    assert upgrades.describe(found) == "The interpreters differ in engine 1 → 2, fresh 2 (added), gone 1 (removed)."


def test_a_program_that_is_no_interpreter_is_refused():
    with pytest.raises(PacelineError, match="cannot list its packages"):
        compare_interpreters(sys.executable, "/bin/false")


def test_the_comparison_gets_a_page_and_enters_no_history(tmp_path, project):
    for version in (1, 2):
        site = tmp_path / f"site{version}"
        install(site, "engine", version)
        (site / "engine.py").write_text(f"COST = {version}")
        (tmp_path / f"python{version}").write_text(f'#!/bin/sh\nPYTHONPATH={site} exec "{sys.executable}" "$@"')
        (tmp_path / f"python{version}").chmod(0o755)
    clone = ScratchRepository.create(tmp_path / "clone")
    clone.commit("Start", {"test_suite.py": SUITE})
    name = "test_suite.py::test_work"
    project.upload(*steady_trunk({name: 1}, 5, suite="test_suite", testbed={"name": "default"}))
    history = measured_on_trunk(project, name)

    command = [
        "ab",
        "--no-explain",
        "../python1",
        "../python2",
        "test_suite.py",
        "--json",
        "--out=../out.json",
        "--pull=3",
    ]
    done = paceline(clone.folder, *command, **project.env)
    assert done.returncode == 1, done.stderr
    local = json.loads(done.stdout)
    assert local["notes"][0] == "The interpreters differ in engine 1 → 2."
    saved = json.loads((tmp_path / "out.json").read_text())
    assert saved["testbed"]["facts"]["upgrade"] == {"engine": ["1", "2"]}

    [address] = [line for line in done.stderr.splitlines() if line.startswith(project.server.url)]
    page = project.server.http.get(address, headers={"Authorization": f"Bearer {project.token}"}).text
    assert all(text in page for text in ("Two interpreters", "engine", "test_work", "+100%"))
    shared = project.get("/compare", base=saved["paired_with"], head=saved["commit"]["sha"])
    assert (shared["status"], shared["notes"]) == ("regression", local["notes"][:1])
    assert [row["change"] for row in shared["rows"]] == [pytest.approx(local["rows"][0]["change"])]
    assert measured_on_trunk(project, name) == history
    assert project.get("/events", fresh=True)["items"] == project.get("/pulls")["items"] == []
