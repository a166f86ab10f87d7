import pytest

from paceline_app.analysis import sizes
from paceline_app.web.charts.labels import shortened


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["512B", "4KB", "64KB", "1MB", "16MB"], [512, 4e3, 64e3, 1e6, 16e6]),
        (["512", "4 KiB", "1 GiB"], [512, 4096, 2**30]),
        (["-2", "-1", "0", "1"], [-2, -1, 0, 1]),
        (["dim=-1", "dim=2"], [-1, 2]),
        (["size-16", "size-1_024"], [16, 1024]),
        (["500", "10k", "1M"], [500, 1e4, 1e6]),
        (["250ms", "1s"], [0.25, 1]),
        (["1e-3", ".5", "2**10", "10^6"], [0.001, 0.5, 1024, 1e6]),
        (["0.05", "0.10", "0.25"], [0.05, 0.1, 0.25]),
        (["(16,)", "(1024,)"], [16, 1024]),
        (["2 threads", "16 threads"], [2, 16]),
    ],
)
def test_sizes_are_read_with_their_signs_and_units(values, numbers):
    found = sizes.as_numbers(values[::-1])
    assert (list(found), list(found.values())) == (values, pytest.approx(numbers))


@pytest.mark.parametrize(
    "values",
    [
        ["1x64", "1x512", "2x8"],
        ["float16", "float32", "int8"],
        ["torch.float16", "torch.float64"],
        ["[128,256]", "[128,512]"],
        ["3.9", "3.10", "3.11"],
        ["1.9.0", "1.10.0"],
        ["512B", "1MB", "auto"],
        ["m=1", "n=2"],
        ["7B", "125M"],
        ["4KB", "5ms"],
        ["9" * 400, "x"],
    ],
)
def test_whatever_else_is_a_category_in_a_natural_order(values):
    assert sizes.as_numbers(values) is None
    assert sizes.in_order(values[::-1]) == values


def test_two_spellings_of_one_size_do_not_share_a_place():
    assert sizes.as_numbers(["1000B", "1KB"]) is None


def test_long_names_keep_the_part_that_differs():
    path = "benchmarks/common/common_ops_test.py::TestOperations::test_"
    tail = "_of_a_nested_tensordict_in_place_with_a_lock[compiled]"
    names = [f"{path}{word}{tail}" for word in ("stack", "unbind")] + [f"{path}stack{tail}2", "short"]
    stack, unbind, longer, short = found = shortened(names)
    assert ("stack" in stack, "unbind" in unbind, longer[-1], short) == (True, True, "2", "short")
    assert len(set(found)) == 4
    assert max(map(len, found)) <= 44
