"""The accuracy benchmark itself, on a history whose right scores are known."""

from datetime import date, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.accuracy import pulls, trunk
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.histories import read_streams
from benchmarks.accuracy.other_rules import RULES
from tests.support.evidence import noisy


@pytest.fixture
def history(tmp_path, monkeypatch):
    """70 quiet days of a time and a rate. The time triples for one day, and the rate halves for good."""
    values = noisy(70, 2, noise=0.002)
    values[60, 0] *= 3
    values[40:, 1] /= 2
    days = (date(2024, 1, 1) + timedelta(day) for day in range(70))
    lines = [f"{day},{time},{rate}" for day, (time, rate) in zip(days, values, strict=True)]
    (path := tmp_path / "history.csv").write_text("\n".join(["date,add (ms),parse (ops/s)", *lines]))
    monkeypatch.chdir(tmp_path)
    return path


def test_an_outlier_is_a_false_alarm_and_a_lasting_step_is_not(history):
    [stream] = read_streams(history, last=240)
    scores = pulls.replay(stream, seed=0, rules=RULES)
    for rule in (pulls.REGRESSIONS, "A fixed 10%", "github-action-benchmark"):
        assert np.flatnonzero(scores[rule].trials["false alarms"]).tolist() == [60 - pulls.MIN_HISTORY], rule
    assert scores[pulls.REGRESSIONS].rate("+25%") == 1
    assert scores["A fixed 10%"].rate("+5%") == scores["github-action-benchmark"].rate("+50%") == 0


def test_steps_far_above_the_noise_are_all_found():
    counts = trunk.trial(np.log(noisy(120, 12, noise=0.001)), seed=0)
    assert (counts.precision, counts.recall, counts.exact) == (1, 1, counts.planted)


def test_the_command_prints_its_tables_and_says_when_a_history_is_too_short(history):
    done = CliRunner().invoke(main, [str(history), "--trials", "1"])
    assert done.exit_code == 0, done.output
    assert "| history | 2 | 43 | 2.3% |" in done.output
    assert "| Precision | Recall | F1 |" in done.output
    assert "needs more than 27 commits" in CliRunner().invoke(main, [str(history), "--last", "20"]).output
