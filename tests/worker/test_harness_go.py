"""The `go` harness, with the real tool. Benchmarks report their own time, so no noise enters."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paceline.errors import PacelineError
from paceline.wire import Identity, Shard
from paceline_worker.harnesses.tools.go_listing import Survey, filters_in, none_of
from paceline_worker.host.processes import Finished
from tests.support.declared import NEEDS_GO, DeclaredProject, series_of

pytestmark = NEEDS_GO

PRELUDE = """
package {package}

import ("os"; "testing"; "time")

var _, _ = os.Args, time.Second

func spend(b *testing.B, nanoseconds float64) {{
    for i := 0; i < b.N; i++ {{ time.Sleep(time.Millisecond) }}
    b.ReportMetric(nanoseconds, "ns/op")
}}
"""
SHOP = """
func TestNeverRun(t *testing.T) { os.Exit(3) }
func BenchmarkPrice(b *testing.B) { spend(b, Price); b.ReportMetric(7, "widgets/op") }
func BenchmarkSizes(b *testing.B) {
    for _, name := range []string{"size-8", "a b/(c)$; touch x"} {
        b.Run(name, func(b *testing.B) { spend(b, 50) })
    }
}
func BenchmarkData(b *testing.B) {
    data, _ := os.ReadFile("testdata/input")
    spend(b, float64(len(data)))
}
func BenchmarkStock(b *testing.B) {
    if !InStock { b.Fatal("sold out") }
    b.Run("one", func(b *testing.B) { spend(b, 1); b.ReportMetric(2, "shelves/op") })
}
func BenchmarkSkipped(b *testing.B) { b.Skip("needs a till") }
"""
NEW = "func BenchmarkAdded(b *testing.B) { spend(b, 5) }"
TWO = "go test -cpu 2 ./..."


def benchmarks(body, package="shop"):
    return PRELUDE.format(package=package) + body


def library(price=100, in_stock="true", more=""):
    return f"package shop\nconst Price, InStock = {price}, {in_stock}\n{more}"


def label(name, metric="", package="shop"):
    return f"Benchmark{name} [package=example.org/{package}]" + (f" ({metric})" if metric else "")


def new_project(folder, body, command=TWO):
    project = DeclaredProject(folder, harness="go", command=command)
    project.commit({"go.mod": "module example.org\ngo 1.18", "shop/shop.go": library()})
    project.commit({"shop/shop_test.go": benchmarks(body), "shop/testdata/input": "12"})
    return project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("go"), SHOP)
    project.commit(
        {
            "shop/shop.go": library(price=110, in_stock="false"),
            "shop/shop_test.go": benchmarks(SHOP + NEW),
            "shop/testdata/input": "1234",
            "till/till_test.go": benchmarks("func BenchmarkPrice(b *testing.B) { spend(b, 9) }", "till"),
        }
    )
    return project


@pytest.mark.parametrize(
    ("flags", "declared"),
    [
        ("-bench=.", {}),
        ("-bench='Price|Sizes/8' -benchmem -cpu 1,3", {}),
        ("-bench='Price|Sizes'", {"rename": [["/.*", ""]], "better": {"widgets/op": "higher"}}),
    ],
)
def test_run_gives_the_series_of_an_upload(project, flags, declared):
    command = f"go test {flags} -run=none -benchtime=2x ./..."
    uploaded = project.uploaded(command, **declared)
    measured = project.run({"command": command, **declared})
    assert series_of(measured.results.values()) == series_of(uploaded)
    for result in uploaded:
        if result.metric == "time":
            own = measured.results[str(result.identity)]
            assert (own.value, own.error) == (result.value, result.error)
    assert re.fullmatch(r"1\.[\d.]+", measured.files[0].testbed.facts["go"])
    assert project.untracked() == []


def test_the_heads_benchmarks_measure_both_sides(project):
    measured = project.ab(declared={"args": ["-benchtime=1x"]})
    assert measured.verdicts == {
        label("Price-2"): "regression",
        label("Price-2", "widgets/op"): "unchanged",
        label("Sizes/size-8-2"): "unchanged",
        label("Sizes/a_b/(c)$;_touch_x-2"): "unchanged",
        label("Data-2"): "unchanged",
        label("Stock/one-2"): "failure",
        label("Stock/one-2", "shelves/op"): "failure",
        label("Added-2"): "unchanged",
        label("Price-2", package="till"): "unchanged",
    }
    assert measured.results[label("Stock/one-2")].error.endswith("sold out")
    assert f"Skipped {label('Skipped-2')}: needs a till" in measured.notes


def test_a_job_and_a_shard_get_only_their_own(project):
    wanted = Identity.of("Cost-2", {"package": "example.org/shop"}, "widgets/op")
    measured = project.run({"rename": ["BenchmarkPrice", "Cost"]}, identities=[wanted], rounds=2, min_samples=4)
    assert {one.identity.benchmark for one in measured.results.values()} == {wanted.benchmark}
    assert measured.results[str(wanted)].processes == [0, 0, 1, 1]
    second = project.run(patterns=["sizes"], shard=Shard(index=1, count=2))
    assert list(second.results) == [label("Sizes/a_b/(c)$;_touch_x-2")]


def test_cores_pins_and_go_names_what_it_sees(project):
    measured = project.run({"command": "go test -bench Added", "cwd": "shop", "cores": 1})
    assert list(measured.results) == [label("Added")]


def test_a_panic_that_the_process_outruns_is_still_found():
    printed = b"pkg: x\nBenchmarkM\nBenchmarkM/p\nBenchmarkM/p-2 \t       1\nPASS\n"
    survey = Survey(lambda _: Finished(printed, b"", None))
    survey.explore("BenchmarkM", [])
    assert (survey.benchmarks, survey.failed) == (["BenchmarkM/p"], {"BenchmarkM/p"})


def test_a_panic_or_a_hang_costs_only_its_own_benchmark(tmp_path):
    body = """
    func BenchmarkMixed(b *testing.B) {
        // In its own goroutine, a panic would race with the benchmarks that follow.
        b.Run("panics", func(b *testing.B) { go func() { panic("boom") }(); time.Sleep(time.Hour) })
        b.Run("group", func(b *testing.B) {
            b.Run("exits", func(b *testing.B) { os.Exit(4) })
            b.Run("exits-not", func(b *testing.B) { spend(b, 1) })
        })
        b.Run("later", func(b *testing.B) {
            if b.N > 1 { go func() { panic("too many") }(); time.Sleep(time.Hour) }
            spend(b, 1)
        })
        b.Run("filtered", func(b *testing.B) { spend(b, 1) })
        b.Run("pan", func(b *testing.B) { spend(b, 1) })
    }
    func BenchmarkHangs(b *testing.B) { time.Sleep(time.Hour) }
    """
    project = new_project(tmp_path, body, f"{TWO} -bench './^[^f]'")
    errors = {name: one.error for name, one in project.run(hang_timeout=2).results.items()}
    assert errors.pop(label("Mixed/panics-2")).endswith("panic: boom")
    assert errors.pop(label("Mixed/later-2")).endswith("panic: too many")
    assert errors.pop(label("Mixed/group/exits-2")).endswith("exited with status 4)")
    assert errors.pop(label("Hangs-2")).endswith("took longer than 2 s)")
    assert errors == {label("Mixed/group/exits-not-2"): None, label("Mixed/pan-2"): None}


def test_set_up_is_not_taken_for_what_an_iteration_allocates(tmp_path):
    body = """
    var kept []*[64]byte
    func BenchmarkSetUp(b *testing.B) {
        kept = make([]*[64]byte, 100)
        for i := range kept { kept[i] = new([64]byte) }
        spend(b, 1e6)
    }
    """
    project = new_project(tmp_path, body, f"{TWO} -benchmem")
    assert project.run().results[label("SetUp-2", "allocs/op")].samples == [0]


def test_a_base_that_lacks_what_the_head_calls_or_a_head_that_cannot_start(tmp_path):
    body = "func BenchmarkPrice(b *testing.B) { spend(b, Price) }\n"
    project = new_project(tmp_path, body, f"{TWO} -benchtime=1x")
    newer = benchmarks(body + "func BenchmarkTax(b *testing.B) { spend(b, Tax) }")
    project.commit({"shop/shop.go": library(more="const Tax = 3"), "shop/shop_test.go": newer})
    measured = project.ab()
    assert measured.verdicts == {label("Price-2"): "unchanged", label("Tax-2"): "added"}
    assert any("measured with its own" in note for note in measured.notes)

    project.commit({"shop/shop.go": library(more='const Tax = 3\nfunc init() { panic("closed") }')})
    measured = project.ab()
    assert measured.verdicts == {label("Price-2"): "failure", label("Tax-2"): "failure"}
    assert "panic: closed" in measured.results[label("Tax-2")].error
    with pytest.raises(PacelineError, match="own cannot list its benchmarks: panic: closed"):
        project.run()


def test_says_what_is_missing(project, monkeypatch):
    def missing(**declared):
        suite = project.suite(**declared)
        return suite.harness.missing(suite)

    assert missing() is None
    assert missing(command="cd shop && GOGC=off go test") is None
    assert "must run `go test`" in missing(command="make bench")
    monkeypatch.setenv("PATH", "/nowhere")
    assert "needs go, which is not on the PATH: install Go" in missing()


def test_a_filter_is_split_as_go_splits_it():
    assert list(filters_in(r"A/(b|c/d)|[/|]\/e/")) == [["A", "(b|c/d)"], [r"[/|]\/e", ""]]


@given(st.sets(st.text("a.]-", max_size=3), min_size=1), st.text("a.]-", max_size=4))
def test_none_of_matches_every_other_text(names, text):
    in_python = re.sub(r"\\x\{(\w+)\}", r"\\x\1", none_of(names))
    assert bool(re.search(in_python, text)) == (text not in names)
