"""What an OIDC token, or a token for one pull request, may upload."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from paceline_app.auth.oidc_keys import keys_of
from tests.support.forges.github import REPOSITORY_ID, GitHub
from tests.support.forges.standin import Fault
from tests.support.runs import pull_run, sha, sizes, trunk_run
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("bot", ["app-postgres"], indirect=True)

HEAD = sha("pull 1 push 0")
RUNS = {
    "trunk": trunk_run(30, sizes(1)),
    "topic": trunk_run(31, sizes(1), branch="topic"),
    "topic at trunk's commit": trunk_run(29, sizes(1), branch="topic"),
    "pull 1": pull_run(1, 29, sizes(1)),
    "pull 1 merged": pull_run(
        1, 29, sizes(1), commit={"sha": sha("m"), "parents": [sha(29), HEAD]}, pull={"head": HEAD}
    ),
    "pull 1 at another head": pull_run(1, 29, sizes(1), push=1),
    "pull 1 at trunk's commit": pull_run(1, 28, sizes(1), commit={"sha": sha(29)}, pull={"head": HEAD}),
    "pull 1 with a key": pull_run(1, 29, sizes(1), key="nightly"),
    "pull 2": pull_run(2, 29, sizes(1)),
}
OF_PULL_1 = {name for name in RUNS if name.startswith("pull 1")}
PUSH = {"event_name": "push", "ref": "refs/heads/main"}


def stored(bot, token):
    statuses = {name: bot.request("POST", "/runs", token, json=run).status_code for name, run in RUNS.items()}
    assert set(statuses.values()) <= {200, 201, 403}
    return {name for name, status in statuses.items() if status != 403}


def issue(bot, token=None):
    return bot.request("POST", "/pulls/1/token", token, json={"head": HEAD})


def test_a_workflow_may_upload_only_what_its_event_and_ref_speak_for(bot):
    bot.connect("--oidc", REPOSITORY_ID)
    for event, ref, allowed, may_issue in [
        ("push", "refs/heads/main", set(RUNS), True),
        ("push", "refs/heads/topic", {"topic"}, False),
        ("push", "refs/tags/main", set(), False),
        ("pull_request", "refs/pull/1/merge", OF_PULL_1, False),
        ("merge_group", f"refs/heads/gh-readonly-queue/main/pr-1-{sha(29)}", OF_PULL_1, False),
        ("workflow_run", "refs/heads/main", set(), True),
        ("issue_comment", "refs/heads/main", set(), True),
        ("repository_dispatch", "refs/heads/main", set(), True),
        ("pull_request_review", "refs/pull/1/merge", set(), True),
        ("pull_request", "refs/heads/main", set(), True),
        ("pull_request_target", "refs/heads/main", set(), True),
    ]:
        token = bot.forge.oidc_token("https://paceline.test", event_name=event, ref=ref, sha=sha(31))
        assert (stored(bot, token), issue(bot, token).is_success) == (allowed, may_issue), (event, ref)
        assert bot.request("GET", "/runs", token).status_code == 200
        assert bot.request("GET", "/tokens", token).status_code == 403


def test_a_token_that_is_not_for_this_project_here_and_now_is_refused(bot):
    def status(audience="https://paceline.test", **claims):
        token = bot.forge.oidc_token(audience, **PUSH | claims)
        return bot.request("POST", "/runs", token, json=RUNS["trunk"]).status_code

    assert status() == 401
    bot.connect("--oidc", REPOSITORY_ID)
    wrong = [{"audience": "https://other.test"}, {"repository_id": "1"}, {"exp": 1}, {"iss": "x"}, {"signer": "app"}]
    assert [status(**claims) for claims in wrong] == [401] * len(wrong)
    assert bot.request("GET", "/runs", "eyJ.not.json").status_code == 401
    assert status() == 201


def test_an_issuer_that_is_down_is_a_passing_fault(bot):
    bot.connect("--oidc", REPOSITORY_ID)
    bot.forge.faults.append(Fault("openid-configuration"))
    assert bot.request("GET", "/runs", bot.forge.oidc_token("https://paceline.test", **PUSH)).status_code == 503


def test_an_issuer_is_asked_once_an_hour_and_in_an_outage_its_last_keys_serve(bot):
    bot.connect("--oidc", REPOSITORY_ID)
    token = bot.forge.oidc_token("https://paceline.test", **PUSH)

    def times_asked_after(**duration):
        bot.clock.wind(**duration)
        assert bot.request("GET", "/runs", token).status_code == 200
        return sum("openid-configuration" in call.path for call in bot.forge.calls)

    assert [times_asked_after(minutes=minutes) for minutes in (0, 59, 1)] == [1, 1, 2]
    bot.forge.faults.append(Fault("openid-configuration"))
    assert [times_asked_after(seconds=seconds) for seconds in (3600, 59, 1, 60)] == [3, 3, 4, 4]


def test_an_issuer_that_does_not_answer_holds_up_no_other(bot):
    bot.connect("--oidc", REPOSITORY_ID)
    with ThreadPoolExecutor(1) as pool, GitHub("app") as silent:
        silent.faults.append(Fault("openid-configuration", hangs=True))
        waiting = pool.submit(keys_of(f"{silent.url}/_services/token", bot.clock).get)
        eventually(lambda: silent.calls)
        assert bot.request("GET", "/runs", bot.forge.oidc_token("https://paceline.test", **PUSH)).status_code == 200
        assert not waiting.done()


def test_a_pull_requests_token_reaches_only_its_own_commit_and_expires(bot):
    token = issue(bot).json()["secret"]
    assert stored(bot, token) == {"pull 1", "pull 1 merged"}
    assert [issue(bot, token).status_code, bot.request("GET", "/runs", token).status_code] == [403, 403]
    bot.clock.wind(minutes=59)
    assert bot.request("POST", "/runs", token, json=RUNS["pull 1"]).status_code == 200
    bot.clock.wind(minutes=1)
    assert bot.request("POST", "/runs", token, json=RUNS["pull 1"]).status_code == 401
