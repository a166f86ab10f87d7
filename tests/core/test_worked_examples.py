"""The numbers in the manual's worked examples are those that the code gives."""

import math
from pathlib import Path

import numpy as np
import pytest

from paceline.policy import Policy
from paceline.stats.effects import Floors, VerdictCode
from paceline.stats.history_model import HistoryModel
from paceline.stats.paired import Family, PairedTest, alpha_spent
from paceline.stats.steps import find_changes
from paceline.stats.steps.points import Points
from paceline.stats.steps.significance import evidence_threshold
from paceline.stats.without_history import estimate_by_prior, regression_limits
from paceline.units import format_change
from paceline.verdicts import compare_files
from paceline.wire import ResultFile
from tests.support.evidence import rows

DOCS = Path(__file__).parents[2] / "docs"
VERDICTS, TRUNK = (" ".join((DOCS / name).read_text(encoding="utf-8").split()) for name in ("verdicts.md", "trunk.md"))


@pytest.mark.parametrize("head", [102, 104, 110])
def test_a_verdict_from_history(head):
    history = np.tile([100.0, 101.1, 99.2], 10)[:, None]
    [row] = rows(history, [head])
    model = HistoryModel.fit(np.log(history), [], np.array([False]))
    level, noise = math.exp(model.level[0]), model.noise[0]
    effect = math.log(head / level)
    assert f"level is {level:.0f} ms, s = {row.noise:.2%} and σ = {noise:.2%}" in VERDICTS  # noqa: RUF001
    assert row.detectable == pytest.approx(math.expm1(5 * noise), rel=1e-4)
    assert f"`detectable` is {row.detectable:.1%}" in VERDICTS
    assert f"| {head} ms | {effect:.3f} | {effect / noise:.1f} | `{row.verdict}` |" in VERDICTS


@pytest.mark.parametrize("count", [1, 10, 100])
def test_the_limits_without_history(count):
    sizes = np.linspace(0, 1, 10_001)
    zeros = np.zeros(len(sizes))

    def least(verdict, repeated):
        limits = regression_limits(zeros[:1], *np.full((3, 1), repeated), count)
        effects = estimate_by_prior(sizes, zeros, limits.repeat(len(sizes)), Floors(zeros, zeros), count)
        return math.expm1(sizes[effects.verdict == verdict][0])

    suspect, regression = least(VerdictCode.SUSPECT, False), least(VerdictCode.REGRESSION, True)
    assert f"| {count} | {suspect:.0%} | {regression:.0%} |" in VERDICTS


@pytest.mark.parametrize("pairs", [4, 5])
def test_a_paired_verdict(pairs):
    ratios, processes = [1.05, 1.06, 1.04, 1.05, 1.055][:pairs], list(range(pairs))
    measured = {"samples": ratios, "processes": processes, "baseline": {"samples": [1] * pairs, "processes": processes}}
    file = ResultFile(results=[{"name": str(row), **measured} for row in range(10)])
    verdict = compare_files(file, file, Policy()).rows[0].verdict
    test = PairedTest.of(np.log(ratios).tolist())
    share = Family(10).alpha(None)
    alpha = share * (alpha_spent(pairs) - alpha_spent(pairs - 1))
    figures = f"{test.effect:.3f} | {test.standard_error:.4f} | {alpha:.5f} | {test.threshold(share):.3f}"
    assert f"| {pairs} | {figures} | `{verdict}` |" in VERDICTS


def trunk_with(*last_eight):
    return (np.array([100.0] * 12 + list(last_eight)) + np.tile([0, 1, -1, 0], 5))[:, None]


@pytest.mark.parametrize("level", [103, 110])
def test_a_step_on_trunk(level):
    [step] = find_changes(trunk_with(*[level] * 8))
    said = f"A step of {format_change(step.change)} at the {step.at + 1}th commit"
    assert f"| About {level} ms | {said}, with a confidence of {step.confidence:.2f} |" in TRUNK


def test_what_is_no_step_on_trunk():
    small = trunk_with(*[102] * 8)
    assert f"T = {evidence_threshold(Points(small, np.array([0.02]), exact=False))[0]:.1f}." in TRUNK
    assert find_changes(small, floor=0.01) == find_changes(trunk_with(150, 150, *[100] * 6)) == []
