"""CI's credentials have their own share of the service, and anonymous readers start no analysis."""

import pytest

from tests.service.bot.conftest import PUBLIC_URL, Bot
from tests.support.forges import operator
from tests.support.forges.github import REPOSITORY_ID, GitHub
from tests.support.runs import pull_run, sha, sizes, steady_trunk
from tests.support.wound import WoundServer


@pytest.fixture
def spent(tmp_path, monkeypatch):
    """A public project, on a service where anonymous callers have used up their rate."""
    for name, value in operator.secrets().items():
        monkeypatch.setenv(name, value)
    url = f"sqlite:///{tmp_path}/paceline.db"
    with GitHub("token") as forge, WoundServer(url, public_url=PUBLIC_URL, max_anonymous_rate=0.001) as server:
        bot = Bot(server, forge)
        bot.connect("--oidc", REPOSITORY_ID)
        bot.configure(public=True)
        assert [server.http.get("/").status_code for _ in range(2)] == [200, 429]
        yield bot


def test_only_a_credential_that_is_verified_gets_cis_share(spent):
    def workflow(**claims):
        return spent.forge.oidc_token(PUBLIC_URL, event_name="pull_request", ref="refs/pull/1/merge", **claims)

    def status(token):
        return spent.request("POST", "/runs", token, json=pull_run(1, 29, sizes(1))).status_code

    of_fork = spent.request("POST", "/pulls/1/token", json={"head": sha("pull 1 push 0")}).json()["secret"]
    assert {status(token) for token in (spent.token, workflow(), of_fork)} <= {200, 201}
    made_up = ["pcl_made-up", "pclp_made-up", "eyJ.made.up", workflow(signer="app"), workflow(repository_id="1")]
    assert {status(token) for token in made_up} == {429}


def test_only_a_webhook_that_is_refused_counts_as_anonymous(spent):
    headers, body = spent.forge.push_event()
    assert [spent.deliver(event) for event in [(headers, body + b" "), (headers, body)]] == [429, 204]


def test_forks_cannot_spend_the_rate_of_the_projects_own_ci(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db", max_request_rate=0.001) as server:
        project = server.project()
        fork = project.holding("read", "upload-pulls")
        assert [each.request("GET", "/runs").status_code for each in (fork, fork, project)] == [200, 429, 200]


def test_an_outsider_reads_a_public_project_and_starts_no_analysis(tmp_path):
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db") as server:
        project = server.project(public=True)
        project.upload(*steady_trunk({"a": 1.0}, 8), *steady_trunk({"a": 2.0}, 8, 8), pull_run(1, 15, {"a": 2.0}))
        anyone = project.holding()
        assert anyone.request("GET", "/backtest").status_code == 401
        assert [anyone.get(path, fresh=True)["items"] for path in ("/changes", "/events")] == [[], []]
        for page in ("/pull/1", f"/compare?base={sha(7)}&head={sha(8)}"):
            assert server.http.get(f"/p/{project.name}{page}").status_code == 200
        assert len(project.get("/backtest", limit=2)["items"]) == 2
        assert len(anyone.get("/changes")["items"]) == 1
