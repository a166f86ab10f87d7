import random
import re
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from paceline_report.comment import markdown
from paceline_report.comment.headline import sensitivity
from tests.support.markdown import Rendered
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run

OUR_TAGS = {"h3", "p", "a", "br", "code", "details", "summary", "b", "strong", "em", "sub", "blockquote"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
AWKWARD = "a|b \\| `c` @octocat #1 GH-2 <img src=x> [l](http://e.test) www.e.test $x$ !3 ~y %z *w* </details>\n/close"
SIZES = ("16", "256", "4096", "65536")


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


def comment(project, number=1):
    response = project.request("GET", f"/pulls/{number}/comment")
    assert response.status_code == 200, project.server.log[-3000:]
    return response.text


def busy_results(noise, add=1.0, sort=1.0, instructions=0, errors=()):
    def timed(name, level, **fields):
        if name in errors:
            return {"name": name, "error": "Traceback (most recent call last):\nRuntimeError: CUDA out of memory"}
        level *= noise.gauss(1, 0.005)
        return {"name": name, "samples": [level * share for share in (0.99, 1, 1.04)], **fields}

    functions = {"at::add": 900, "at::empty_strided": 100 + instructions, "malloc": 50}
    return [
        *(timed("add", 1e-6 * add * (1 + n), params={"size": size}) for n, size in enumerate(SIZES)),
        timed("sort", 4e-3 * sort),
        timed("matmul", 2e-3),
        timed("conv2d", 8e-3),
        *(timed(f"steady_{n}", 1e-4) for n in range(20)),
        {
            "name": "dispatch",
            "metric": "instructions",
            "unit": "instructions",
            "samples": [sum(functions.values())],
            "attachments": {"functions": functions},
        },
    ]


@pytest.fixture(scope="module")
def busy(sqlite_server):
    project, noise = sqlite_server.project(policy={"required": [{"testbed": "h100"}]}), random.Random(0)
    project.upload(*(trunk_run(n, busy_results(noise, errors=["conv2d"] * (n in (28, 29)))) for n in range(31)))
    project.upload(pull_run(1, 29, busy_results(noise, 1.3, 0.7, 240, ["matmul", "conv2d"])))
    return comment(project)


def test_the_opening_gives_the_verdict_the_commits_and_what_is_awaited(busy):
    assert busy.splitlines()[1] == "### ❌ 5 new regressions, 1 new failure · 1 improvement · 1 could not be measured"
    assert f"as of commit {sha('pull 1 push 0')[:7]} with merge base {sha(29)[:7]}" in busy
    assert "Still waiting for h100." in busy


def test_only_the_first_group_is_open(busy):
    assert re.findall(r"<details( open)?><summary>(?:<b>\S+ )?(\w+)", busy) == [
        (" open", "New"),
        ("", "Improvements"),
        ("", "Already"),
        ("", "All"),
    ]


def test_parameter_values_fold_into_one_line_with_a_trend(busy):
    page = Rendered(busy)
    name, _, _, change, trend = page.row("add [size=")
    assert "and 3 more" in name
    assert all(f"size={size}" in name for size in SIZES)
    assert re.fullmatch(r"\+3\d%\+\d\d% to \+\d\d%", change)
    assert re.fullmatch("[▁▂]{12} █", trend)
    assert sum(link.endswith("/trend?name=add&testbed=cpu&suite=default") for link in page.links) == 1


def test_a_regression_names_the_functions_that_grew(busy):
    assert Rendered(busy).row("dispatch")[0].endswith("Instructions gained: at::empty_strided +240")


def test_a_failure_shows_its_error_and_trunks_own_says_where_to_rebase(busy):
    assert "RuntimeError: CUDA out of memory" in Rendered(busy).row("matmul")[0]
    assert Rendered(busy).row("conv2d")[-1].endswith("×× ×")
    assert f"rebase onto is {sha(30)[:7]}" in busy


def test_a_clean_pull_request_gets_three_lines_that_say_what_could_have_been_seen(project):
    project.upload(*steady_trunk({"a": 1.0}), pull_run(1, 29, [{"name": "a", "samples": [0.7, 1.0, 1.0, 2.3]}]))
    text = comment(project)
    lines = [line for line in text.partition("<details>")[0].splitlines()[1:] if line]
    assert len(lines) == 3
    assert lines[0] == "### ✅ No new regressions"
    assert re.search(r"A change of \d\.\d% would have been seen", lines[2])
    assert Rendered(text).row("a")[-3:] == ["2.30 s", "1.25 s", "0.800"]


@pytest.mark.parametrize(
    ("touched", "said"),
    [
        ((True, False, False), "3 results did not change. In the 1 that this can reach, a change of 3.0% would have"),
        ((None, False, False), "In the 1 that this can reach"),
        ((False, False, False), "3 results did not change."),
    ],
)
def test_what_could_have_been_seen_is_not_said_of_what_runs_no_changed_code(touched, said):
    unchanged = {"verdict": "unchanged", "unresolved": False}
    rows = [SimpleNamespace(**unchanged, touched=one, detectable=0.6 if one is False else 0.03) for one in touched]
    text = sensitivity(SimpleNamespace(rows=rows))
    assert (said in text, "60%" in text) == (True, False)


def test_excused_rows_are_shown_as_such(sqlite_server):
    project = sqlite_server.project(policy={"mute": ["a"]})
    project.upload(*steady_trunk({"a": 1.0, "b": 1.0, "c": 1.0}), pull_run(1, 29, {"a": 2.0, "b": 1.0, "c": 1.0}))
    text = comment(project)
    assert "✅ No new regressions · 1 muted" in text
    assert "(regression, muted)" in Rendered(text).row("a")[0]


def test_ten_thousand_rows_fit_by_dropping_the_least_important(project):
    def counts(grown):
        return [
            {"name": f"測定 {n} " + "é" * 40, "unit": "B", "samples": [200 if n in grown else 100]}
            for n in range(10_000)
        ]

    project.upload(trunk_run(0, counts(())), pull_run(1, 0, counts({9876})), pull_run(2, 0, counts(range(10_000))))
    for number in (1, 2):
        text = comment(project, number)
        assert 45_000 < len(text.encode()) <= 60_000
        shown = int(re.search(r"\((\d+) of 10,000\)", text)[1])
        assert f"leave out the {10_000 - shown:,} least important" in text
    assert sum("9876" in row[0] for row in Rendered(comment(project)).rows) == 2


def test_names_errors_units_and_testbeds_stay_text(project):
    place = {"testbed": {"name": AWKWARD}, "suite": AWKWARD}
    result = {"name": AWKWARD, "params": {AWKWARD: AWKWARD}, "unit": "@u|<i>", "exact": True}
    project.upload(
        trunk_run(0, [result | {"samples": [1]}, {"name": "b", "samples": [1]}], **place),
        pull_run(
            1,
            1,
            [result | {"samples": [2]}, {"name": "b", "error": AWKWARD.replace("\n", "\r")}],
            **place,
            pull={"base_ancestors": [sha(0)]},
        ),
        pull_run(1, 1, {"c": 1.0}),
    )
    text = comment(project)
    page = Rendered(text)
    assert page.tags <= OUR_TAGS
    assert all(link.startswith(project.server.url) for link in page.links)
    assert not re.search(r"[@#$!~*]|GH-|www\.|%z", page.prose)
    assert not re.search(r"^\s*/", text, re.MULTILINE)
    assert any("<img src=x>" in code for code in page.code)
    assert page.row("b")[2] == "failed"


@given(st.text(st.sampled_from("a`|\\ <>*_[]()&;$#@\n"), min_size=1, max_size=30))
@example("a\\")
@example("\\\\|")
def test_any_text_reads_back_from_a_table_cell(text):
    cells = [markdown.link(markdown.code(text), "https://e.test/a)b"), markdown.prose(text), "end"]
    page = Rendered(f"{markdown.table_head('abc', [])}\n{markdown.table_row(cells)}")
    assert [cell.split() for cell in page.rows[1]] == [text.split() or ["␣"]] * 2 + [["end"]]
    assert page.links == ["https://e.test/a%29b"]
