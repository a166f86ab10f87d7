"""The comment is never lost and never doubled."""

import math
import time
from datetime import UTC, datetime

import pytest

from paceline.forges import comment_marker
from tests.support.forges import operator
from tests.support.forges.github import GitHub
from tests.support.forges.standin import TOKEN, Fault
from tests.support.runs import hour, pull_run, sha, sizes, trunk_run
from tests.support.service import Server
from tests.support.waiting import eventually

CREATE, EDIT = "POST .*(comments|notes)$", "(PATCH|PUT) "
once = pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
on_each_forge = pytest.mark.parametrize("bot", ["app-postgres", "gitlab-sqlite"], indirect=True)


def test_one_comment_and_a_check_follow_the_pull_request(bot):
    first = bot.push(200)
    [comment] = bot.forge.comments
    assert comment["body"] == bot.request("GET", "/pulls/1/comment").text.strip()
    assert "1 new regression" in comment["body"]
    second = bot.push(100, push=1)
    assert bot.forge.comments == [comment]
    assert "No new regressions" in comment["body"]
    assert bot.forge.reports == [(first, "failure"), (second, "success")]
    assert bot.get("/forge")["ok"]


@once
def test_a_burst_gives_one_write_and_no_news_gives_none(bot):
    bot.forge.push(1)
    for index in range(8):
        bot.upload(pull_run(1, 29, [{"name": f"b{index}", "samples": [1]}], shard={"index": index, "count": 8}))
    bot.work()
    assert len(bot.forge.writes()) == 2  # The comment and the check.
    bot.wait(reconciling=True)
    quota = bot.forge.quota
    bot.wait(reconciling=True)
    assert len(bot.forge.writes()) == 2
    assert bot.forge.quota == quota
    assert 800 < bot.seconds_until("reconcile") <= 900


@on_each_forge
def test_the_check_is_pending_while_shards_are_awaited(bot):
    head = bot.forge.push(1)
    for index, size in enumerate((100, 50, 100)):
        bot.measure(size, shard={"index": index, "count": 3})
        bot.work()
        assert (bot.forge.reports[-1] == (head, "pending")) == (index < 2)
        assert bot.get("/forge")["ok"]


@once
def test_a_deleted_comment_comes_back(bot):
    bot.push()
    bot.forge.comments.clear()
    bot.wait(reconciling=True)
    assert len(bot.forge.said()) == 1


@once
def test_a_comment_that_vanishes_under_an_edit_is_tried_again(bot):
    bot.push()
    bot.forge.faults.append(Fault(EDIT, 404))
    bot.push(100, push=1)
    bot.forge.comments.clear()
    bot.wait()
    assert ["No new regressions" in body for body in bot.forge.said()] == [True]


@on_each_forge
def test_a_post_that_failed_after_succeeding_is_not_repeated(bot):
    bot.work()
    bot.forge.faults.append(Fault(CREATE, takes_effect=True))
    head = bot.push()
    assert "502" in bot.get("/forge")["problem"]
    bot.wait()
    assert len(bot.forge.said()) == 1
    assert bot.forge.reports == [(head, "failure")]
    assert bot.get("/forge")["ok"]


@once
def test_a_post_that_succeeded_and_was_never_answered_is_not_repeated(bot, monkeypatch):
    bot.work()
    bot.forge.faults.append(Fault(CREATE, takes_effect=True, hangs=True))
    with monkeypatch.context() as patch:
        patch.setattr(bot.service.settings, "forge_timeout_seconds", 1)
        head = bot.push()
        while not any(call.method == "POST" for call in bot.forge.calls):  # An earlier request timed out too.
            bot.wait()
    assert "Timeout" in bot.get("/forge")["problem"]
    eventually(bot.forge.said)
    bot.wait()
    assert len(bot.forge.said()) == 1
    assert bot.forge.reports == [(head, "failure")]
    assert bot.get("/forge")["ok"]


@on_each_forge
def test_ours_is_found_behind_300_comments_and_a_stranger_with_our_marker(bot):
    quoted = comment_marker(bot.project.name) + "\nI am not the bot"
    for _ in range(300):
        bot.forge.add_comment(1, "stranger", quoted)
    bot.push()
    bot.push(100, push=1)
    assert len(bot.forge.said()) == 1
    assert [each["body"] for each in bot.forge.comments[:300]] == [quoted] * 300


@on_each_forge
def test_should_there_ever_be_two_the_oldest_stays(bot):
    oldest, _ = (bot.forge.add_comment(1, bot.forge.login, comment_marker(bot.project.name)) for _ in range(2))
    of_another_project = bot.forge.add_comment(1, bot.forge.login, comment_marker(bot.project.name + "-gpu"))
    bot.push()
    assert bot.forge.comments == [oldest, of_another_project]
    assert "1 new regression" in oldest["body"]


@on_each_forge
def test_a_force_push_resets_the_comment_and_neither_a_late_run_nor_a_late_webhook_undoes_it(bot):
    old = bot.push(200)
    new = bot.forge.push(1, push=1)
    assert bot.deliver(bot.forge.pull_event(1, new)) == 204
    bot.work()
    assert "Waiting for results" in bot.forge.said()[0]
    assert bot.forge.reports[-1] == (new, "pending")
    bot.measure(100, push=1)
    bot.measure(300, push=0)
    for head in (new, new, old):
        bot.deliver(bot.forge.pull_event(1, head))
    bot.work()
    [body] = bot.forge.said()
    assert f"as of commit {new[:7]}" in body
    assert bot.get("/pulls/1")["status"] == "clean"
    assert bot.forge.reports[-1] == (new, "success")


@once
@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (Fault(CREATE, 429, headers={"Retry-After": 120}, times=2), [120, 120]),
        (Fault(CREATE, 403, "You have exceeded a secondary rate limit", times=3), [60, 120, 240]),
        (Fault(CREATE, 503, times=4), [1, 2, 4, 8]),
    ],
)
def test_limits_and_outages_are_waited_out(bot, fault, waits):
    bot.work()
    bot.forge.faults.append(fault)
    bot.push()
    for seconds in waits:
        assert bot.pause() == pytest.approx(seconds, abs=0.01)
        bot.wait()
    assert len(bot.forge.said()) == 1


@once
def test_a_spent_quota_holds_back_every_pull_request_until_it_is_reset(bot):
    bot.work()
    bot.forge.quota, bot.forge.reset, asked = 0, time.time() + 600, len(bot.forge.calls)
    for number in (1, 2, 3):
        bot.forge.push(number)
        bot.measure(number=number)
    bot.work()
    assert len(bot.forge.calls) == asked + 1
    assert 500 < bot.seconds_until("sync-pull") <= 600
    bot.forge.quota = 5000
    bot.wait()
    assert [len(bot.forge.said(number)) for number in (1, 2, 3)] == [1, 1, 1]


@once
def test_a_forge_that_is_down_fails_no_upload_and_pins_no_old_head(bot):
    bot.push(200)
    bot.forge.faults.append(Fault("", 503, times=math.inf))
    new = bot.push(100, push=1)
    assert bot.get("/pulls/1")["head"] == new
    assert "answered 503" in bot.get("/forge")["problem"]


@pytest.mark.parametrize("bot", ["app-postgres"], indirect=True)
def test_an_app_whose_token_was_revoked_gets_another(bot, caplog):
    bot.work()
    revoked = {*bot.forge.tokens}
    bot.forge.tokens.clear()
    bot.push()
    bot.wait(reconciling=True)
    assert "The credentials are wrong" in caplog.text
    assert not any(secret in caplog.text for secret in revoked)
    assert (len(bot.forge.said()), bot.get("/forge")["ok"]) == (1, True)


@once
def test_a_refusal_is_shown_without_the_secret_and_mended_by_reconciliation(bot, caplog):
    bot.work()
    revoked = {*bot.forge.tokens}
    bot.forge.tokens.clear()
    bot.push()
    status = bot.get("/forge")
    assert not status["ok"]
    assert "The credentials are wrong" in status["problem"]
    assert not any(secret in f"{status} {caplog.text} {bot.get('/settings')}" for secret in revoked)
    bot.forge.tokens.add(TOKEN)
    bot.wait(reconciling=True)
    assert len(bot.forge.said()) == 1
    assert bot.get("/forge")["ok"]


@once
def test_a_locked_conversation_does_not_hold_up_the_check(bot):
    bot.forge.faults.append(Fault(CREATE, 403, "Unable to create comment because issue is locked", times=math.inf))
    head = bot.push()
    assert bot.forge.reports == [(head, "failure")]
    assert "locked" in bot.get("/forge")["problem"]


@on_each_forge
def test_results_that_come_just_after_a_merge_are_posted_but_old_ones_are_not(bot):
    for number, closed in ((1, datetime.now(UTC).isoformat()), (2, hour(0))):
        bot.forge.push(number, closed=closed)
        bot.measure(number=number)
    bot.work()
    assert [len(bot.forge.said(number)) for number in (1, 2)] == [1, 0]
    assert {(pull["state"], pull["title"]) for pull in bot.get("/pulls")["items"]} == {
        ("merged", "Change 1"),
        ("merged", "Change 2"),
    }


@pytest.mark.slow
def test_two_replicas_and_a_restart_leave_one_comment(postgres):
    url, environment = postgres.new_database(), operator.secrets() | {"PACELINE_RECONCILE_SECONDS": "3"}

    with GitHub("app") as forge, Server(url, environment) as one:
        project = one.project()
        operator.connect(url, project.name, forge)
        forge.faults.append(Fault(CREATE, takes_effect=True, delay=1))
        numbers = range(1, 6)
        with Server(url, environment) as other:
            project.upload(trunk_run(29, sizes(100)))
            for number in numbers:
                headers, body = forge.pull_event(number, forge.push(number))
                project.upload(pull_run(number, 29, sizes(200)))
                other.http.post("/api/v1/webhooks/github", headers=headers, content=body).raise_for_status()
            eventually(lambda: len(forge.reports) == len(numbers))
        forge.push(1, push=1)
        project.upload(pull_run(1, 29, sizes(100), push=1))
        one.process.kill()
        one.process.wait()
        one.start()
        eventually(lambda: sha("pull 1 push 1")[:7] in forge.said()[0])
        assert sorted(comment["number"] for comment in forge.comments) == list(numbers)
        assert sum(call.path.endswith("/comments") for call in forge.writes()) == len(numbers)
        assert not any(secret in one.log for secret in (*forge.tokens, *operator.secrets().values()))
