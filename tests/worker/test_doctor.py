import json
import math
import statistics

import pytest
from click.testing import CliRunner

from paceline.wire import Result, Sampled
from paceline_worker.commands.doctor import command
from paceline_worker.doctor import noise as noise_module
from paceline_worker.doctor.advice import Load, host_advice
from paceline_worker.doctor.noise import Noise
from tests.support.measuring import CLOCK

CPU = "sys/devices/system/cpu"
# Added to the doctor's own suite. It plays a host on which each pair of processes has a speed of its own.
UNEVEN_HOST = f"""{CLOCK}
import os, pathlib

RealTimer, COST = Timer, 1 + hash("seed") % 10**9 / 10**9
pathlib.Path(os.environ["COSTS"], str(COST)).touch()

def Timer(statement, *arguments, globals=(), **options):
    names = dict(globals, spend=spend, COST=COST)
    return RealTimer(statement + "; spend(COST)", *arguments, globals=names, timer=now, **options)
"""


def test_the_doctor_finds_the_noise_that_the_host_has(tmp_path, monkeypatch):
    (suite := tmp_path / "suite.py").write_text(noise_module._SUITE.read_text() + UNEVEN_HOST)
    (costs := tmp_path / "costs").mkdir()
    monkeypatch.setattr(noise_module, "_SUITE", suite)
    monkeypatch.setattr("paceline_worker.commands.doctor.interrupt_on_termination", lambda: None)  # It would last.
    done = CliRunner().invoke(command, ["--pairs=2", "--json"], env={"COSTS": str(costs)}, catch_exceptions=False)

    noise = json.loads(done.stdout)["noise"]
    between_pairs = statistics.stdev(math.log(float(cost.name)) for cost in costs.iterdir())
    assert [one["benchmark"] for one in noise] == ["dispatch", "arithmetic", "memory traffic"]
    for one in noise:
        assert (one["blocks"], one["processes"], one["pairs"]) == pytest.approx((0, between_pairs, 0), abs=1e-6)


def test_drift_that_both_sides_of_a_pair_share_hampers_only_measuring_apart():
    levels = [1.0, 1.3, 0.9, 1.2, 1.0, 1.4]
    side = {"samples": [level * wobble for level in levels for wobble in (0.99, 1, 1.01)]}
    side["processes"] = [pair for pair in range(len(levels)) for _ in range(3)]
    noise = Noise.of(Result(name="a", baseline=Sampled(**side), **side))
    assert (noise.blocks, noise.pairs) == (pytest.approx(0.01, rel=0.01), 0)
    assert noise.detectable_in_turn < 0.01 < 0.1 < noise.processes < noise.detectable_apart


def test_two_pairs_that_disagree_wildly_still_give_a_finding():
    sides = [{"samples": samples, "processes": [0, 0, 1, 1]} for samples in ([1, 1, 9, 9], [9, 9, 1, 1])]
    noise = Noise.of(Result(name="a", baseline=Sampled(**sides[0]), **sides[1]))
    assert noise.detectable_in_turn > 10


@pytest.mark.parametrize(
    ("path", "noisy", "quiet", "remedy"),
    [
        (f"{CPU}/cpu0/cpufreq/scaling_governor", "powersave", "performance", "cpupower"),
        (f"{CPU}/intel_pstate/no_turbo", "0", "1", "no_turbo"),
        (f"{CPU}/cpufreq/boost", "1", "0", "boost"),
        (f"{CPU}/smt/active", "1", "0", "smt/control"),
        ("sys/fs/cgroup/cpu.max", "150000 100000", "max 100000", "more than 1.5"),
        ("sys/class/power_supply/BAT0/status", "Discharging", "Full", "Plug it in"),
    ],
)
def test_a_setting_that_causes_noise_is_named_with_its_remedy(tmp_path, path, noisy, quiet, remedy):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"{noisy}\n")
    [advice] = host_advice(Load(0, 0), 4, tmp_path)
    assert remedy in advice
    (tmp_path / path).write_text(f"{quiet}\n")
    assert list(host_advice(Load(0, 0), 4, tmp_path)) == []


def test_neighbours_are_named(tmp_path):
    busy, stolen = host_advice(Load(busy=0.5, stolen=0.03), 4, tmp_path)
    assert "programs are using 50%" in busy
    assert "machines are taking 3.0%" in stolen
