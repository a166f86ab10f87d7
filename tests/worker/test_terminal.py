import io
import sys

from paceline.comparison import Baseline, Comparison, Row
from paceline.wire import ResultFile
from paceline_worker.display.terminal import note, print_comparison, print_results


def row(name, verdict="unchanged", change=0.0, **more):
    fields = {"testbed": "cpu", "suite": "ops", "params": {}, "metric": "time", "unit": "s", "reason": "why", **more}
    return Row(name=name, verdict=verdict, base=1e-6, head=1e-6 * (1 + change), change=change, **fields)


def test_a_comparison_leads_with_what_needs_attention(capsys):
    rows = [
        row("same"),
        row("muted", "regression", 0.9, excused="muted"),
        row("faster", "improvement", -0.4),
        row("slow", "regression", 0.2, interval=(0.17, 0.23), params={"size": "16"}),
        row("slower", "regression", 0.4),
    ]
    baselines = [Baseline(testbed="cpu", suite="ops", commit="c" * 40, exact=False)]
    print_comparison(Comparison.of("a" * 40, "b" * 40, rows, baselines=baselines, awaiting=["gpu"], notes=["A note."]))
    assert capsys.readouterr().out.splitlines() == [
        "Regression: 3 regressions (1 muted), 1 improvement, 1 unchanged",
        "Base aaaaaaa, head bbbbbbb",
        "",
        "Verdict             Benchmark          Base     Head  Change  95% interval",
        "regression          slower          1.00 µs  1.40 µs    +40%             –  why",
        "regression          slow [size=16]  1.00 µs  1.20 µs    +20%  +17% to +23%  why",
        "improvement         faster          1.00 µs   600 ns    −40%             –  why",
        "regression (muted)  muted           1.00 µs  1.90 µs    +90%             –  why",
        "unchanged           same            1.00 µs  1.00 µs      0%             –",
        "",
        "cpu/ops: the base was not measured, so its ancestor ccccccc stands in.",
        "A note.",
        "Waiting for: gpu.",
    ]


def test_many_unchanged_rows_are_counted_unless_asked_for(capsys):
    comparison = Comparison.of("a", "b", [row(f"bench{n}") for n in range(40)])
    print_comparison(comparison)
    folded = capsys.readouterr().out
    assert "40 unchanged rows are not shown" in folded
    assert "bench" not in folded
    print_comparison(comparison, every_row=True)
    assert "bench39" in capsys.readouterr().out


def test_names_stay_whole_and_stay_text(capsys):
    name = "[bold]x[/bold] :smile: " + "n" * 300
    print_comparison(Comparison.of("a", "b", [row(name + "\x1b[2J\n::error::", "suspect")]))
    note("a\x1b[2Jb")
    out, err = capsys.readouterr()
    assert name + r"\x1b[2J\n::error::" in out
    assert err == "a\\x1b[2Jb\n"


def test_a_narrow_terminal_puts_the_numbers_below_a_long_name(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "70")
    monkeypatch.setenv("NO_COLOR", "1")
    print_comparison(Comparison.of("a", "b", [row("z" * 50, "regression", 0.2), row("short")]))
    assert capsys.readouterr().out.splitlines()[3:] == [
        "Verdict     Benchmark     Base     Head  Change",
        "regression  " + "z" * 50,
        "                       1.00 µs  1.20 µs    +20%",
        "            why",
        "unchanged   short      1.00 µs  1.00 µs      0%",
    ]


def test_results_show_values_and_errors_even_where_only_ascii_can_be_printed(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    results = [
        {"name": "add", "samples": [0.9e-3, 1e-3, 1.1e-3, 1.2e-3, 1.3e-3]},
        {"name": "größe", "error": "Traceback:\n  ...\nMemoryError: too big\n"},
    ]
    print_results(ResultFile(results=results))
    assert stream.buffer.getvalue().decode().splitlines() == [
        "Benchmark    Value  Spread  Samples",
        "add        1.10 ms   ~9.1%        5",
        "gr??e       failed                   MemoryError: too big",
    ]
