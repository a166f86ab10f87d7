"""Clean means compared, and able to see."""

import numpy as np
import pytest

from paceline.comparison import Comparison, gate_exit_code
from paceline.evidence import Acceptance
from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.verdicts.files import compare_paired
from paceline.wire import Result, ResultFile
from tests.support.evidence import FAILED, evidence, noisy

ABSENT = np.nan


def compared(*streams, **policy):
    judgement = judge(streams, Policy.model_validate(policy))
    return Comparison.of("base", "head", judgement.rows, doubts=judgement.doubts)


def steady(head, **options):
    return evidence(noisy(30, len(head)), head, **options)


def edited(head, columns, **options):
    stream = steady(head, **options)
    stream.base.definitions[:], stream.head.definitions[:] = 1, 1
    stream.head.definitions[:, columns] = 2
    return stream


@pytest.mark.parametrize(
    ("stream", "doubt"),
    [
        (steady([1, *[ABSENT] * 5]), "5 of 6 benchmarks are missing: look for a crash, a skip or a rename."),
        (edited([1] * 6, range(6)), "6 of 6 benchmarks were edited, so not compared: measure both sides in turn."),
        (
            edited([10, *[1] * 19], [0]),
            "1 of 20 benchmarks was edited, so not compared, and measured over 50% worse: measure both sides in turn.",
        ),
        (
            steady([1] * 6, hosts=[("old", None, None)] * 30, head_hosts=[("new", None, None)]),
            "6 of 6 benchmarks ran on another kind of host than the base: measure both sides in turn.",
        ),
    ],
)
def test_what_was_not_seen_is_named_and_fails_only_a_strict_gate(stream, doubt):
    comparison = compared(stream)
    assert (comparison.status, comparison.doubts) == ("inconclusive", [doubt])
    assert [gate_exit_code(comparison.status, strict) for strict in (False, True)] == [0, 1]


def test_a_small_testbed_that_was_not_seen_counts_beside_a_large_one():
    comparison = compared(steady([1] * 40), edited([1, 1], [0, 1], testbed="gpu"))
    assert comparison.doubts[0].startswith("2 of 42 benchmarks, on gpu, were edited")


def with_one_added():
    history = noisy(30, 2)
    history[:, 1] = ABSENT
    return evidence(history, [1, 1])


@pytest.mark.parametrize("stream", [with_one_added(), steady([ABSENT, *[1] * 9]), edited([1.1, *[1] * 9], [0])])
def test_a_small_part_that_looks_no_worse_leaves_it_clean(stream):
    comparison = compared(stream)
    assert (comparison.status, comparison.doubts) == ("clean", [])
    assert not any(row.doubt for row in comparison.rows)


def test_noise_is_a_doubt_only_up_to_the_resolution():
    wild = evidence(noisy(30, 6, noise=0.3), [1] * 6)
    comparison = compared(wild)
    assert comparison.status == "inconclusive"
    assert "too noisy to rule out a 50% slowdown" in comparison.doubts[0]
    relaxed = compared(wild, resolution=20)
    assert (relaxed.status, any(row.unresolved for row in relaxed.rows)) == ("clean", False)


@pytest.mark.parametrize("policy", [{"mute": ["s1", "s2"]}, {"ignore": ["s1", "s2"]}, {"gate": {"patterns": ["s0"]}}])
def test_what_the_gate_does_not_look_at_raises_no_doubt(policy):
    assert compared(steady([1, ABSENT, ABSENT]), **policy).status == "clean"


def test_the_gate_can_name_missing():
    stream, gate = steady([ABSENT, *[1] * 9]), {"verdicts": ["regression", "missing"]}
    comparison = compared(stream, gate=gate)
    assert (comparison.status, comparison.counts["missing"]) == ("failure", 1)
    assert compared(stream, gate=gate | {"patterns": ["s1"]}).status == "clean"


def test_a_benchmark_that_fails_on_both_sides_could_not_be_measured():
    sides = {"samples": [1.0] * 4, "processes": [0, 1, 2, 3]}
    results = [Result(name="a", error="boom", baseline={"error": "boom"}), Result(name="b", baseline=sides, **sides)]
    comparison = compare_paired("base", "head", [ResultFile(results=results)], Policy())
    assert comparison.status == "inconclusive"
    assert comparison.doubts[0].startswith("1 of 2 benchmarks could not be measured")


def test_one_benchmark_that_trunk_broke_leaves_it_clean():
    history = noisy(30, 4)
    history[-3:, 0] = FAILED
    assert compared(evidence(history, [FAILED, 1, 1, 1])).status == "clean"


@pytest.mark.parametrize("base_is_exact", [True, False])
def test_a_slowdown_that_outgrew_its_acceptance_says_so(base_is_exact):
    options = {"accepted": {0: Acceptance(0.2, 1.2, "Safer")}, "base_is_exact": base_is_exact}
    assert compared(steady([1.2, 1, 1], **options)).status == "clean"
    comparison = compared(steady([2.96, 1, 1], **options))
    assert comparison.status == ("regression" if base_is_exact else "inconclusive")
    assert comparison.doubts[0].startswith("1 benchmark outgrew what was accepted")
    assert comparison.rows[0].reason.endswith("since it was accepted at +20%")


@pytest.mark.parametrize(
    ("acceptance", "head", "status"),
    [
        (Acceptance(None, None, "Removed"), ABSENT, "clean"),
        (Acceptance(None, None, "Removed"), 3, "regression"),
        (Acceptance(0.2, 1.2, "Safer"), ABSENT, "inconclusive"),
    ],
)
def test_accepting_a_removal_is_not_accepting_a_slowdown(acceptance, head, status):
    assert compared(steady([head, 1], accepted={0: acceptance})).status == status


def test_only_an_optional_wait_ends_as_inconclusive():
    clean = compared(steady([1]))
    optional, both = clean.waiting_for(optional=["a base"]), clean.waiting_for(["gpu"], ["a base"])
    assert (optional.status, optional.after_waiting().status) == ("pending", "inconclusive")
    assert both.after_waiting().status == "pending"
    assert compared(steady([3])).waiting_for(optional=["a base"]).after_waiting().status == "regression"
