import pytest

from paceline.errors import PacelineError
from tests.support.formats import notes, reading, results, sample, values

CART, SEARCH = "[package=example.com/shop/cart]", "[package=example.com/shop/search]"


def test_go_pools_repeats_within_each_package():
    found = results(sample("go.txt"))
    assert found[f"BenchmarkEncode-2 {CART}"].samples == pytest.approx([43.67e-9, 69.81e-9])
    assert found[f"BenchmarkEncode-2 {SEARCH}"].samples == pytest.approx([1140e-9, 1799e-9])
    directions = {result.metric: result.direction for result in found.values()}
    assert directions == {
        "time": "lower",
        "MB/s": "higher",
        "orders/s": "higher",
        "B/op": "lower",
        "allocs/op": "lower",
    }


def test_go_finds_figures_that_a_benchmarks_output_pushed_away():
    assert results(sample("go.txt"))[f"BenchmarkChatty-2 {CART}"].samples == pytest.approx([631.1e-9, 298e-9])
    assert values("BenchmarkA-2 \tloaded 3 items     100\t 5 ns/op\t 1 B/op\ngoos: linux\n")["BenchmarkA-2"] == 5e-9


def test_go_failures_have_the_names_that_their_results_would_have():
    assert {name: result.error for name, result in results(sample("go.txt")).items() if result.error} == {
        f"BenchmarkTax/reduced-2 {CART}": "cart_test.go:7: wrong sum",
        f"BenchmarkLate-2 {CART}": "cart_test.go:8: overflow",
        f"BenchmarkCrash-2 {SEARCH}": "panic: boom",
    }


def test_go_json_gives_the_identities_of_plain_output():
    found = results(sample("go.jsonl"))
    assert found.pop(f"example.com/shop/cart {CART}").error.endswith("exit status 1")
    assert found.keys() == {name for name in results(sample("go.txt")) if name.startswith("BenchmarkEncode")}
    assert found[f"BenchmarkEncode-2 {CART}"].samples == pytest.approx([135.2e-9, 58.99e-9])
    assert "skipped by the tool: BenchmarkRemote" in notes(sample("go.jsonl"))


def test_go_unit_lines_give_directions_and_time_need_not_come_first():
    found = results("Unit hits better=higher\nBenchmarkA 10 3 hits 7 ns/op\n")
    assert (found["BenchmarkA (hits)"].direction, found["BenchmarkA"].value) == ("higher", 7e-9)


def test_go_names_a_bad_value_and_keeps_the_rest():
    text = "BenchmarkA 10 NaN ns/op 3 B/op\nBenchmarkB 10 2 ns/op\n"
    assert values(text) == {"BenchmarkA (B/op)": 3, "BenchmarkB": 2e-9}
    assert notes(text).startswith("BenchmarkA: left out 'NaN'")


def test_libtest_lines_with_commas_split_lines_and_failures():
    assert values(sample("rust.txt")) == pytest.approx(
        {"cart::total": 1204.75e-9, "cart::tax": None, "Parse [big] (cold)": 3268e-9}
    )
    assert results(sample("rust.txt"))["cart::tax"].error == "FAILED"


def test_criterions_default_report_gives_its_middle_estimate():
    assert values(sample("rust-criterion.txt")) == pytest.approx(
        {"load": 1.002e-3, "search/a name too long for its line": 410e-9}
    )


def test_a_custom_criterion_measurement_keeps_its_unit():
    assert values("test a ... bench: 12 cycles/iter (+/- 1)\n") == {"a (cycles/iter)": 12}


@pytest.mark.parametrize(
    "text",
    [
        "BenchmarkA 10 2 ns/op\nBenchmarkB 10 12",
        "BenchmarkA 10 2 ns/op\nBenchmarkB 10 12 ns/",
        "test a ... bench: 1 ns/iter (+/- 1)\ntest b ... bench: 1,2",
        "a   time:   [1 ns 2 ns 3 ns]\nb   time:   [1 ns 2",
    ],
)
def test_output_that_ends_within_a_result_is_refused(text):
    with pytest.raises(PacelineError, match="cut off in line 2"):
        reading(text)
