"""Tags and branches by their own names: through a clone, through what uploads told, and through the forge."""

import json

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline.errors import PacelineError
from tests.support.forges import operator
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.standin import Fault
from tests.support.git import ScratchRepository
from tests.support.runs import pull_run, sha, sizes, trunk_run
from tests.support.visitors import notice
from tests.support.wound import WoundServer


def ends(report):
    return [(report[side]["commit"], report[side]["measured"]) for side in ("base", "head")]


def tell(project, **lineages):
    tags = [{"name": name, "lineage": lineage} for name, lineage in lineages.items()]
    return project.request("POST", "/tags", json={"tags": tags})


def run_of(commits, number):
    commit = {"sha": commits[number], "parents": commits[:number][-1:]}
    return trunk_run(number, sizes(100 if number < 3 else 150), commit=commit)


@pytest.fixture
def clone(tmp_path):
    """Six commits on trunk. v1 is annotated, and v2 is on a branch that left the fifth."""
    clone = ScratchRepository.create(tmp_path / "clone")
    clone.commits = [clone.commit(f"Change {number}") for number in range(6)]
    clone.git("tag", "--annotate", "--message", "One", "v1", clone.commits[1])
    clone.git("checkout", "-b", "stable", clone.commits[4])
    clone.released = clone.commit("Release")
    clone.git("tag", "v2")
    clone.git("checkout", "main")
    return clone


def test_the_command_resolves_through_the_clone_and_an_upload_tells_the_service(sqlite_server, clone, monkeypatch):
    project, commits = sqlite_server.project(), clone.commits
    project.upload(*(run_of(commits, number) for number in range(5)))
    monkeypatch.chdir(clone.folder)

    def paceline(*arguments):
        return CliRunner().invoke(cli, arguments, env=project.env, catch_exceptions=False).stdout

    expected = [(commits[1], commits[1]), (clone.released, commits[4])]
    assert ends(json.loads(paceline("report", "v1", "v2", "--json"))) == expected
    assert ends(json.loads(paceline("report", "HEAD~4", "stable", "--json"))) == expected
    text = paceline("report", "v1", "v2")
    assert f"nearest measured ancestor, {commits[4][:7]}" in text
    assert f"1 series worse at {commits[3][:7]}" in text
    assert text.endswith(f"/compare?base={commits[1]}&head={commits[4]}\n")
    assert "| 50% higher, which is worse | 1 |" in paceline("report", "v1", "v2", "--markdown")
    with monkeypatch.context() as patched:
        patched.setattr("paceline_worker.commands.report.LINEAGE_COMMITS", 2)
        clone.git("branch", "far", clone.git("commit-tree", "-p", "v2", "-m", "Far", "v2^{tree}"))
        assert json.loads(paceline("report", "v1", "far", "--json"))["head"]["measured"] == commits[4]
    with pytest.raises(PacelineError, match="head: no run or upload names a commit, branch or tag v3"):
        paceline("report", "v1", "v3")

    assert project.request("GET", "/report", params={"base": "v1", "head": "v2"}).status_code == 404
    (clone.folder / "run.json").write_text(json.dumps({"results": sizes(150)}))
    paceline("upload", "run.json", "--testbed", "cpu")
    assert ends(project.get("/report", base="v1", head="refs/tags/v2")) == expected
    clone.git("tag", "--force", "v1", commits[2])
    paceline("upload", "run.json", "--testbed", "cpu")
    assert project.get("/compare", base="v1", head="main")["base"] == commits[2]
    assert len(project.get("/runs")["items"]) == 6


def test_tags_come_from_trusted_uploaders_and_survive_an_export(project):
    project.upload(*(trunk_run(number, sizes(100)) for number in range(3)))
    assert tell(project.holding("upload-pulls"), v1=[sha(0)]).status_code == 403
    for number in (0, 1):
        tell(project, v1=[sha("release"), sha(number)]).raise_for_status()
    restored = project.restored_copy()
    assert ends(restored.get("/report", base="v1", head="main"))[0] == (sha("release"), sha(1))


def test_names_that_could_mean_several_things(sqlite_server):
    project = sqlite_server.project()
    project.upload(*(trunk_run(number, sizes(100)) for number in range(4)), trunk_run(1, sizes(100), branch="tags/v0"))
    project.upload(trunk_run(2, sizes(100), branch="v1"), pull_run(1, 3, sizes(100), branch="v2"))
    project.upload(*(trunk_run(4 + n, sizes(100), commit={"sha": f"abcdef{n}" * 5}) for n in (0, 1)))
    tell(project, v1=[sha(1)], v2=[sha(3)], ancient=[sha("before")])

    def base(name):
        return project.request("GET", "/report", params={"base": name, "head": sha(3)})

    found = {name: base(name).json()["base"]["commit"] for name in ("v0", "v1", "tags/v1", "heads/v1", "v2")}
    assert found == {"v0": sha(1), "v1": sha(2), "tags/v1": sha(1), "heads/v1": sha(2), "v2": sha(3)}
    assert "v1 is taken as the branch" in base("v1").json()["notes"][0]
    assert "give more of it" in base("abcdef").json()["detail"]
    assert "name a later revision" in base("ancient").json()["detail"]


def test_a_clone_finds_commits_that_were_uploaded_abbreviated(sqlite_server):
    project = sqlite_server.project()
    project.upload(*(run_of([sha(n)[:7] for n in range(6)], number) for number in range(6)))
    found = project.get("/report", base="v1", head="v2", base_lineage=sha(1), head_lineage=f"{sha('release')}-{sha(4)}")
    assert [measured for _, measured in ends(found)] == [sha(1)[:7], sha(4)[:7]]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('names')}/paceline.db"
    with WoundServer(url, public_url="https://paceline.test") as server:
        yield server


@pytest.mark.parametrize("open_forge", [lambda: GitHub("token"), GitLab], ids=["github", "gitlab"])
def test_the_forge_is_asked_for_a_name_that_nothing_else_knows(service, open_forge, monkeypatch):
    for name, value in operator.secrets().items():
        monkeypatch.setenv(name, value)
    project = service.project(public=True)
    project.upload(*(trunk_run(number, sizes(100)) for number in range(20, 26)))

    def page(head):
        return service.http.get(f"/p/{project.name}/compare", params={"base": sha(21), "head": head})

    with open_forge() as forge:
        operator.connect(service.service.settings.db, project.name, forge)
        forge.add_commit(sha("release"), [sha(23)])
        forge.tags |= {"v2.0": sha("release"), "v3.0": sha(25)}
        assert ends(project.get("/report", base=sha(21), head="v2.0"))[1] == (sha("release"), sha(23))
        project.upload(*(pull_run(n, 25, sizes(100), branch=name) for n, name in ((1, "v2.0"), (2, "topic"))))
        found = [project.get("/revision", name=name)["commit"] for name in ("v2.0", "topic")]
        assert found == [sha("release"), sha("pull 2 push 0")]
        asked = len(forge.calls)
        assert f"nearest measured ancestor, {sha(23)[:7]}" in page("v2.0").text
        assert (page("main").status_code, page("a..b").status_code, len(forge.calls)) == (200, 404, asked)
        mistyped = page("v9")
        assert "Neither a run nor the forge knows" in mistyped.text
        assert notice(mistyped) == "Not everything that you asked for can be shown. See the marked field."
        with monkeypatch.context() as patched:
            patched.setattr("paceline_app.bot.naming._OUTSIDERS_COMMITS", 0)
            asked = len(forge.calls)
            for stranger in (project.holding(), project.holding("upload-pulls")):
                assert "sign in" in stranger.request("GET", "/revision", params={"name": "v3.0"}).json()["detail"]
            assert len(forge.calls) == asked
        monkeypatch.setitem(vars(service.service.settings), "forge_timeout_seconds", 0.2)
        for fault in (Fault("commits", 502), Fault("commits", 200, hangs=True)):
            forge.faults[:] = [fault]
            refused = page("v3.0")
            assert refused.status_code == 424
            assert "the forge could not be asked" in refused.text
            assert 'value="v3.0"' in refused.text
