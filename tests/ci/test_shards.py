"""Several jobs of one push: one comment, and one budget of false alarms."""

import random
from datetime import UTC, datetime

import pytest

from paceline.forges import COMMENT_BYTES
from paceline.forges.links import ForgeLinks
from paceline.policy import Policy
from paceline.verdicts.files import compare_paired
from paceline.wire import ResultFile
from paceline_worker.ci import commenting
from paceline_worker.ci.joint_comment import joint_comment
from paceline_worker.ci.shares import Share, newest, shares_in
from tests.support.ci import costs, verdicts
from tests.support.runs import pull_run, sha

SLOWER = costs(a=200, b=100)


def paired(name, ratios, **fields):
    pairs = list(range(len(ratios)))
    baseline = {"samples": [1.0] * len(ratios), "processes": pairs}
    return {"name": name, "samples": ratios, "processes": pairs, "baseline": baseline, **fields}


def share(results, index, count):
    file = ResultFile(results=results, shard={"index": index, "count": count}, started=datetime.now(UTC))
    return Share.of(compare_paired("base", "head", [file], Policy()), [file], "cpu", "job", file.shard)


@pytest.mark.parametrize("is_served", [False, True], ids=["alone", "with a service"])
def test_each_shard_gates_without_waiting_and_the_comment_gathers_them(hosted, project, is_served):
    service = project.env if is_served else {}
    hosted.push(SLOWER)
    assert hosted.on_pull("--shard=1/2", **service).exit_code == 0
    assert "### ⏳ No verdict yet" in hosted.comment
    assert "Still waiting for 1 of 2 shards of default/sizes" in hosted.comment
    assert hosted.on_pull("--shard=2/2", **service).exit_code == 1
    assert ("1 new regression" in hosted.comment, "waiting" in hosted.comment) == (True, False)
    hosted.on_pull("--shard=1/2", **service)  # Run again.
    assert ("1 new regression" in hosted.comment, "</code> (2)" in hosted.comment) == (True, True)

    hosted.push(costs(a=100, b=100))
    hosted.on_pull("--shard=1/2", **service)
    assert "### ⏳ No verdict yet" in hosted.comment


def test_the_jobs_of_two_testbeds_share_the_comment(hosted):
    hosted.push(SLOWER)
    for testbed in ("x86", "arm"):
        hosted.on_pull("--testbed", testbed)
    assert "2 new regressions" in hosted.comment


def test_a_shard_whose_write_another_overwrote_writes_again(hosted, monkeypatch):
    hosted.push(SLOWER)
    hosted.on_pull("--shard=1/2")
    overwrites = [hosted.comment]
    monkeypatch.setattr(
        commenting.time, "sleep", lambda _: overwrites and hosted.forge.comments[0].update(body=overwrites.pop())
    )
    hosted.on_pull("--shard=2/2")
    assert (overwrites, len(shares_in(hosted.comment))) == ([], 2)


def test_two_shards_that_each_created_a_comment_end_in_one_with_both(hosted):
    hosted.push(costs(a=200, b=100, c=100))
    for index in (1, 2):
        earlier, hosted.forge.comments = hosted.forge.comments, []
        hosted.on_pull(f"--shard={index}/3")
        hosted.forge.comments[:0] = earlier
    hosted.on_pull("--shard=3/3")
    assert "</code> (3)" in hosted.comment


BORDERLINE = paired("a", [1.09, 1.1, 1.1, 1.11, 1.12])


def test_a_shard_gets_only_its_part_of_the_false_alarms():
    assert [share([BORDERLINE], 0, count).status for count in (1, 100)] == ["regression", "inconclusive"]


def test_nor_does_the_service_spend_the_part_of_those_that_it_awaits(project):
    for number, count in ((1, 1), (2, 100)):
        project.upload(pull_run(number, 29, [BORDERLINE], shard={"index": 0, "count": count}, paired_with=sha(29)))
    assert [project.get(f"/pulls/{number}")["rows"][0]["verdict"] for number in (1, 2)] == ["regression", "suspect"]


def test_thousands_of_rows_fit_and_are_all_counted_and_the_urgent_ones_are_named():
    noise, comment = random.Random(0), ""
    for index in range(4):
        quiet = [
            paired(f"test_{noise.randbytes(8).hex()}", [noise.gauss(1, 0.002) for _ in range(6)], touched=True)
            for _ in range(500)
        ]
        own = share([*quiet, paired(f"slow_{index}", [2.0, 2.01, 2.02, 2.0], touched=True)], index, 4)
        comment = joint_comment("p", newest([*shares_in(comment), own], "head"), Policy(), ForgeLinks(), None)
        assert len(comment.encode()) < COMMENT_BYTES
    assert "4 new regressions" in comment
    assert "2,004 of 2,004 benchmarks run code that this changes" in comment
    assert all(f"`slow_{index}`" in comment for index in range(4))
    assert "of 2,004 rows" in comment


def test_a_share_is_read_only_from_the_comments_last_line_and_a_damaged_one_is_passed_over():
    comment = joint_comment("p", [share([BORDERLINE], 0, 2)], Policy(), ForgeLinks(), None)
    hidden = comment.splitlines()[-1]
    assert len(shares_in(comment.replace("\n", "\r\n"))) == 1
    assert shares_in(f"| `{hidden}` |") == shares_in(f"{hidden}\nMore") == shares_in(hidden[:60] + " -->") == []


def test_jobs_that_give_their_tool_other_arguments_keep_their_own_rows(hosted):
    hosted.land({"paceline.toml": '[suites.sizes]\ncommand = "cat"', "other.json": costs(c=1)["costs.json"]})
    hosted.push(SLOWER)
    for file in ("costs.json", "other.json"):
        hosted.on_pull("--harness-arg", file)
    assert ("1 new regression" in hosted.comment, "</code> (3)" in hosted.comment) == (True, True)


def test_one_shard_reports_what_none_of_them_has(hosted):
    hosted.land(costs(a=1, b=1, gone=1))
    hosted.push(costs(a=1, b=1))
    assert sorted(verdicts(hosted.on_pull(f"--shard={index}/2")).get("gone", "") for index in (1, 2)) == ["", "missing"]
