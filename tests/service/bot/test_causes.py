"""Causes in the comment, and beside their lines in a check."""

import pytest

from paceline.causes.wording import NOTHING_NAMED
from tests.support.markdown import Rendered
from tests.support.profiles import AWKWARD_CAUSE, CAUSE, SENTENCE, explained
from tests.support.runs import pull_run, sha

as_an_app = pytest.mark.parametrize("bot", ["app-sqlite"], indirect=True)


def commented(bot, *results, **fields):
    bot.upload(pull_run(1, 29, list(results), paired_with=sha(29), **fields))
    bot.work()
    [body] = bot.forge.said(1)
    return Rendered(body)


def lines_linked(comment):
    return [link for link in comment.links if "/blob/" in link]


@pytest.mark.parametrize(("bot", "blob"), [("token-sqlite", "blob"), ("gitlab-sqlite", "-/blob")], indirect=["bot"])
def test_the_comment_gives_the_top_cause_linked_to_the_heads_line(bot, blob):
    head = bot.forge.push(1)
    bot.configure(repository_url="https://code.test/acme/lib")
    in_library = CAUSE | {"file": "torch/nn/linear.py", "in_project": False, "callee": None, "changed": False}
    comment = commented(bot, explained(), explained("quiet", causes=[]), explained("outside", causes=[in_library]))
    assert SENTENCE in comment.row("fill")[0]
    assert NOTHING_NAMED in comment.row("quiet")[0]
    assert "(torch/nn/linear.py:24), which is unchanged." in comment.row("outside")[0]
    at_head = f"https://code.test/acme/lib/{blob}/{head}"
    assert lines_linked(comment) == [f"{at_head}/lib/checks.py#L7", f"{at_head}/lib/table.py#L24"]


@as_an_app
def test_lines_are_those_of_the_merge_commit_that_ci_measured(bot):
    comment = commented(bot, explained(), commit={"sha": sha("merge")}, pull={"head": bot.forge.push(1)})
    assert lines_linked(comment)[1].endswith(f"/blob/{sha('merge')}/lib/table.py#L24")


@as_an_app
def test_variants_fold_only_with_those_of_the_same_cause(bot):
    bot.forge.push(1)
    other = explained("fill[4]", causes=[CAUSE | {"function": "other"}])
    comment = commented(bot, *(explained(f"fill[{n}]") for n in range(3)), other)
    assert "and 2 more" in comment.row("fill[0]")[0]
    assert "from other" in comment.row("fill[4]")[0]


@as_an_app
def test_the_check_annotates_each_line_once_and_follows_the_causes(bot):
    bot.forge.push(1)
    commented(bot, explained("x", causes=None), explained("y", causes=None))
    assert bot.forge.annotations == []
    commented(bot, explained("x"), explained("y"))
    where = {"path": "lib/table.py", "start_line": 24, "end_line": 24, "annotation_level": "failure"}
    expected = where | {"title": "2 regressions", "message": f"x: +90%. {SENTENCE}\ny: +90%. {SENTENCE}"}
    assert bot.forge.annotations == [expected]
    bot.wait(reconciling=True)
    assert len(bot.forge.reports) == 2
    bot.request("POST", "/pulls/1/accept", json={"note": "Safer"}).raise_for_status()
    bot.work()
    assert bot.forge.annotations == []


@as_an_app
def test_a_check_keeps_within_githubs_limits_and_a_cause_stays_text(bot):
    bot.forge.push(1)
    many = [explained(f"{n}{'é' * 900}", causes=[AWKWARD_CAUSE | {"line": n}]) for n in range(1, 53)]
    comment = commented(bot, *many)
    assert len(bot.forge.annotations) == 50
    assert all(each["message"].isprintable() for each in bot.forge.annotations)
    assert "img" not in comment.tags
    assert "@team" not in comment.prose
    assert not [link for link in comment.links if link.startswith("https://evil.test")]
    assert {len(row) for row in comment.rows if "was changed" in row[0]} == {5}


@as_an_app
def test_a_refused_annotation_does_not_hold_up_the_check(bot):
    head = bot.forge.push(1)
    commented(bot, explained(causes=[CAUSE | {"file": "refused"}]))
    assert (bot.forge.reports, bot.forge.annotations) == ([(head, "failure")], [])
