"""The pieces of `--ray` that need no cluster: its flags, what is sent, which nodes count, and merging."""

import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline.errors import PacelineError
from paceline.wire import Identity, Result, ResultFile, Sampled, Testbed
from paceline_worker.checkouts.sides import Side
from paceline_worker.checkouts.workspace import Setup
from paceline_worker.cluster import archives
from paceline_worker.cluster.bundle import Bundle
from paceline_worker.cluster.nodes import Node, check_nodes, eligible_nodes, own_facts
from paceline_worker.cluster.spread import NodeReport, collect, merge, share_out
from paceline_worker.measuring.plan import Plan
from paceline_worker.measuring.rounds import Measurement, Survey
from tests.support.git import ScratchRepository
from tests.support.measuring import find_suite, write_files

NOW = datetime(2025, 1, 1, tzinfo=UTC)
BENCH = "def bench_one(): pass\n"


def named(*names):
    return [Identity(name, (), "time") for name in names]


def refusal(*arguments):
    error = CliRunner().invoke(cli, arguments).exception
    assert isinstance(error, PacelineError), error
    return str(error)


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in archives.every_file(folder))


@pytest.fixture
def closed_address():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_ray_is_not_imported_without_the_flag():
    program = "import sys, paceline_worker.commands.run, paceline_worker.commands.ab; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("command", [("run", "ops"), ("ab", "HEAD", "HEAD", "ops")])
@pytest.mark.parametrize("scheme", ["", "ray://"])
def test_an_address_with_no_cluster_is_refused(command, scheme, closed_address):
    address = scheme + closed_address
    assert f"no Ray cluster answers at {address}" in refusal(*command, f"--ray={address}")


@pytest.mark.parametrize("address", ["", "local", "auto", "127.0.0.1", "127.0.0.1:port", "http://127.0.0.1:0"])
def test_what_is_no_address_never_reaches_ray(address):
    assert "--ray takes the head node's address" in refusal("run", "ops", f"--ray={address}")


def test_without_ray_the_extra_is_named(monkeypatch, closed_address):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "`ray` extra" in refusal("run", "ops", f"--ray={closed_address}")


def test_flags_that_do_not_go_together_are_refused(closed_address):
    assert "drop --shard" in refusal("run", "ops", f"--ray={closed_address}", "--shard=1/2")
    assert "give --ray" in refusal("run", "ops", "--ray-gpu")


@pytest.mark.parametrize("flag", [["--token", "secret"], ["--token=secret"]])
def test_a_token_on_the_command_line_is_refused(monkeypatch, closed_address, flag):
    monkeypatch.setattr(sys, "argv", ["paceline", "run", "ops", f"--ray={closed_address}", "--no-upload", *flag])
    assert "set PACELINE_TOKEN" in refusal(*sys.argv[1:])


def test_a_file_that_holds_the_token_is_not_sent(monkeypatch, tmp_path):
    token = "0123456789abcdefghij"
    ScratchRepository.create(tmp_path).commit("First", {"speed.py": BENCH})
    write_files(tmp_path, {"ci/env.sh": f"export PACELINE_TOKEN={token}"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PACELINE_TOKEN", token)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        assert "ci/env.sh holds the Paceline token" in refusal("run", "speed.py", f"--ray={address}", "--no-upload")


def test_a_checkout_arrives_with_its_links_and_modes_and_packs_the_same_again(tmp_path):
    write_files(tmp_path / "here", {"build.sh": "true", "déjà/vu.txt": "text"})
    (tmp_path / "here/build.sh").chmod(0o755)
    (tmp_path / "here/link").symlink_to("déjà")
    packed = archives.pack(tmp_path / "here", archives.every_file(tmp_path / "here"), [])
    archives.unpack(packed, there := tmp_path / "there")
    assert (there / "link").readlink() == Path("déjà")
    assert (there / "link/vu.txt").read_text() == "text"
    assert (there / "build.sh").stat().st_mode & 0o100
    assert archives.pack(there, archives.every_file(there), []) == packed


def test_too_much_data_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(archives, "LARGEST", 10)
    write_files(tmp_path, {"a": "12345678", "weights.bin": "12345678"})
    with pytest.raises(PacelineError, match=r"up to weights\.bin"):
        archives.pack(tmp_path, archives.every_file(tmp_path), [])


@pytest.mark.parametrize(
    ("argument", "sent"),
    [("suite", ["data/sizes.csv", "helper.py", "speed.py"]), ("suite/speed.py", ["helper.py", "speed.py"])],
)
def test_a_suite_outside_a_repository_brings_no_hidden_file_or_environment(tmp_path, argument, sent):
    others = ["helper.py", "data/sizes.csv", ".env", ".git/config", "venv/pyvenv.cfg"]
    write_files(tmp_path / "suite", {"speed.py": BENCH, **dict.fromkeys(others, "")})
    with Bundle([find_suite(argument, tmp_path)], [Side()], Setup(), []).unpacked() as there:
        [suite] = there.suites
        assert listing(suite.root) == sent
        assert suite.files == (suite.root / "speed.py",)
    assert not suite.root.exists()


def test_only_live_nodes_with_cpus_and_the_labels_measure():
    def entry(name, alive=True, pool="bench", **resources):
        return {"NodeID": name, "NodeName": name, "Alive": alive, "Resources": resources, "Labels": {"pool": pool}}

    nodes = [entry("head"), entry("dead", False, CPU=8), entry("web", pool="web", CPU=8)]
    nodes += [entry("cpu", CPU=8), entry("gpu", CPU=8, GPU=3)]
    assert [node.id for node in eligible_nodes(nodes, False, {"pool": "bench"})] == ["cpu", "gpu"]
    [node] = eligible_nodes(nodes, True, {})
    assert (node.capacity(True), node.claim(True)) == (3, {"num_cpus": 2, "num_gpus": 1})
    assert (node.capacity(False), node.claim(False)) == (1, {"num_cpus": 8, "num_gpus": 3})


@pytest.mark.parametrize("fact", ["cpu", "gpu", "driver", "cores", "torch", "paceline"])
def test_nodes_that_differ_are_refused_by_name(fact):
    first, second, facts = Node("1", "first", 8, 0), Node("2", "second", 8, 0), own_facts(has_gpu=False)
    check_nodes({first: facts, second: {**facts, "memory": 1, "os": "patched"}}, by_gpu=False)
    with pytest.raises(PacelineError, match=r"another on second|second has Paceline another"):
        check_nodes({first: facts, second: {**facts, fact: "another"}}, by_gpu=False)


def test_an_unlike_node_that_joins_later_is_refused():
    def part(cpu):
        testbed = Testbed(name="cpu", facts={"cpu": cpu})
        return NodeReport(Measurement([ResultFile(testbed=testbed, results=[Result(name=cpu, samples=[1.0])])]))

    with pytest.raises(PacelineError, match="cpu: EPYC on the node of task 2"):
        collect(enumerate([part("Xeon"), part("EPYC")]), 2, NodeReport())


def test_merging_keeps_each_result_once_and_fails_what_no_part_accounts_for():
    def part(*names):
        results = [Result(name=name, samples=[1.0], baseline=Sampled(samples=[1.0])) for name in names]
        file = ResultFile(partial=True, results=results)
        return Measurement([file], {"suite": Survey(skips={"skipped": ""})})

    parts = [part("c", "both", "a"), part("both")]
    merged = merge(parts, "default", named("a", "b", "c", "skipped"), NOW, partial=False)
    assert [result.name for result in merged.results] == ["a", "b", "c", "both"]
    assert "another did not" in merged.results[1].error
    assert merged.results[1].baseline.error
    assert (merged.partial, merged.started) == (False, NOW)


def test_what_disturbed_any_part_shows_in_the_run():
    parts = [
        Measurement([ResultFile(testbed=Testbed(name="gpu", facts=facts), results=[Result(name="a", samples=[1.0])])])
        for facts in ({"gpu_clock_mhz": [9, 10]}, {"gpu_clock_mhz": [5, 9], "disturbed": "heat"}, {"disturbed": "x"})
    ]
    facts = merge(parts, "default", [], NOW, partial=False).testbed.facts
    assert facts == {"gpu_clock_mhz": [5, 10], "disturbed": "heat; x"}
    for part, packages in zip(parts, [{"a": "1"}, {"b": "2"}], strict=False):
        part.files[0].testbed.facts["packages"] = packages
    assert merge(parts, "default", [], NOW, partial=False).testbed.facts["packages"] == {"a": "1", "b": "2"}


@pytest.mark.parametrize("capacity", [1, 2, 3, 50])
def test_each_benchmark_is_one_tasks_and_every_task_counts_all_rows(capacity):
    listing = {"one": dict.fromkeys(named("a", "b", "c"), 1), "two": dict.fromkeys(named("c", "d"), 4)}
    benchmarks = [pair for listed in listing.values() for pair in listed.items()]
    plans = share_out(Plan(), listing, capacity)
    assert len(plans) == min(capacity, 4)
    assert all(sum(plan.names(identity) for plan in plans) == 1 for identity, _ in benchmarks)
    assert all(plan.other_rows + sum(rows for one, rows in benchmarks if plan.names(one)) == 11 for plan in plans)
