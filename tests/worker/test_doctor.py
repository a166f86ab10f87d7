import json

import pytest

from paceline.wire import Result, Sampled
from paceline_worker.doctor.advice import Load, host_advice
from paceline_worker.doctor.noise import Noise
from tests.support.measuring import paceline

CPU = "sys/devices/system/cpu"


def test_the_doctor_measures_this_host(tmp_path):
    done = paceline(tmp_path, "doctor", "--pairs=2", "--json")
    assert done.returncode == 0, done.stderr
    noise = json.loads(done.stdout)["noise"]
    assert [one["benchmark"] for one in noise] == ["dispatch", "arithmetic", "memory traffic"]
    assert all(one["detectable_in_turn"] > one["pairs"] > 0 for one in noise)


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
    assert noise.detectable_in_turn == pytest.approx(1000)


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
