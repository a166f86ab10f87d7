"""An untrusted upload affects its own pull request alone, and never outweighs the project's own CI."""

import random

import pytest

from tests.support.forges.github import REPOSITORY_ID
from tests.support.runs import hour, pull_run, sha, steady_trunk

LEVELS = {"add": 1.0, "mul": 2.0}
SLOWER = LEVELS | {"add": 3.0}
BASE = 39
TARGET, TARGET_HEAD = 1, sha("pull 1 push 0")
COMMITS = [sha(BASE), sha(BASE)[:7], sha(BASE)[:7] + "0" * 33, TARGET_HEAD, sha("pull 2 push 0"), sha("other"), "main"]
OWN_SUITE = {"suite": "only on pulls"}


def paired(head, **fields):
    pairs = {"processes": list(range(6))}
    baseline = {"samples": [1 + n / 1000 for n in range(6)], **pairs}
    return {"name": "add", "samples": [head] * 6, "baseline": baseline, **pairs, **fields}


def judged_by_own_ci(bot, target):
    bot.upload(*steady_trunk(LEVELS, 10, start=BASE - 9, testbed={"name": "ci"}))
    on_ci = {"testbed": {"name": "ci"}}
    bot.upload(
        pull_run(TARGET, BASE, target, **on_ci),
        pull_run(2, BASE, SLOWER, pull={"base": sha(BASE)[:7]}, **on_ci),
        pull_run(2, BASE, [paired(3.0)], **on_ci | OWN_SUITE),
        pull_run(3, "other", LEVELS, commit={"ancestors": [sha("other"), sha(BASE)]}, **on_ci),
    )


def hostile_run(draw, head):
    commit = draw.choice([{"sha": head}, {"sha": draw.choice(COMMITS), "parents": [sha(0), head]}])
    described = draw.choice([{}, {"better": "higher"}, {"unit": "B"}, {"exact": True}])
    results = draw.choice(
        [
            [{"name": "add", "samples": [draw.choice([1.0, 50.0])], **described}],
            [{"name": draw.choice(["add", "new"]), "error": "boom"}],
            [paired(draw.choice([1.0, 50.0]), **described)],
        ]
    )
    return pull_run(
        TARGET,
        0,
        results,
        commit=commit,
        pull={"head": head, "base": draw.choice([sha(BASE), sha(BASE - 1), sha("nowhere")])},
        branch=draw.choice(["main", "topic-2"]),
        testbed={"name": draw.choice(["ci", "new"])},
        suite=draw.choice(["default", "new", OWN_SUITE["suite"]]),
        started=hour(draw.choice([0, 10**5])),
        **draw.choice([{}, {"shard": {"index": 0, "count": 9}}]),
    )


def seen_by_others(bot):
    paths = ["/pulls/2", "/pulls/3", "/history?name=add&testbed=ci&suite=default", "/changes?fresh=true"]
    paths += [f"/compare?base={sha(BASE - 1)}&head={head}" for head in ("main", sha(BASE), sha(BASE)[:7])]
    return {path: bot.get(path) for path in paths}


def verdict_of_target(bot):
    comparison = bot.get(f"/pulls/{TARGET}")
    return {field: comparison[field] for field in ("head", "base", "status", "rows", "awaiting", "doubts")}


def pull_only_token(bot, head):
    return bot.request("POST", "/tokens", json={"scopes": ["upload-pulls"]}).json()["secret"]


def one_head_token(bot, head):
    return bot.request("POST", f"/pulls/{TARGET}/token", json={"head": head}).json()["secret"]


def forwarding_workflow(bot, head):
    bot.connect("--oidc", REPOSITORY_ID)
    workflow = bot.forge.oidc_token("https://paceline.test", event_name="workflow_run", ref="refs/heads/main")
    return bot.request("POST", f"/pulls/{TARGET}/token", workflow, json={"head": head}).json()["secret"]


@pytest.mark.parametrize("bot", ["token-sqlite", "app-postgres"], indirect=True)
@pytest.mark.parametrize(
    ("credential", "target"), [(pull_only_token, LEVELS), (one_head_token, SLOWER), (forwarding_workflow, LEVELS)]
)
def test_no_untrusted_upload_changes_what_the_projects_own_runs_say(bot, credential, target):
    judged_by_own_ci(bot, target)
    draw = random.Random(credential.__name__ + bot.forge.caller)
    others, own = seen_by_others(bot), verdict_of_target(bot)
    assert own["status"] == ("clean" if target is LEVELS else "regression")
    stored = 0
    for head in (TARGET_HEAD, sha("pull 1 push 1"), sha(BASE)):
        token = credential(bot, head)
        for _ in range(8):
            stored += bot.request("POST", "/runs", token, json=hostile_run(draw, head)).is_success
            assert verdict_of_target(bot) == own
        bot.configure(repository_url=f"https://forge.test/{head}")  # So that nothing is read from a stored copy.
        assert seen_by_others(bot) == others
    assert stored > 12


@pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
def test_a_pull_requests_own_workflow_changes_no_comparison_of_trunk(bot):
    judged_by_own_ci(bot, LEVELS)
    bot.connect("--oidc", REPOSITORY_ID)
    token = bot.forge.oidc_token("https://paceline.test", event_name="pull_request", ref="refs/pull/1/merge")
    before = bot.get(f"/compare?base={sha(BASE - 1)}&head=main")
    run = pull_run(1, BASE - 1, {"add": "boom"}, commit={"sha": sha(BASE)}, testbed={"name": "new"})
    bot.request("POST", "/runs", token, json=run).raise_for_status()
    assert bot.get(f"/compare?base={sha(BASE - 1)}&head=main") == before


@pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
class TestWhereOnlyUntrustedRunsTell:
    @pytest.fixture(autouse=True)
    def _forks_regression(self, bot):
        bot.upload(*steady_trunk(LEVELS, 10, start=BASE - 9))
        self.token = pull_only_token(bot, TARGET_HEAD)
        bot.request("POST", "/runs", self.token, json=pull_run(1, BASE, SLOWER)).raise_for_status()

    def test_a_check_by_hand_adds_to_them_and_outweighs_their_pairs(self, bot):
        bot.upload(pull_run(1, BASE, [paired(1.0, name="mul")], partial=True))
        assert bot.get("/pulls/1")["status"] == "regression"
        bot.upload(pull_run(1, BASE, [paired(3.0)], partial=True))
        for number in range(3):
            flattering = pull_run(1, BASE, [paired(1.0)], started=hour(number))
            bot.request("POST", "/runs", self.token, json=flattering).raise_for_status()
        assert bot.get("/pulls/1")["status"] == "regression"

    def test_they_count_beside_the_projects_own_ci_only_for_a_required_testbed(self, bot):
        bot.upload(pull_run(1, BASE, {"mul": 2.0}, testbed={"name": "gpu"}))
        comparison = bot.get("/pulls/1")
        assert {row["testbed"] for row in comparison["rows"]} == {"gpu"}
        assert comparison["notes"][-1].startswith("Left out: 1 run from a pull-only credential")
        bot.configure(policy={"required": [{"testbed": "cpu"}]})
        assert bot.get("/pulls/1")["status"] == "regression"
