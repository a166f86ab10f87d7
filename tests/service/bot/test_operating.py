"""`paceline forge`, and announcements."""

import pytest

from paceline.errors import PacelineError
from tests.support.faults import Answer, scripted_server
from tests.support.forges.standin import TOKEN
from tests.support.runs import steady_trunk

once = pytest.mark.parametrize("bot", ["token-sqlite"], indirect=True)
as_app = pytest.mark.parametrize("bot", ["app-postgres"], indirect=True)


def test_check_passes_without_writing(bot, monkeypatch):
    monkeypatch.setenv("PACELINE_PUBLIC_URL", "https://paceline.test")
    result = bot.command("check")
    assert result.exit_code == 0, result.output
    assert f"comments as {bot.forge.login}" in result.output
    assert not bot.forge.writes()


@as_app
def test_check_names_what_is_missing(bot, monkeypatch, tmp_path):
    bot.forge.permissions["checks"] = "read"
    result = bot.command("check")
    assert isinstance(result.exception, PacelineError)
    assert "FAILED  The App lacks the permission checks: write" in result.output
    assert "FAILED  PACELINE_PUBLIC_URL is not set" in result.output
    monkeypatch.delenv("PACELINE_GITHUB_APP_KEY")
    assert "Neither PACELINE_GITHUB_APP_KEY nor" in bot.command("check").output
    (tmp_path / "key").write_text("no key at all")
    monkeypatch.setenv("PACELINE_GITHUB_APP_KEY_FILE", str(tmp_path / "key"))
    assert "not a private key" in bot.command("check").output


@once
def test_a_secret_given_in_place_of_a_name_or_inside_an_address_is_refused_unrepeated(bot):
    address = f"{bot.forge.url}/a/b"
    for flags in ([address, "--secret-variable", TOKEN], [address.replace("//", f"//x:{TOKEN}@")]):
        result = bot.command("connect", *flags, "--kind", "github")
        assert result.exit_code == 2
        assert TOKEN not in result.output


@once
def test_after_disconnecting_the_bot_is_silent_and_runs_name_the_head(bot):
    bot.push()
    assert bot.command("disconnect").exit_code == 0
    asked = len(bot.forge.calls)
    new = bot.push(100, push=1)
    bot.wait(reconciling=True)
    assert (len(bot.forge.calls), bot.get("/forge"), bot.get("/pulls/1")["head"]) == (asked, None, new)


@as_app
def test_a_regression_on_trunk_is_announced_once(bot, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    name = "<!channel> `b`"

    def trunk(level, start):
        testbed = {"name": "cpu", "facts": {"packages": {"<!here>": str(level)}}}
        bot.upload(*steady_trunk({name: level}, 15, start, suite="times", testbed=testbed))
        bot.work()

    with scripted_server() as slack:
        monkeypatch.setenv("PACELINE_SLACK_WEBHOOK", f"{slack.url}/services/hidden")
        trunk(1.0, 0)
        trunk(1.5, 15)
        assert bot.command("notify").exit_code == 0
        slack.script = [Answer(500), Answer(200)]
        trunk(3.0, 30)
        assert "answered 500" in bot.command("check").output
        bot.wait()
        trunk(3.0, 45)
        trunk(1.2, 60)
    refused, accepted = (request.body["text"] for request in slack.requests)
    assert refused == accepted
    assert accepted.count(":x:") == 1
    assert "/event/" in accepted
    assert "&lt;!channel&gt; b" in accepted
    assert "may be the cause: `&lt;!here&gt; 1.5 → 3.0`" in accepted
    assert "hidden" not in caplog.text
