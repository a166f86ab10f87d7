"""`--ray` on real clusters. A node's start and each import of torch cost seconds, so most of this is marked slow."""

import os
import socket
import subprocess
import sys

import psutil
import pytest

from paceline.comparison import Comparison
from paceline.wire import ResultFile
from tests.support.git import ScratchRepository
from tests.support.postgres import free_port
from tests.support.ray_cluster import LOOPBACK, SETTINGS, RayCluster
from tests.support.waiting import eventually

QUICK = ["--processes=1", "--budget=0", "--min-samples=2"]
NAMES = ["a", "b", "c", "d"]
# A Timer's statement tells the test where it runs, by a file that stands for a terminal on that node.
SUITE = """
import os, time
from pathlib import Path
from torch.utils.benchmark import Timer
import project

NOW = [0.0]

def visit(name):
    node, board = os.environ["NODE"], Path({board!r})
    assert Path(project.__file__).is_relative_to(Path.home()), "the project was not sent"
    (board / f"{{name}} {{node}}").touch()
    while (board / f"hold {{node}}").exists():
        time.sleep(0.05)
    NOW[0] += project.cost(name)

def bench_all():
    for name in "abcd":
        yield Timer("visit(name)", globals={{"visit": visit, "name": name}}, timer=lambda: NOW[0], label=name)
"""
PROJECT = "def cost(name):\n    return {}\n"  # In seconds, on a clock that the suite winds on.


@pytest.fixture
def board(tmp_path):
    (tmp_path / "board").mkdir()
    return tmp_path / "board"


@pytest.fixture
def repository(tmp_path, board):
    made = ScratchRepository.create(tmp_path / "repository")
    made.commit("First", {"benchmarks/speed.py": SUITE.format(board=str(board)), "project.py": PROJECT.format(0.001)})
    return made


@pytest.fixture
def start(tmp_path):
    """Starts `paceline`, and ends it with the test."""
    started = []

    def starter(folder, *arguments, prelude="", **variables):
        program = f"{prelude}\nfrom paceline.cli import main\nmain()"
        environment = os.environ | SETTINGS | {"PACELINE_CACHE": str(tmp_path / "cache")} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", program, *arguments]
        started.append(subprocess.Popen(command, cwd=folder, env=environment, **pipes))
        return started[-1]

    yield starter
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def client_port():
    return free_port()


@pytest.fixture(scope="module")
def cluster(client_port):
    with RayCluster() as running:
        running.add("head", ray_client_server_port=client_port)
        running.add("second")
        yield running


def finish(process, status=0):
    output, errors = process.communicate(timeout=400)
    assert process.returncode == status, errors
    return output, errors


def await_visit(board, node, process):
    eventually(lambda: list(board.glob(f"? {node}")) or process.poll() is not None, 300)
    assert process.poll() is None, process.communicate()[1]


def visits(board):
    return {name: sorted(path.name[2:] for path in board.glob(f"{name} *")) for name in NAMES}


def read(path):
    return ResultFile.model_validate_json(path.read_bytes())


def addresses(processes):
    found = set()
    for process in processes:
        try:
            ends = [end for one in process.net_connections() for end in (one.laddr, one.raddr) if end]
        except psutil.NoSuchProcess:
            continue
        found |= {end.ip.removeprefix("::ffff:") for end in ends}
    return found


@pytest.mark.slow
def test_a_node_killed_in_mid_run_still_gives_one_whole_run(repository, board, start, sqlite_server):
    project = sqlite_server.project()
    for node in ("head", "doomed"):
        (board / f"hold {node}").touch()
    with RayCluster() as cluster:
        cluster.add("head")
        cluster.add("doomed")
        run = start(repository.folder, "run", "benchmarks", f"--ray={cluster.address}", *QUICK, **project.env)
        for node in ("head", "doomed"):
            await_visit(board, node, run)
        nodes = cluster.processes("head") + cluster.processes("doomed")
        assert addresses([*nodes, psutil.Process(run.pid)]) == {LOOPBACK}
        assert not any(project.token in str(process.as_dict(["environ", "cmdline"])) for process in nodes)
        cluster.kill("doomed")
        # The survivor waits, or it could finish all the work before Ray's health check notices the loss.
        assert any("lost node doomed" in line for line in run.stderr)
        (board / "hold head").unlink()
        finish(run)
        kept = (path for path in cluster.folder.rglob("*") if path.is_file())
        assert not any(project.token.encode() in path.read_bytes() for path in kept)

    assert sorted(visits(board).values()) == [["doomed", "head"], ["head"], ["head"], ["head"]]
    [listed] = project.get("/runs")["items"]
    stored = project.get(f"/runs/{listed['id']}")
    assert sorted((result["name"], len(result["samples"])) for result in stored["results"]) == [(n, 2) for n in NAMES]
    assert not stored.get("shard")
    assert not stored.get("partial")


@pytest.mark.slow
def test_ab_builds_on_the_nodes_and_finds_the_slowdown(cluster, repository, board, start, tmp_path):
    (repository.folder / "project.py").write_text("import built\n" + PROJECT.format("0.004 if name == 'c' else 0.001"))
    build = f'--build=touch built.py && echo "$NODE" >> {tmp_path}/builds'
    arguments = ["HEAD", ".", "benchmarks", build, "--json", f"--out={tmp_path}/out.json", "--budget=600"]
    output, _ = finish(start(repository.folder, "ab", *arguments, f"--ray={cluster.address}"), status=1)

    verdicts = {row.name: row.verdict for row in Comparison.model_validate_json(output).rows}
    assert [name for name in NAMES if verdicts[name] == "regression"] == ["c"]
    assert sorted(visits(board).values()) == [["head"], ["head"], ["second"], ["second"]]  # Both sides on one.
    assert sorted((tmp_path / "builds").read_text().split()) == ["head", "head", "second", "second"]
    file = read(tmp_path / "out.json")
    assert [result.name for result in file.results] == NAMES
    assert all(result.processes == result.baseline.processes for result in file.results)
    assert (file.partial, file.paired_with) == (False, repository.git("rev-parse", "HEAD"))


@pytest.mark.slow
def test_ab_takes_an_uncommitted_suite_and_reports_what_the_head_broke(cluster, repository, board, start):
    repository.commit("Break", {"project.py": "raise ValueError('broken')"})
    (repository.folder / "benchmarks/new.py").write_text(SUITE.format(board=str(board)))
    arguments = ["HEAD~", "HEAD", "benchmarks/new.py", "-k", "b", "--json", f"--ray={cluster.address}"]
    output, _ = finish(start(repository.folder, "ab", *arguments), status=1)
    assert [(row.name, row.verdict) for row in Comparison.model_validate_json(output).rows] == [("b", "failure")]


@pytest.mark.slow
def test_ab_spreads_a_pytest_suite_and_brings_its_causes_back(cluster, repository, start):
    tests = """import pytest, project
@pytest.mark.parametrize("name", "ab")
def test_work(benchmark, name):
    benchmark(getattr(project, name))
"""
    library = "def a():\n    return sum(range(1000))\ndef b():\n    return sum(range({}))\n"
    for size in (1000, 5000):
        repository.commit("Resize", {"test_it.py": tests, "project.py": library.format(size)})
    arguments = ["HEAD~", "HEAD", "test_it.py", "--json", f"--ray={cluster.address}"]
    output, errors = finish(start(repository.folder, "ab", *arguments), status=1)
    rows = Comparison.model_validate_json(output).rows
    causes = {row.name: [cause.function for cause in row.causes[:1]] for row in rows}
    assert causes == {"test_it.py::test_work[a]": [], "test_it.py::test_work[b]": ["b"]}, errors


@pytest.mark.slow
def test_a_failed_build_stops_the_command_with_its_output(cluster, repository, start):
    arguments = ["HEAD", "HEAD", "benchmarks", "--build=echo no compiler; exit 3", f"--ray={cluster.address}"]
    _, errors = finish(start(repository.folder, "ab", *arguments), status=2)
    assert "exited with status 3\nno compiler" in errors
    assert "Traceback" not in errors


@pytest.mark.slow
def test_a_second_command_waits_for_the_nodes_until_the_first_is_stopped(cluster, repository, board, start, tmp_path):
    for node in ("head", "second"):
        (board / f"hold {node}").touch()
    first = start(repository.folder, "run", "benchmarks", "-k", "a", "-k", "b", f"--ray={cluster.address}", *QUICK)
    for node in ("head", "second"):
        await_visit(board, node, first)
    eventually(lambda: not cluster.has_queued_tasks())
    (tmp_path / "other.py").write_text(
        f"open({str(board / 'intruded')!r}, 'w')\n"
        "from torch.utils.benchmark import Timer\ndef bench_one():\n    return Timer('pass')\n"
    )
    second = start(tmp_path, "run", "other.py", f"--ray={cluster.address}", *QUICK)
    assert "2 nodes" in second.stderr.readline()
    eventually(lambda: cluster.has_queued_tasks() or (board / "intruded").exists(), 300)
    assert not (board / "intruded").exists()

    first.terminate()
    assert "interrupted" in finish(first, status=2)[1]
    finish(second)
    assert (board / "intruded").exists()


@pytest.mark.slow
def test_a_folder_outside_git_goes_through_ray_client_with_its_data_and_errors(cluster, client_port, start, tmp_path):
    (suite := tmp_path / "suite").mkdir()
    (suite / "size.txt").write_text("16")
    (suite / "broken.py").write_text("import nowhere\ndef bench_never(): pass\n")
    (suite / "good.py").write_text(
        "from pathlib import Path\nfrom torch.utils.benchmark import Timer\nprint('hello from a node')\n"
        "def bench_good():\n    size = Path(__file__).with_name('size.txt').read_text()\n"
        "    return [Timer('pass', label=label, description=size) for label in 'xyz']\n"
    )
    arguments = [f"--ray=ray://{LOOPBACK}:{client_port}", "--out=out.json", "--show-output", *QUICK]
    _, errors = finish(start(tmp_path, "run", "suite", *arguments))
    results = read(tmp_path / "out.json").results
    assert [(result.name, result.params.get("description")) for result in results] == [
        *((label, "16") for label in "xyz"),
        ("broken.py", None),
    ]
    assert "No module named 'nowhere'" in results[-1].error
    assert "hello from a node" in errors


@pytest.mark.slow
def test_unlike_nodes_are_refused_until_a_label_picks_one_kind(repository, board, start):
    with RayCluster() as cluster:
        cluster.add("head", num_cpus=1)
        cluster.add("large", labels={"size": "large"})
        arguments = ["run", "benchmarks", f"--ray={cluster.address}", *QUICK]
        _, errors = finish(start(repository.folder, *arguments), status=2)
        assert "CPUs in Ray: 1 on head" in errors
        assert "CPUs in Ray: 2 on large" in errors
        assert "has a GPU" in finish(start(repository.folder, *arguments, "--ray-gpu"), status=2)[1]
        finish(start(repository.folder, *arguments, "--ray-label=size=large"))
    assert visits(board) == {name: ["large"] for name in NAMES}


@pytest.mark.slow
def test_each_task_has_a_gpu_of_its_own_and_losing_every_node_ends_the_command(repository, board, start):
    """Ray deals out the GPUs that a node declares, whether or not they exist."""
    suite = repository.folder / "benchmarks/speed.py"
    suite.write_text(suite.read_text().replace('os.environ["NODE"]', '"gpu" + os.environ["CUDA_VISIBLE_DEVICES"]'))
    for gpu in ("gpu0", "gpu1"):
        (board / f"hold {gpu}").touch()
    prelude = "import paceline_worker.cluster.connection as connection; connection.REPLACEMENT_TIMEOUT = 1"
    with RayCluster() as cluster:
        cluster.add("head", num_cpus=0)
        cluster.add("only", num_gpus=2)
        arguments = ["benchmarks", f"--ray={cluster.address}", "--ray-gpu", "--out=out.json", *QUICK]
        run = start(repository.folder, "run", *arguments, prelude=prelude)
        for gpu in ("gpu0", "gpu1"):
            await_visit(board, gpu, run)
        cluster.kill("only")
        assert "lost all its nodes" in finish(run, status=2)[1]
    assert not (repository.folder / "out.json").exists()


@pytest.mark.slow
def test_a_port_that_is_not_rays_is_given_up_on(repository, start):
    prelude = "import paceline_worker.cluster.connection as connection; connection.CONNECT_TIMEOUT = 2"
    with socket.create_server((LOOPBACK, 0)) as silent:
        address = f"{LOOPBACK}:{silent.getsockname()[1]}"
        _, errors = finish(start(repository.folder, "run", "benchmarks", f"--ray={address}", prelude=prelude), status=2)
    assert f"cannot join a Ray cluster at {address}" in errors
