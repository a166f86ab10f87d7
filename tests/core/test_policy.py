import pytest
from pydantic import ValidationError

from paceline.evidence import Acceptance
from paceline.policy import Policy
from paceline.wire import Identity
from tests.support.evidence import FAILED, noisy, rows, verdicts

ADD = Identity("test_add[16]", (("threads", "4"),), "memory")


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("test_add[16]", True),
        ("test_add[*]", True),
        ("test_add[1]6]", False),
        ("test_add", False),
        ("TEST_*", False),
        ("*threads=4*", True),
        ("* (memory)", True),
        ("gpu/ops/test_*", True),
        ("gpu/*/*", True),
        ("cpu/*/*", False),
        ("gpu*", False),
    ],
)
def test_a_pattern_matches_a_whole_name_label_or_path(pattern, matches):
    assert Policy(ignore=[pattern]).ignores("gpu", "ops", ADD) is matches


@pytest.mark.parametrize("settings", [{"flor": 0.1}, {"floor": -1}, {"gate": {"verdicts": ["added"]}}, {"mute": [""]}])
def test_a_wrong_setting_is_refused(settings):
    with pytest.raises(ValidationError):
        Policy(**settings)


def test_the_first_matching_floor_applies():
    policy = Policy(floor=0.3, floors=[{"pattern": "s0", "floor": 0.1}, {"pattern": "s?", "floor": 0.25}])
    assert verdicts(noisy(30, 2), [1.2, 1.2], policy) == ["regression", "unchanged"]
    assert policy.floor_for("cpu", "ops", ADD) == 0.3


def test_ignored_series_get_no_row_and_muted_ones_keep_their_verdict():
    found = rows(noisy(30, 3), [1.5, 1.5, 1.5], Policy(ignore=["s0"], mute=["s1"]))
    assert [(row.name, row.verdict, row.excused) for row in found] == [
        ("s1", "regression", "muted"),
        ("s2", "regression", None),
    ]


@pytest.mark.parametrize(
    ("gate", "excused"),
    [({"verdicts": ["failure"]}, ["not gated", None, None]), ({"patterns": ["s0"]}, [None, "not gated", None])],
)
def test_what_does_not_gate_is_excused(gate, excused):
    assert [row.excused for row in rows(noisy(30, 3), [1.5, FAILED, 1], Policy(gate=gate))] == excused


@pytest.mark.parametrize(
    ("better", "accepted", "head", "excused"),
    [
        ("lower", 0.3, 1.32, "accepted"),
        ("lower", 0.3, 1.2, "accepted"),
        ("lower", 0.3, 1.45, None),
        ("higher", -0.3, 0.69, "accepted"),
        ("higher", -0.3, 0.6, None),
    ],
)
def test_an_accepted_regression_holds_unless_it_grows(better, accepted, head, excused):
    acceptance = {0: Acceptance(accepted, 1 + accepted, "intended")}
    [row] = rows(noisy(30, 1), [head], better=better, accepted=acceptance)
    assert (row.verdict, row.excused) == ("regression", excused)


@pytest.mark.parametrize(("head", "excused"), [(2, "accepted"), (3, None)])
def test_an_accepted_increase_from_zero_holds_unless_it_grows(head, excused):
    [row] = rows([[0]], [head], unit="allocs", exact=True, accepted={0: Acceptance(None, 2, "intended")})
    assert row.excused == excused
