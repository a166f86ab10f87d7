"""The forge's tip decides which commits are trunk's."""

from tests.support.runs import sha, sizes, trunk_run


def history(bot):
    [series] = bot.get("/history?name=a")["series"]
    return [point["commit"] for point in series["points"]]


def move_trunk(bot, name):
    bot.forge.trunk = sha(name)
    bot.deliver(bot.forge.push_event())
    bot.work()


def land(bot, number, size=100):
    bot.forge.add_commit(sha(number), [sha(number - 1)], hours=number)
    bot.forge.trunk = sha(number)
    bot.upload(trunk_run(number, sizes(size)))


def test_a_reset_drops_commits_without_any_upload_until_trunk_returns(bot):
    land(bot, 30, size=200)
    bot.push(200)
    assert bot.get("/pulls/1")["status"] == "clean"
    move_trunk(bot, 29)
    assert history(bot) == [sha(29)]
    assert bot.get("/pulls/1")["status"] == "regression"

    bot.upload(trunk_run(30, sizes(200), suite="late"), trunk_run(31, sizes(200)))
    bot.work()
    assert history(bot) == [sha(29)]
    move_trunk(bot, 30)
    assert bot.get("/compare?base=" + sha(29) + "&head=main")["head"] == sha(30)


def test_the_forge_outranks_dates_and_uploads_but_not_what_is_newer_than_its_word(bot):
    land(bot, 30)
    bot.forge.add_commit(sha("older"), [sha(29)], hours=29.5)
    bot.upload(trunk_run(0, sizes(100), commit={"sha": sha("older"), "parents": [sha(29)]}))
    move_trunk(bot, "older")
    assert history(bot) == [sha(29), sha("older")]

    bot.upload(trunk_run(40, sizes(100), commit={"parents": [sha("older")]}))
    assert history(bot) == [sha(29), sha("older"), sha(40)]


def test_an_unmeasured_merge_keeps_the_trunk_behind_its_second_parent(bot):
    land(bot, 30)
    bot.forge.add_commit(sha("merge"), [sha(29), sha(30)], hours=31)
    bot.forge.add_commit(sha("next"), [sha("merge")], hours=32)
    move_trunk(bot, "next")
    assert history(bot) == [sha(29), sha(30)]
