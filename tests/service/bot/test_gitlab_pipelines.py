"""On GitLab a status is a job of one pipeline, and only the merge request's head pipeline decides the merge."""

import pytest

pytestmark = pytest.mark.parametrize("bot", ["gitlab-sqlite"], indirect=True)


def started(bot, pipeline, of_request=True):
    request = {"merge_request": {"iid": 1}} if of_request else {}
    bot.deliver(bot.forge.event("Pipeline Hook", object_attributes={"sha": pipeline["sha"]}, **request))
    bot.work()
    return pipeline


def test_the_status_joins_a_pipeline_of_merged_results(bot):
    bot.forge.push(1, piped=False)
    pipeline = bot.forge.run_pipeline(1, merged=True)
    bot.measure()
    bot.work()
    assert (bot.forge.pipelines, pipeline["statuses"]) == ([pipeline], ["failed"])


@pytest.mark.parametrize("of_request", [True, False])
def test_running_another_pipeline_does_not_clear_the_block(bot, of_request):
    bot.push()
    assert started(bot, bot.forge.run_pipeline(1), of_request)["statuses"] == ["failed"]


def test_the_pipeline_of_the_push_before_gets_no_status_of_this_one(bot):
    bot.forge.push(1, piped=False)
    earlier = bot.forge.run_pipeline(1, merged=True)
    head = bot.forge.push(1, push=1, piped=False)
    bot.measure(push=1)
    bot.work()
    assert earlier["statuses"] == []
    assert [(one["sha"], one["ref"]) for one in bot.forge.pipelines[1:]] == [(head, "topic-1")]


@pytest.mark.parametrize("may_write", [True, False])
def test_a_forks_main_starts_no_pipeline_on_ours_and_its_own_gets_the_status_if_it_may(bot, may_write):
    bot.forge.may_write_to_forks = may_write
    bot.forge.push(1, piped=False, owner="stranger", branch="main")
    bot.measure()
    bot.work()
    assert bot.forge.pipelines == []
    assert started(bot, bot.forge.run_pipeline(1))["statuses"] == ["failed"] * may_write
    assert "1 new regression" in bot.forge.said()[0]
    assert ("run its pipeline in this project" in (bot.get("/forge")["problem"] or "")) != may_write
