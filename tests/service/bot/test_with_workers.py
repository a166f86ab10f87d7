"""What the bot says and does when workers are, or are not, there."""

import shlex

import pytest

from paceline.jobs import LEASE_HEADER
from tests.support.forges.standin import Fault
from tests.support.markdown import Rendered
from tests.support.profiles import CAUSE, SENTENCE
from tests.support.runs import hour, pull_run, sha, sizes, trunk_run

as_app = pytest.mark.parametrize("bot", ["app-sqlite"], indirect=True)
on_each_forge = pytest.mark.parametrize("bot", ["app-postgres", "gitlab-sqlite"], indirect=True)

OFFER = {"id": "0" * 32, "name": "one", "testbed": "cpu", "suites": ["default"]}


def lease(bot):
    return bot.request("POST", "/leases", json=OFFER).raise_for_status().json()["assignment"]


def answer(bot, job, base, head, purpose="confirm", **fields):
    task, pairs = job["task"], {"processes": [0, 1, 2, 3]}
    result = sizes(head)[0] | pairs | {"samples": [head] * 4, "baseline": {"samples": [base] * 4} | pairs} | fields
    run = trunk_run(0, [result], purpose=purpose, paired_with=task["base"] or sha(29)) | {
        "commit": {"sha": task["head"]}
    }
    response = bot.http.post(
        f"/api/v1/projects/{bot.project.name}/jobs/{job['id']}/run",
        json=run,
        headers={"Authorization": f"Bearer {bot.token}", LEASE_HEADER: job["lease"]},
    )
    assert response.status_code == 201, response.text


def say(bot, author, text):
    assert bot.deliver(bot.forge.comment_event(1, author, text)) == 204
    bot.work()
    return bot.forge.said()[0]


@as_app
def test_without_a_worker_the_comment_gives_a_line_that_is_safe_to_paste(bot):
    name = "a'; rm x ```"
    bot.upload(trunk_run(29, sizes(100, **{name: 100})))
    head = bot.forge.push(1)
    bot.upload(pull_run(1, 29, sizes(100, **{name: 200}), suite_path="perf/my suite.py"))
    bot.work()
    line = bot.forge.said()[0].split("````sh\n")[1].split("\n````")[0]
    assert shlex.split(line)[:7] == ["paceline", "ab", sha(29)[:12], head[:12], "perf/my suite.py", "-k", name]


@as_app
def test_the_line_asks_for_the_instruments_that_its_rows_need(bot):
    def results(size):
        stressed = {"params": {"stress_threads": "8"}, "metric": "latency_p50", "unit": "s", "exact": True}
        return [sizes(size)[0] | {"metric": "peak_memory"}, sizes(size)[0] | stressed]

    bot.upload(trunk_run(29, results(100)))
    bot.forge.push(1)
    bot.upload(pull_run(1, 29, results(200), suite_path="perf"))
    bot.work()
    assert " perf --instrument=memory --stress=8 -k " in bot.forge.said()[0]


@as_app
def test_a_run_that_paceline_did_not_measure_gets_no_command(bot):
    bot.forge.push(1)
    bot.measure(200)
    bot.work()
    [comment] = bot.forge.said()
    assert "```" not in comment
    assert "Declaring the suite in `paceline.toml` under its name, `default`, lets" in comment


@as_app
def test_the_check_waits_for_a_confirmation_and_run_asks_for_another(bot):
    lease(bot)
    head = bot.push(200)
    assert (bot.forge.reports, "paceline ab" in bot.forge.said()[0]) == ([(head, "pending")], False)
    answer(bot, lease(bot), 100, 100)
    bot.work()
    assert bot.forge.reports[-1] == (head, "success")
    assert "not done" in say(bot, "maintainer", "/paceline run absent")
    assert "queued 1 job" in say(bot, "maintainer", "/paceline run a")
    assert (bot.forge.reports[-1], lease(bot)["task"]["benchmarks"][0]["name"]) == ((head, "pending"), "a")


@on_each_forge
def test_a_fork_runs_only_once_a_maintainer_has_approved_that_push(bot):
    lease(bot)
    head = bot.forge.push(1, owner="stranger")
    bot.measure(200)
    assert lease(bot) is None  # The forge has yet to say whose it is.
    bot.work()
    assert f"/paceline approve {head}" in bot.forge.said()[0]
    say(bot, "stranger", "/paceline approve")
    assert lease(bot) is None
    bot.deliver(bot.forge.comment_event(1, "maintainer", "/paceline approve"))
    later = bot.forge.push(1, 1, owner="stranger")
    bot.measure(200, push=1)
    bot.work()
    assert (lease(bot), "not done" in bot.forge.said()[0]) == (None, True)
    say(bot, "maintainer", f"/paceline approve {later[:10]}")
    assert lease(bot)["task"]["head"] == later


@as_app
def test_workers_can_measure_every_new_head(bot):
    bot.configure(workers={"measure_pulls": True})
    lease(bot)
    bot.deliver(bot.forge.pull_event(1, bot.forge.push(1)))
    bot.work()
    answer(bot, lease(bot), 100, 200, "regular")
    bot.work()
    assert ("1 new regression" in bot.forge.said()[0], lease(bot)) == (True, None)


@on_each_forge
def test_a_new_head_is_measured_against_the_branch_that_it_aims_at_and_through_an_outage(bot):
    bot.configure(workers={"measure_pulls": True})
    lease(bot)
    event = bot.forge.pull_event(1, bot.forge.push(1, target="release/1.x"))
    bot.deliver(event)
    bot.work()
    assert lease(bot)["task"]["branch"] == "release/1.x"
    bot.forge.faults.append(Fault("GET .*/(pulls|merge_requests)/1$", times=100))
    bot.deliver(event)
    bot.work()
    assert bot.forge.faults[0].times < 100
    assert [job["state"] for job in bot.get("/jobs")["items"]] == ["running"]


@on_each_forge
def test_the_pull_request_that_brought_a_bisected_step_is_told_once(bot):
    bot.forge.push(7, closed=hour(35))
    bot.forge.landed[sha(35)] = 7
    bot.upload(*(trunk_run(number, sizes(100)) for number in range(24, 29)))
    for number in (40, 41, 42):
        bot.upload(trunk_run(number, sizes(200), commit={"ancestors": [sha(n) for n in range(number - 1, 28, -1)]}))
    slow = {sha(number) for number in range(35, 43)}
    while job := lease(bot):
        base, head = (200 if job["task"][side] in slow else 100 for side in ("base", "head"))
        answer(bot, job, base, head, "bisect", causes=[CAUSE] if head > base else None)
    bot.work()
    bot.configure(policy={"floor": 0.03})
    bot.work()
    [told] = bot.forge.said(7)
    assert f"1 regression on trunk traced to {sha(35)[:7]}" in told
    assert Rendered(told).row("a")[0] == f"a{SENTENCE}"
    assert f"/blob/{sha(35)}/lib/table.py#L24" in told
