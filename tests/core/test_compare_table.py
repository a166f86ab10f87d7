import dataclasses
import itertools
import random
import re

import pytest
from torch.utils.benchmark import Compare, Measurement, TaskSpec

from paceline.compare_table import entries_of, lay_out
from paceline.evidence import Series
from paceline.formats import read_measurements
from paceline.wire import Result

COLOURS = {"\033[92m": "best", "\033[34m": "near", "\033[91m": "far", "\033[31m": "very far"}


def tables_of(results, across=None):
    return lay_out(entries_of([(index, Series.of(one), one.value) for index, one in enumerate(results)]), across)


def measurements(seed):
    """Each task twice, out of order, with some cells empty."""
    noise, scale = random.Random(seed), 10.0 ** (seed - 7)
    found = []
    tasks = itertools.product(("mul", "add"), ("zeta", "master"), ("y + 0", "x"), ("big", "1", "small"), (16, 2))
    for label, env, sub_label, description, threads in (task for task in tasks if noise.random() > 0.1):
        level, spread = scale * 1.5 ** noise.uniform(1, 6), 10 ** noise.uniform(-4, -0.7)
        spec = TaskSpec(
            "f()", "", label=label, sub_label=sub_label, description=description, env=env, num_threads=threads
        )
        found += [Measurement(n, [n * level * noise.gauss(1, spread) for _ in range(9)], spec) for n in (10, 100)]
    return found


def printed_by_torch(found, rowwise):
    """For each table: its label, unit and columns, and each row's threads, env, name and cells."""
    compare = Compare(found)
    compare.trim_significant_figures()
    compare.colorize(rowwise)
    for text in re.split(r"(?m)^(?=\[-)", str(compare))[1:]:
        title, heading, *lines, unit = filter(None, text.splitlines())
        rows, threads, env = [], None, None
        for line in lines:
            if group := re.match(r"(\d+) threads", line):
                threads = group[1]
                continue
            label, *cells = line.split("|")
            named, name = re.fullmatch(r"\s*(?:\((\w+)\))?\s*(.*?)\s*", label).groups()
            env = named or env
            ranks = [next((rank for code, rank in COLOURS.items() if code in cell), None) for cell in cells]
            rows.append(((threads, env, name), [re.sub(r"\033\[\d+m", "", cell).strip() for cell in cells], ranks))
        yield title.strip("[-] "), unit[-4:-2].strip("("), [each.strip() for each in heading.split("|")[1:]], rows


@pytest.mark.parametrize(("seed", "rivals"), [(0, "column"), (1, "row"), (3, "column"), (5, "row"), (7, "column")])
def test_the_layout_the_unit_the_digits_and_the_colours_are_torchs(seed, rivals):
    found = measurements(seed)
    results = read_measurements(map(dataclasses.asdict, found)).file.results
    figures = {
        (one.label, str(one.num_threads), one.env, one.sub_label, one.description): one
        for one in Measurement.merge(found)
    }
    checked = 0
    for table, (label, unit, columns, rows) in zip(
        tables_of(results), printed_by_torch(found, rivals == "row"), strict=True
    ):
        assert (table.series.identity.name, table.label.replace("µ", "u"), table.grid.columns) == (label, unit, columns)
        assert list(table.grid.lines) == [labels for labels, _, _ in rows]
        for labels, cells, ranks in rows:
            line = table.grid.lines[labels]
            for column, text, rank in zip(columns, cells, ranks, strict=True):
                assert (column in line) == bool(text)
                if not text:
                    continue
                ours = table.text(results[line[column].source]).replace(",", "")
                merged = figures[label, *labels, column]
                assert float(ours) == float(f"{merged.median / table.divisor:.{merged.significant_figures}g}")
                # torch then cuts a whole column to its least precise cell's decimals.
                assert abs(float(ours) - float(text)) <= 0.501 * 10 ** -len(text.partition(".")[2])
                is_alone = rivals == "row" and len(line) == 1
                assert table.ranks(rivals).get(line[column].source) == (None if is_alone else rank)
                checked += 1
    assert checked == len(results) > 35


def test_one_sample_of_a_timer_does_not_pass_for_four_figures():
    result = Result(name="a", params={"num_threads": "1"}, samples=[0.2534])
    assert tables_of([result])[0].text(result) == "250"


def test_another_tools_results_get_a_parameter_that_fits_across_and_their_own_direction():
    results = [
        Result(name="parse", params={"impl": impl, "size": str(size)}, unit="ops/s", samples=[rate * size])
        for impl, rate in (("old", 1), ("new", 3))
        for size in range(1, 100)
    ]
    [table] = tables_of(results)
    assert [table.heading(column) for column in table.grid.columns] == ["impl=old", "impl=new"]
    assert [table.ranks("row")[source] for source in (0, 99)] == ["far", "best"]
    assert tables_of(results, "size")[0].grid.across == "impl"  # 99 columns are too many.


def test_nanoseconds_that_no_timer_measured_keep_their_digits_and_their_order():
    results = [Result(name="a", params={"n": str(n)}, samples=[n * 1.23e-9] * 5) for n in (1, 3)]
    [table] = tables_of(results)
    assert [table.text(one) for one in results] == ["1.230", "3.690"]
    assert table.ranks("row") == {0: "best", 1: "far"}


def test_no_result_hides_another():
    variants = [{"a": ""}, {"b": ""}, {"a": "", "b": ""}, {"a": "1"}, {"description": "1"}, {}]
    [table] = tables_of([Result(name="x", params=params, samples=[1]) for params in variants])
    assert sorted(entry.source for line in table.grid.lines.values() for entry in line.values()) == list(range(6))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["BM_copy/8/threads:2", "BM_copy/64/threads:2"], [("BM_copy", ["arg1=8", "arg1=64"], [("2",)])]),
        (["Sort/size=1/gc", "Sort/size=2/gc"], [("Sort", ["size=1", "size=2"], [("gc",)])]),
        (["a/b.py::t[1e-05--1]", "a/b.py::t[1e-05-2]"], [("a/b.py::t", ["arg2=-1", "arg2=2"], [("1e-05",)])]),
        *(
            (whole, [(name, ["time"], [()]) for name in whole])
            for whole in (
                ["a/b.py::t", "a/b.py::u"],
                ["read/1", "write/1"],
                ["x/n=1", "x/n:1"],
                ["x/n=1/n=2", "x/n=1/n=3"],
            )
        ),
    ],
)
def test_arguments_in_names_make_a_table_where_that_loses_nothing(names, expected):
    tables = tables_of([Result(name=name, samples=[1]) for name in names])
    found = [
        (one.series.identity.name, list(map(one.heading, one.grid.columns)), list(one.grid.lines)) for one in tables
    ]
    assert found == expected


def test_timers_with_no_label_share_a_table_as_in_torch_and_labels_keep_their_own():
    statements = ["torch.add(x, y)", "x+y", "x @ y", "x - y", "x[0]"]
    labels = ["add", "Batched dot(x)", "conv2d (fp16)", "multiply-add", "Add - float32", "read / write"]
    specs = [TaskSpec(stmt, "", description=size) for stmt in statements for size in ("small", "big")]
    specs += [TaskSpec("f()", "", label=label, description="small") for label in labels]
    found = [Measurement(1, [1e-3 * place] * 5, spec) for place, spec in enumerate(specs, 1)]
    ours, *others = tables_of(read_measurements(map(dataclasses.asdict, found)).file.results)
    _, _, columns, rows = next(printed_by_torch(found, rowwise=False))
    assert ours.grid.columns == columns
    assert [statement for _, statement in ours.grid.lines] == [name for (*_, name), _, _ in rows] == statements
    assert [table.series.identity.name for table in others] == labels


def test_a_slash_in_a_lone_name_is_no_argument():
    [table] = tables_of([Result(name="I/O", params={"size": size}, samples=[1]) for size in ("1", "2")])
    assert table.series.identity.name == "I/O"
