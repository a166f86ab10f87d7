"""Whole outputs of the terminal's tables. After a change that is meant, run with UPDATE_GOLDEN=1 and read the diff."""

import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline.comparison import Baseline, Comparison
from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.wire import Identity, ResultFile
from paceline_worker.display.pivot import print_pivot
from paceline_worker.display.terminal import print_comparison, print_results
from tests.support.evidence import FAILED, evidence
from tests.support.golden import assert_matches_file

GOLDEN = Path(__file__).with_name("golden")


def assert_golden(name, output):
    assert_matches_file(output, GOLDEN / f"{name}.txt")


@pytest.fixture
def every_verdict():
    heads = {"steady": 1, "slower": 1.3, "a_bit_slower": 1.035, "faster": 0.5, "broken": FAILED, "removed": np.nan}
    heads |= {"new": 1, "broken_on_trunk": FAILED, "flaky": FAILED, "muted": 2, "行列": 1, "also_steady": 1.001}
    history = 1 + 0.01 * np.sin(np.outer(np.arange(30), np.linspace(0.9, 2.9, len(heads))))
    history[:, 6], history[-1, 7], history[[10, 20], 8] = np.nan, FAILED, FAILED
    identities = [Identity(name, (("size", "16"),), "time") for name in heads]
    streams = [
        evidence(history * 1e-3, np.array(list(heads.values())) * 1e-3, identities=identities),
        evidence([[1.0]], [1.0], testbed="gpu", hosts=[("x", "A100", None)], head_hosts=[("x", "H100", None)]),
    ]
    judgement = judge(streams, Policy(mute=["muted"]))
    baselines = [Baseline(testbed="gpu", suite="ops", commit="c" * 40, exact=False)]
    return Comparison.of("a" * 40, "b" * 40, judgement.rows, baselines=baselines, awaiting=["tpu"])


def test_every_verdict_in_a_pipe(every_verdict, capsys):
    assert len(every_verdict.counts) == 10
    print_comparison(every_verdict)
    assert_golden("every_verdict", capsys.readouterr().out)


def test_every_verdict_on_a_narrow_terminal(every_verdict, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "90")
    monkeypatch.setenv("NO_COLOR", "1")
    print_comparison(every_verdict)
    assert_golden("every_verdict_narrow", capsys.readouterr().out)


def test_two_files_with_tiny_samples_zeros_and_pairs(tmp_path, monkeypatch):
    pairs = {"processes": [0, 1, 2, 3, 4, 5]}
    before, after = [1.0, 1.01, 0.99, 1.0, 1.02, 1.0], [1.2, 1.22, 1.19, 1.2, 1.22, 1.21]
    allocations = {"name": "parse", "metric": "allocations", "unit": "allocs"}
    sides = {
        "base": [
            {"name": "one sample", "samples": [1]},
            {"name": "rate", "metric": "rate", "unit": "ops/s", "samples": [2000, 2010, 1990]},
            allocations | {"samples": [0]},
        ],
        "head": [
            {"name": "one sample", "samples": [2]},
            {"name": "rate", "metric": "rate", "unit": "ops/s", "samples": [1000, 1010, 990]},
            allocations | {"samples": [3]},
            {"name": "paired", "samples": after, **pairs, "baseline": {"samples": before, **pairs}},
        ],
    }
    monkeypatch.chdir(tmp_path)
    for name, results in sides.items():
        Path(name).write_text(ResultFile(results=results).to_json())
    done = CliRunner().invoke(cli, ["compare", "base", "head"])
    assert done.exit_code == 1
    assert_golden("two_files", done.stdout)


@pytest.mark.parametrize("show", [print_results, print_pivot], ids=lambda show: show.__name__)
def test_one_runs_results(show, capsys):
    results = [
        {"name": "add", "params": {"description": kind, "size": size}, "samples": [time, time * 1.1, time, time * 0.9]}
        for kind, size, time in [("eager", 16, 2e-6), ("compiled", 16, 9e-6), ("eager", 4096, 3e-3)]
    ]
    results.append({"name": "add", "params": {"description": "compiled", "size": 4096}, "error": "Trace\nMemoryError"})
    show(ResultFile(results=results))
    assert_golden(show.__name__.removeprefix("print_"), capsys.readouterr().out)
