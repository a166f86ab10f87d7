"""Against a real Gitea: the bot's whole round, and what its API does otherwise than GitHub's."""

import pytest

from paceline.forges.forge import OpenJob, first_parents
from paceline.forges.gitea import Gitea as GiteaClient
from paceline.forges.posting import put_comment
from tests.support.ci import QUICK_PROJECT, costs, invoke
from tests.support.forges import operator
from tests.support.forges.standin import WEBHOOK_SECRET
from tests.support.forked import ForkedServer
from tests.support.git import ScratchRepository
from tests.support.waiting import eventually


@pytest.fixture
def repository(gitea, tmp_path):
    repository = gitea.repository(tmp_path / "own", private=True)
    repository.commit("Begin", QUICK_PROJECT)
    repository.push("main")
    return repository


def run_job(repository, folder, number=None, *flags, **variables):
    """In a clone of one commit that has kept no credentials."""
    folder.mkdir()
    job = repository.job(folder, number)
    clone = ScratchRepository.create(folder / "clone")
    clone.git("remote", "add", "origin", repository.url)
    token = f"http.extraheader=Authorization: token {job['GITHUB_TOKEN']}"
    clone.git("-c", token, "fetch", "--depth=1", "origin", job["GITHUB_SHA"], no_proxy="127.0.0.1")
    clone.git("checkout", "--detach", "FETCH_HEAD")
    return invoke(clone.folder, "ci", *flags, **job, **variables, no_proxy="127.0.0.1")


def test_a_slow_pull_request_is_commented_on_accepted_merged_and_found_on_trunk(gitea, repository, tmp_path, page):
    secrets = {"PACELINE_GITEA_TOKEN": gitea.tokens["bot"], "PACELINE_WEBHOOK_SECRET": WEBHOOK_SECRET}
    server = ForkedServer(f"sqlite:///{tmp_path}/paceline.db", secrets)
    server.env["PACELINE_PUBLIC_URL"] = server.url
    with server:
        project = server.project(public=True)
        operator.forge_command(server.env["PACELINE_DB"], "connect", project.name, repository.url, "--kind=gitea")
        checked = invoke(tmp_path, "forge", "check", project.name, **server.env)
        assert checked.exit_code == 0, checked.output
        hook = {"url": f"{server.url}/api/v1/webhooks/gitea", "content_type": "json", "secret": WEBHOOK_SECRET}
        repository.call(
            "POST", "/hooks", type="gitea", active=True, events=["push", "pull_request", "status"], config=hook
        )
        assert run_job(repository, tmp_path / "trunk", **project.env).exit_code == 0

        def shows(text, state):
            head = repository.call("GET", "/pulls/1")["head"]["sha"]
            statuses = repository.call("GET", f"/commits/{head}/status")["statuses"] or []
            ours = [one["status"] for one in statuses if one["context"] == f"paceline/{project.name}"]
            return ours == [state] and [one for one in repository.said(1) if text in one["body"]]

        repository.git("switch", "--create", "topic")
        repository.commit("Grow", costs(a=200, b=100))
        repository.open_pull("topic", "Grow the table")
        assert run_job(repository, tmp_path / "first", 1, **project.env).exit_code == 1
        [first] = eventually(lambda: shows("1 new regression", "failure"))

        repository.commit("Grow more", costs(a=200, b=300))
        head = repository.push("topic")
        eventually(lambda: shows("Waiting for results", "pending"))  # Only the webhook has told of this push.
        assert run_job(repository, tmp_path / "second", 1, **project.env).exit_code == 1
        eventually(lambda: shows("2 new regressions", "failure"))
        repository.call("POST", f"/statuses/{head}", state="failure", context="unit tests")
        eventually(lambda: shows("1 CI job newly failing", "failure"))
        assert [one["id"] for one in repository.said(1)] == [first["id"]]

        gitea.sign_in(page, f"/{repository.name}/pulls/1")
        comment = page.locator(f"#issuecomment-{first['id']} .render-content")
        assert comment.locator("details[open] table").first.locator("tbody tr").count() == 2
        assert "<!--" not in comment.inner_text()

        repository.call("POST", "/issues/1/comments", body="/paceline accept The table must grow")
        eventually(lambda: shows("accepted 2 results", "success"))
        eventually(
            lambda: (
                gitea.request(
                    "POST", f"/repos/{repository.name}/pulls/1/merge", Do="squash", MergeTitleField="Land it"
                ).is_success
            )
        )
        assert run_job(repository, tmp_path / "landed", **project.env).exit_code == 0
        [event] = eventually(lambda: [one for one in project.get("/events")["items"] if one["state"] == "expected"])
        assert event["note"] == "Accepted on pull request 1: The table must grow"
        html = server.http.get(f"/p/{project.name}/event/{event['id']}").text
        assert f"{repository.url}/pulls/1" in html
        assert project.get("/forge")["problem"] is None


def test_with_no_service_the_job_fetches_the_base_and_comments_itself(repository, tmp_path):
    repository.git("switch", "--create", "topic")
    repository.commit("Grow", costs(a=200, b=100))
    repository.open_pull("topic", "Grow")
    for shard, code in (("1/2", 0), ("2/2", 1)):
        done = run_job(repository, tmp_path / shard[0], 1, f"--shard={shard}")
        assert done.exit_code == code, done.stderr
    [comment] = repository.said(1)
    assert "</code> (2)" in comment["body"]


def test_the_client_reads_merge_bases_long_lists_rights_and_jobs(gitea, repository):
    client = GiteaClient(f"{gitea.url}/api/v1", repository.name, gitea.tokens["bot"], 30)
    root = repository.git("rev-parse", "HEAD")
    line = [repository.commit(f"Commit {number}") for number in range(52)]  # A page holds 50.
    tip = repository.push("main")
    repository.git("switch", "--create", "topic", root)
    left = repository.commit("Leave")
    repository.merge(line[3])
    number, head = repository.open_pull("topic", "Merged trunk in"), repository.git("rev-parse", "HEAD")
    assert [client.merge_base(tip, one) for one in (left, head, line[9])] == [root, line[3], line[9]]
    assert client.merge_base(line[3], head) == line[3]
    assert [commit.sha for commit in first_parents(client, "main", 100)] == [*reversed(line), root]
    ids = {name: gitea.call("GET", "/user", name)["id"] for name in gitea.tokens}
    assert {name: client.may_write(name, id) for name, id in ids.items()} == {
        "owner": True,
        "bot": True,
        "outsider": False,
    }
    assert (client.open_jobs(head), client.landed_from(tip)) == ([], None)
    repository.call("POST", f"/statuses/{head}", state="pending", context="lint", target_url="/a/b/actions/runs/1")
    assert client.open_jobs(head) == [OpenJob("lint", "pending", f"{gitea.url}/a/b/actions/runs/1")]
    body = "<!-- paceline: p -->\n" + "1 µs 🚀 – " * 3000
    assert [put_comment(client, number, "p", body) for _ in range(2)] == ["created", "unchanged"]


def test_a_person_signs_in_through_giteas_openid_connect(gitea, tmp_path, page):
    server = ForkedServer(f"sqlite:///{tmp_path}/paceline.db")
    callback = f"{server.url}/signin/oidc/callback"
    client = gitea.call(
        "POST", "/user/applications/oauth2", name="Paceline", redirect_uris=[callback], confidential_client=True
    )
    server.env |= {"PACELINE_PUBLIC_URL": server.url, "PACELINE_OIDC_ISSUER": gitea.url, "PACELINE_OIDC_NAME": "Gitea"}
    server.env |= {
        "PACELINE_OIDC_CLIENT_ID": client["client_id"],
        "PACELINE_OIDC_CLIENT_SECRET": client["client_secret"],
    }
    with server:
        project = server.project().holding("admin")
        project.call("PUT", "/members/owner@example.org", json={"role": "admin"})
        gitea.sign_in(page, "/")
        page.goto(f"{server.url}/p/{project.name}/members")
        page.get_by_role("link", name="Gitea").click()
        page.get_by_role("button", name="Authorize Application").click()
        assert page.get_by_label("Role of owner@example.org", exact=True).input_value() == "admin"
