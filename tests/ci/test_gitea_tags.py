"""A release report's names, as a real Gitea resolves them."""

from tests.support.forges import operator
from tests.support.runs import sizes, trunk_run
from tests.support.wound import WoundServer


def test_an_annotated_tag_on_an_unmeasured_commit_is_found(gitea, tmp_path, monkeypatch):
    repository = gitea.repository(tmp_path / "own", private=True)
    commits = [repository.commit(f"Change {number}") for number in range(3)]
    repository.push("main")
    repository.call("POST", "/tags", tag_name="v2.0", target=commits[2], message="Two")
    monkeypatch.setenv("PACELINE_GITEA_TOKEN", gitea.tokens["bot"])
    database = f"sqlite:///{tmp_path}/paceline.db"
    with WoundServer(database, public_url="https://paceline.test") as service:
        project = service.project()
        project.upload(*(trunk_run(n, sizes(100), commit={"sha": commits[n], "parents": commits[:n]}) for n in (0, 1)))
        connected = operator.forge_command(database, "connect", project.name, repository.url, "--kind", "gitea")
        assert connected.exit_code == 0, connected.output
        for name in ("v2.0", "tags/v2.0", commits[2][:8]):
            head = project.get("/report", base=commits[0], head=name)["head"]
            assert (head["commit"], head["measured"]) == (commits[2], commits[1])
        assert project.request("GET", "/report", params={"base": "v9", "head": "main"}).status_code == 404
