"""Signatures, commands, merge queues, and what the forge tells of commits and other jobs."""

import base64
import hmac
import math
import time

import pytest

from paceline_app.auth.forge_secrets import is_signed_for
from paceline_app.store import commits
from paceline_app.store.forges import ForgeSettings
from tests.support.forges.standin import Fault
from tests.support.markdown import Rendered
from tests.support.runs import hour, pull_run, sha, sizes, trunk_run

as_app = pytest.mark.parametrize("bot", ["app-sqlite"], indirect=True)
on_each_forge = pytest.mark.parametrize("bot", ["app-postgres", "gitlab-sqlite"], indirect=True)


def signed(kind, headers, body):
    return is_signed_for(ForgeSettings(kind=kind, repository="a/b", api_url="", webhook_variable="HOOK"), headers, body)


def test_githubs_published_signature_is_accepted(monkeypatch):
    monkeypatch.setenv("HOOK", "It's a Secret to Everybody")
    headers = {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert signed("github", headers, b"Hello, World!")
    assert not signed("github", headers, b"Hello, World?")


@pytest.mark.parametrize(("age", "accepted"), [(0, True), (600, False)])
def test_gitlabs_signature_is_accepted_while_it_is_fresh(monkeypatch, age, accepted):
    monkeypatch.setenv("HOOK", "whsec_" + base64.b64encode(b"key").decode())
    sent = str(int(time.time()) - age)
    signature = base64.b64encode(hmac.digest(b"key", f"id.{sent}.body".encode(), "sha256")).decode()
    headers = {"webhook-id": "id", "webhook-timestamp": sent, "webhook-signature": f"v1,old v1,{signature}"}
    assert signed("gitlab", headers, b"body") == accepted


@pytest.mark.parametrize("secret", ["whsec_", "whsec_a", "whsec_é", "whsec_a2V5"])
@pytest.mark.parametrize("sent", ["nan", "1e99", "now", ""])
def test_a_malformed_secret_or_signature_is_only_refused(monkeypatch, secret, sent):
    monkeypatch.setenv("HOOK", secret)
    for timestamp in (sent, str(int(time.time()))):
        assert not signed(
            "gitlab", {"webhook-id": "é", "webhook-timestamp": timestamp, "webhook-signature": "é"}, b"\xff"
        )


@on_each_forge
def test_a_webhook_without_the_secret_is_refused(bot, monkeypatch):
    event = bot.forge.push_event()
    assert bot.deliver(({}, event[1])) == 401
    monkeypatch.setenv("PACELINE_WEBHOOK_SECRET", "another")
    assert bot.deliver(event) == 401
    monkeypatch.delenv("PACELINE_WEBHOOK_SECRET")
    assert bot.deliver(event) == 401


@pytest.mark.parametrize("bot", ["gitlab-sqlite"], indirect=True)
def test_a_malformed_event_is_refused_and_an_unknown_one_ignored(bot):
    headers, _ = bot.forge.push_event()
    assert [bot.deliver((headers, body)) for body in (b"payload=%7B", b"[]")] == [422, 422]
    assert bot.deliver(bot.forge.pull_event(2**40, "")) == 422
    assert bot.deliver(bot.forge.event("Wiki Page Hook")) == 204


@on_each_forge
def test_accept_needs_write_access_and_a_reason_and_runs_once(bot):
    head = bot.push(200)

    def reply_to(event):
        assert bot.deliver(event) == 204
        bot.work()
        return bot.forge.said()[0]

    assert "need write access" in reply_to(bot.forge.comment_event(1, "stranger", "/paceline accept please"))
    assert "write /paceline accept REASON" in reply_to(bot.forge.comment_event(1, "maintainer", "/paceline accept"))
    reply_to(bot.forge.comment_event(1, "maintainer", "You could write\n/paceline accept why"))
    assert bot.forge.reports == [(head, "failure")]
    accept = bot.forge.comment_event(1, "maintainer", "/paceline accept The cache is worth it\r\nThanks")
    assert "No new regressions · 1 accepted" in reply_to(accept)
    assert bot.forge.reports[-1] == (head, "success")
    bot.push(900, push=1)
    assert "1 new regression" in reply_to(accept)


@as_app
def test_the_comment_names_who_accepted_and_a_command_withdraws_that(bot):
    head = bot.push(200)

    def reply_to(text):
        bot.deliver(bot.forge.comment_event(1, "maintainer", text))
        bot.work()
        return bot.forge.said()[0]

    assert "Accepted at 2.0× higher by `maintainer`: Ask `@everyone`" in reply_to("/paceline accept Ask @everyone")
    assert "no acceptance matches" in reply_to("/paceline withdraw b*")
    said = reply_to("/paceline withdraw")
    assert ("withdrew 1 acceptance" in said, "Accepted at" in said) == (True, False)
    assert bot.forge.reports[-2:] == [(head, "success"), (head, "failure")]


@as_app
def test_a_delayed_accept_does_not_cover_a_later_push(bot):
    bot.push(200)
    bot.deliver(bot.forge.comment_event(1, "maintainer", "/paceline accept Small"))
    bot.push(900, push=1)
    assert bot.get("/pulls/1")["status"] == "regression"
    assert "not done" in bot.forge.said()[0]


@as_app
@pytest.mark.parametrize(("measured", "first"), [(False, "success"), (True, "pending")])
def test_a_merge_queue_gets_a_check_on_its_own_commit(bot, measured, first):
    bot.configure(bot={"measures_merge_queue": measured})
    head, queued, branch = bot.push(100), sha("queued"), f"gh-readonly-queue/main/pr-1-{sha(29)}"
    group = {"head_sha": queued, "head_ref": f"refs/heads/{branch}"}
    bot.deliver(bot.forge.event("merge_group", "WebhookMergeGroupChecksRequested", merge_group=group))
    bot.work()
    bot.upload(pull_run(1, 29, sizes(200), commit={"sha": queued}, branch=branch))
    bot.work()
    assert bot.forge.reports == [(head, "success"), (queued, first), (queued, "failure")]
    assert f"as of commit {head[:7]}" in bot.forge.said()[0]


@as_app
def test_an_unmeasured_pull_request_does_not_stall_the_queue(bot):
    bot.forge.push(1)
    group = {"head_sha": sha("queued"), "head_ref": f"refs/heads/gh-readonly-queue/main/pr-1-{sha(29)}"}
    bot.deliver(bot.forge.event("merge_group", "WebhookMergeGroupChecksRequested", merge_group=group))
    bot.work()
    assert (bot.forge.reports, bot.forge.comments) == ([(sha("queued"), "neutral")], [])


@as_app
def test_a_check_is_sent_again_on_request(bot):
    head = bot.push()
    bot.deliver(bot.forge.event("check_run", "WebhookCheckRunRerequested", check_run={"head_sha": head}))
    bot.work()
    assert bot.forge.reports == [(head, "failure")] * 2


@on_each_forge
def test_the_forge_corrects_a_base_that_is_only_the_targets_tip(bot):
    bot.upload(trunk_run(20, sizes(200)))
    bot.forge.push(1, base=20)
    bot.measure(200)
    assert bot.get("/pulls/1")["status"] == "regression"
    bot.work()
    assert f"with merge base {sha(20)[:7]}" in bot.forge.said()[0]
    assert bot.get("/pulls/1")["status"] == "clean"


@on_each_forge
def test_landed_commits_are_tied_to_their_pull_requests(bot):
    bot.work()
    forge, messages = bot.forge, ["Fix a crash (#5)", "Squashed (#2)", "Stacked\n\nPull Request resolved: x/y/pull/3\n"]
    forge.add_commit(side := forge.push(1, closed=hour(0)), [sha(29)], hours=30.5)
    for number, message in enumerate(messages, 30):
        forge.add_commit(sha(number), [sha(number - 1), *[side] * (number == 31)], message, hours=number)
    forge.trunk, forge.landed = sha(32), {sha(30): 1}
    bot.deliver(forge.push_event())
    bot.work()
    with bot.database.read() as connection:
        known = commits.find_all(connection, bot.project.id, [side, *map(sha, range(20, 33))])
    assert [known[sha(number)].pull_number for number in (30, 31, 32)] == [1, 2, 3]
    assert sorted(known, key=lambda name: known[name].position) == list(map(sha, range(20, 33)))


@on_each_forge
def test_other_jobs_are_classified_unless_turned_off(bot):
    head = bot.forge.push(1)
    bot.forge.jobs = {
        head: {"lint": "failed", "docs @all": "failed", "net": "failed", "gpu": "pending", "unit": "passed"},
        sha(29): {"docs @all": "failed"},
        sha(27): {"net": "failed", "lint": "failed"},
        sha(24): {"net": "failed"},
    }
    bot.push(100)
    [body] = bot.forge.said()
    assert "No new regressions · 1 CI job newly failing" in body
    lines = [
        line.replace("CI / ", "").replace("[", "").split("`")[:2] for line in body.splitlines() if line[:2] == "- "
    ]
    assert lines == [
        ["- ❌ new: ", "lint"],
        ["- 🎲 flaky on trunk: ", "net"],
        ["- 🌳 broken at the merge base: ", "docs @all"],
        ["- ⏳ pending: ", "gpu"],
    ]
    assert "@" not in Rendered(body).prose
    assert bot.forge.reports == [(head, "success")]
    bot.configure(bot={"other_jobs": False})
    bot.work()
    assert "CI job" not in bot.forge.said()[0]


@as_app
def test_the_comment_is_posted_when_other_jobs_cannot_be_read(bot):
    needs = {"X-Accepted-GitHub-Permissions": "actions=read"}
    bot.forge.faults.append(Fault("actions/runs", 403, headers=needs, times=math.inf))
    bot.push()
    assert len(bot.forge.said()) == 1
    assert "needs the permission actions=read" in bot.get("/forge")["problem"]
