import sys

import click
import pytest

from paceline.compare_table import significant_figures
from paceline.policy import Policy
from paceline.verdicts import compare_files
from paceline.verdicts.files import compare_paired
from paceline.wire import Result, ResultFile
from paceline_worker.display.pivot import print_pivot
from paceline_worker.display.profiles import print_profile_changes
from tests.support.profiles import side


def add(threads, variant, size, *samples, **fields):
    params = {"sub_label": variant, "description": size, "num_threads": threads}
    return Result(name="add", params=params, samples=list(samples) or None, **fields)


FILE = ResultFile(
    results=[
        add(16, "plain", "small", 3e-6),
        add(2, "plain", "small", 1.234e-6, 1.234e-6, processes=[0, 1]),
        add(2, "plain", "large", 1.2e-3, 1.5e-3, 1.8e-3),
        add(2, "extra", "small", 2.5e-6),
        add(2, "extra", "large", error="Traceback\nRuntimeError: no"),
        Result(name="a\x1b[2J", metric="peak_memory", unit="B", samples=[64]),
    ]
)


def test_the_pivot_has_a_table_for_each_label_and_a_column_for_each_description(capsys):
    print_pivot(FILE)
    assert capsys.readouterr().out.splitlines() == [
        "add, in µs",
        "num_threads  sub_label  small   large",
        "2            plain      1.234   2,000",
        "2            extra        2.5  failed",
        "16           plain        3.0",
        "",
        r"a\x1b[2J (peak_memory), in B",
        "peak_memory",
        "         64",
        "",
        "add [description=large, num_threads=2, sub_label=extra]: RuntimeError: no",
    ]


def test_a_terminal_gets_the_best_in_green_and_what_is_far_from_it_in_red(capsys, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_pivot(FILE)
    out = capsys.readouterr().out
    assert click.style("1.234", fg="green") in out
    assert click.style("2.5", fg="red") in out
    assert " 3.0\n" in out  # It has no rival at its number of threads.


@pytest.mark.parametrize(("step", "figures"), [(0.3, 1), (0.03, 2), (0.003, 3), (0, 4)])
def test_figures_follow_how_far_processes_disagree_however_steady_each_is(step, figures):
    samples = [1 + process * step for process in range(5) for _ in range(50)]
    result = Result(name="a", samples=samples, processes=[process for process in range(5) for _ in range(50)])
    assert significant_figures(result) == figures


def printed_under_comparison(capsys, before, after):
    base, head = (
        ResultFile(results=[Result(name="a", metric="instructions", unit="instructions", samples=[n], attachments=own)])
        for n, own in ((1000, before), (1500, after))
    )
    print_profile_changes(compare_files(base, head, Policy()), [head], base.results)
    return [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith(" ")]


def test_a_regression_lists_the_functions_that_grew_the_largest_first(capsys):
    before, after = {"same": 500, "more": 400, "gone": 100}, {"same": 501, "more": 600, "new": 399}
    lines = printed_under_comparison(capsys, {"functions": before}, {"functions": after})
    assert lines == [["+399", "new"], ["+200", "more"]]


def test_a_regression_lists_the_operators_whose_calls_or_time_changed(capsys):
    def table(**costs):
        return {"operators": {name: {"calls": calls, "seconds": seconds} for name, (calls, seconds) in costs.items()}}

    before, after = table(same=(1, 1), slower=(1, 1), gone=(2, 0.001)), table(same=(1, 1.01), slower=(1, 2))
    assert [line[:4] for line in printed_under_comparison(capsys, before, after)] == [
        ["gone", "2", "→", "0"],
        ["slower", "1", "→", "1"],
    ]


@pytest.mark.parametrize(
    ("head", "operator", "fields", "is_listed"),
    [
        (2e-3, (1, 1.1e-3), {"touched": True}, True),
        (2e-3, (2, 1e-4), {"touched": True, "causes": []}, True),
        (2e-3, (1, 1.1e-3), {"touched": False}, False),
        (2e-3, (1, 1.1e-3), {"touched": True, "causes": []}, False),
        (2e-3, (1, 2e-4), {"touched": True}, False),  # Doubled, and a tenth of the slowdown.
        (2e-3, (1, 1e-5), {"touched": True}, False),
        (2e-3, (1.02, 1e-4), {"touched": True}, False),
        (1e-3, (1, 1.1e-3), {"touched": True}, False),
    ],
)
def test_an_operators_time_is_listed_only_where_it_bears_out_a_proven_change(capsys, head, operator, fields, is_listed):
    def measured(seconds, calls, spent):
        return side(seconds, None) | {"attachments": {"operators": {"aten::add": {"calls": calls, "seconds": spent}}}}

    file = ResultFile(
        results=[Result(name="a", **measured(head, *operator), baseline=measured(1e-3, 1, 1e-4), **fields)]
    )
    print_profile_changes(compare_paired("base", "head", [file], Policy()), [file])
    assert ("aten::add" in capsys.readouterr().out) == is_listed


def test_attachments_of_another_shape_are_passed_over(capsys):
    odd = {"functions": ["a"], "operators": {"a": 1, "b": {"calls": "many"}}}
    assert printed_under_comparison(capsys, odd, odd) == []
