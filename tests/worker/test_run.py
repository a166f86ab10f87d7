"""`paceline run`, as a user runs it. Each measuring process imports torch, so a few runs serve many tests."""

import os
import signal
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import psutil
import pytest

from paceline.wire import ResultFile
from tests.support.git import ScratchRepository
from tests.support.measuring import run_suite
from tests.support.service import Server
from tests.support.waiting import eventually

RUN = [sys.executable, "-m", "paceline", "run"]
QUICK = ["--processes=1", "--budget=0", "--min-samples=2"]
HEADER = "import ctypes, os, subprocess, sys, time, weakref, torch\nfrom torch.utils.benchmark import Timer\n"
THREE = """
def bench_op():
    for name in {"add", "read", "sub"}:
        yield Timer("pass", label=name)
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(HEADER + textwrap.dedent(text))


def run(folder, *arguments, **variables):
    ambient = {
        name: value for name, value in os.environ.items() if not name.startswith(("PACELINE_", "GITHUB_", "CI_"))
    }
    return subprocess.run([*RUN, *arguments], cwd=folder, env=ambient | variables, capture_output=True, text=True)


def read(path):
    return ResultFile.model_validate_json(path.read_bytes())


def measured(folder, *arguments, **variables):
    done = run(folder, *arguments, "--out=out.json", **variables)
    assert done.returncode == 0, done.stderr
    file = read(folder / "out.json")
    return SimpleNamespace(
        folder=folder, done=done, file=file, by_name={result.name: result for result in file.results}
    )


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    shapes = """
        import helpers
        print("printed at import")
        open("pids", "a").write(f"{os.getpid()}\\n")

        def bench_single():
            return Timer("assert helpers.FOLDER == 'top'; print('{')", globals=globals())

        def bench_listed():
            threads = "assert torch.get_num_threads() == 3"
            return [Timer(threads, label="described", sub_label="s", description="d", env="e", num_threads=3)]

        def bench_lazy():
            for number in range(2):
                with torch.no_grad():
                    yield Timer(
                        f"assert current() == {number} and not torch.is_grad_enabled()",
                        globals={"current": lambda: number},
                        label=f"lazy{number}",
                    )

        def bench_frees():
            earlier = []
            def inputs():
                assert all(reference() is None for reference in earlier)
                earlier.append(weakref.ref(x := torch.ones(4)))
                return {"x": x}
            for number in range(2):
                yield Timer("x + x", globals=inputs(), label=f"frees{number}")

        def bench_sleep():
            return Timer("time.sleep(0.02)", globals=globals())

        def bench_secrets():
            return Timer("assert [v for v in os.environ.values() if 'hush' in v] == ['hush-hf']", globals=globals())
    """
    write(
        folder / "benches",
        {
            "a_shapes.py": shapes,
            "helpers.py": "FOLDER = 'top'",
            "script.py": "open('script-ran', 'w')",
            "nested/helpers.py": "FOLDER = 'nested'",
            "nested/random.py": """
                import helpers
                def bench_namesake():
                    return Timer("assert helpers.FOLDER == 'nested'", globals=globals())
            """,
            "package/__init__.py": "",
            "package/first.py": "def bench_first():\n    return Timer('pass')",
            "package/second.py": "from .first import bench_first\ndef bench_relative():\n    return Timer('pass')",
        },
    )
    secrets = dict.fromkeys(["PACELINE_TOKEN", "GITHUB_TOKEN", "GH_TOKEN", "CI_JOB_TOKEN"], "hush")
    flags = ["--processes=2", "--budget=0", "--min-samples=6", "--no-upload"]
    return measured(folder, "benches", *flags, HF_TOKEN="hush-hf", **secrets)


@pytest.mark.parametrize(
    "name",
    ["single", "described", "lazy0", "lazy1", "frees0", "frees1", "secrets", "namesake", "first", "relative"],
)
def test_a_benchmark_meets_the_conditions_that_it_asserts(healthy, name):
    assert healthy.by_name[name].error is None


def test_every_benchmark_has_its_least_samples_from_each_fresh_process(healthy):
    assert all(result.processes == [0, 0, 0, 1, 1, 1] for result in healthy.file.results)
    assert len(set((healthy.folder / "pids").read_text().split())) == 2


def test_samples_are_seconds_for_one_run_of_the_statement(healthy):
    assert min(healthy.by_name["sleep"].samples) >= 0.02
    assert min(healthy.by_name["first"].samples) < 1e-5


def test_a_timers_fields_become_params(healthy):
    assert healthy.by_name["described"].params == {"sub_label": "s", "description": "d", "env": "e", "num_threads": "3"}
    assert healthy.by_name["single"].params == {"num_threads": "1"}


def test_a_folder_is_one_whole_suite_and_its_scripts_do_not_run(healthy):
    assert (healthy.file.suite, healthy.file.partial) == ("benches", False)
    assert not (healthy.folder / "script-ran").exists()


def test_stdout_holds_the_table_and_none_of_the_suites_prints(healthy):
    assert len(healthy.done.stdout.splitlines()) == 1 + len(healthy.file.results)
    assert "printed" not in healthy.done.stdout
    assert "process 2 of 2" in healthy.done.stderr


def test_facts_describe_the_host(healthy):
    assert {"cpu", "cores", "memory", "os", "python", "torch"} <= healthy.file.testbed.facts.keys()


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    faults = """
        def bench_faults():
            yield Timer("pass", label="before")
            yield Timer("raise ValueError('nul \\\\0, surrogate \\\\ud800')", label="raises")
            yield Timer("sys.exit(1)", globals=globals(), label="quits")
            yield Timer("ctypes.string_at(0)", globals=globals(), label="segfault")
            start = "open('grandchild', 'w').write(str(subprocess.Popen(['sleep', '600']).pid))"
            yield Timer("time.sleep(600)", start, globals=globals(), label="hangs")
            yield Timer("pass", label="after")
            raise KeyError("while building")

        def bench_exits():
            os._exit(3)

        def bench_forgets():
            Timer("pass")

        def bench_wanders():
            return Timer("pass", description=str(os.getpid()))
    """
    write(folder / "benches", {"a.py": "import absent_module\ndef bench_a(): ...", "b.py": faults})
    return measured(folder, "benches", "--processes=2", "--budget=0", "--hang-timeout=3")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.py", "No module named 'absent_module'"),
        ("raises", "ValueError: nul"),
        ("quits", "SystemExit"),
        ("segfault", "SIGSEGV"),
        ("hangs", "timed out"),
        ("faults", "KeyError: 'while building'"),
        ("exits", "status 3"),
        ("forgets", "must return or yield"),
        ("wanders", "labels must not vary"),
    ],
)
def test_a_fault_becomes_a_failed_result_that_ends_with_its_cause(broken, name, cause):
    assert cause in broken.by_name[name].error.splitlines()[-1]


def test_the_benchmarks_around_a_fault_are_measured_in_every_process(broken):
    assert [set(broken.by_name[name].processes) for name in ("before", "after")] == [{0, 1}, {0, 1}]


def test_a_hung_benchmarks_own_processes_are_killed_too(broken):
    assert eventually(lambda: has_ended(int((broken.folder / "grandchild").read_text())))


def test_errors_show_the_suites_lines_by_relative_path_and_none_of_ours(broken):
    assert 'File "benches/b.py", line' in broken.by_name["faults"].error
    assert not any("paceline_worker" in (result.error or "") for result in broken.file.results)


def test_shards_divide_a_suite_whether_counted_from_0_or_1(tmp_path):
    write(tmp_path, {"s.py": THREE})
    one, two = (measured(tmp_path, "s.py", f"--shard={index}/2", *QUICK) for index in (1, 2))
    assert sorted([*one.by_name, *two.by_name]) == ["add", "read", "sub"]
    assert (one.file.shard.index, two.file.shard.index) == (1, 0)


def test_a_shard_with_nothing_of_its_own_still_reports(tmp_path):
    write(tmp_path, {"s.py": THREE})
    empty = measured(tmp_path, "s.py", "--shard=4/5", *QUICK)
    assert [bool(result.samples) for result in empty.file.results] == [True]
    assert "no benchmark of its own" in empty.done.stderr


def test_a_shard_whose_own_benchmarks_are_all_skipped_still_reports(tmp_path):
    suite = """
        def bench_devices():
            for device in ("cpu", "cuda"):
                yield Timer("pass", f"torch.ones(1, device='{device}')", label=device)
    """
    assert list(run_suite(tmp_path, suite, "--shard=1/2", CUDA_VISIBLE_DEVICES="").results) == ["cpu"]


def test_a_run_keeps_its_commit_and_branch_when_they_are_amended_meanwhile(tmp_path):
    repository = ScratchRepository.create(tmp_path)
    sha = repository.commit("Start")
    suite = """
        def bench_amending():
            os.system("git -c user.name=Test -c user.email=test@paceline.invalid commit --amend --allow-empty -m Other")
            return Timer("pass")
    """
    run_suite(tmp_path, suite)
    file = read(tmp_path / "out.json")
    assert (file.commit.sha, file.branch) == (sha, "main")
    assert repository.git("rev-parse", "main") != sha


def test_several_suites_are_filtered_saved_and_uploaded_as_a_run_each(tmp_path):
    repository = ScratchRepository.create(tmp_path / "repository")
    sha = repository.commit("Add a suite", {"s.py": HEADER + THREE})
    with Server(f"sqlite:///{tmp_path / 'paceline.db'}") as server:
        project = server.project()
        variables = project.env | {"PACELINE_SPOOL": str(tmp_path / "spool")}
        done = run(
            repository.folder, "s.py", "ops", "-k", "read", "-k", "matmul 16", "--out=r.json", *QUICK, **variables
        )
        assert done.returncode == 0, done.stderr
        assert sorted(item["suite"] for item in project.get("/runs")["items"]) == ["ops", "s"]
    own, bundled = read(repository.folder / "r.s.json"), read(repository.folder / "r.ops.json")
    assert (own.partial, own.commit.sha, own.branch) == (True, sha, "main")
    assert [result.name for result in own.results] == ["read"]
    assert {(result.name, result.params["num_threads"]) for result in bundled.results if result.samples} == {
        ("matmul", "1"),
        ("matmul", "4"),
    }


def test_a_pattern_that_matches_nothing_is_an_error(tmp_path):
    write(tmp_path, {"s.py": THREE})
    done = run(tmp_path, "s.py", "-k", "conv", "--out=out.json")
    assert (done.returncode, "-k conv matches no benchmark" in done.stderr) == (2, True)
    assert not (tmp_path / "out.json").exists()


def test_two_timers_of_one_identity_are_refused_by_name(tmp_path):
    write(tmp_path, {"s.py": "def bench_twin():\n    return [Timer('1'), Timer('2')]"})
    done = run(tmp_path, "s.py", *QUICK)
    assert done.returncode == 2
    assert "two benchmarks of bench_twin in s.py are both twin [num_threads=1]" in done.stderr


def test_when_everything_fails_the_errors_are_saved_and_the_exit_is_2(tmp_path):
    write(tmp_path, {"s.py": "def bench_unfinished(:"})
    done = run(tmp_path, "s.py", "--out=out.json")
    assert (done.returncode, "nothing could be measured" in done.stderr) == (2, True)
    assert "SyntaxError" in read(tmp_path / "out.json").results[0].error


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_command_ends_the_measuring_process(tmp_path, ending):
    write(tmp_path, {"s.py": "open('pid', 'w').write(str(os.getpid()))\ntime.sleep(600)"})
    pid = tmp_path / "pid"
    with subprocess.Popen([*RUN, "s.py"], cwd=tmp_path, stderr=subprocess.DEVNULL) as command:
        started = eventually(lambda: pid.exists() and pid.read_text())
        command.send_signal(ending)
    assert started
    assert eventually(lambda: has_ended(int(started)))


WHERE = "import lib\ndef bench_where():\n    return Timer('pass', label=lib.WHERE)"


@pytest.mark.parametrize(("folder", "settings"), [("python", 'import_path = ["python"]'), ("src", ""), (".", "")])
def test_the_working_tree_is_imported_as_ab_imports_a_checkout_and_not_an_installed_copy(tmp_path, folder, settings):
    project = ScratchRepository.create(tmp_path / "project").folder
    write(project, {f"{folder}/lib/__init__.py": "WHERE = 'tree'", "benchmarks/s.py": WHERE})
    write(tmp_path, {"installed/lib/__init__.py": "WHERE = 'installed'"})
    (project / "paceline.toml").write_text(settings)
    done = measured(project / "benchmarks", "s.py", *QUICK, PYTHONPATH=str(tmp_path / "installed"))
    assert (list(done.by_name), done.file.suite_path) == (["tree"], "benchmarks/s.py")


def test_a_package_whose_extension_is_only_installed_is_measured_as_installed_until_it_is_built(tmp_path):
    project = ScratchRepository.create(tmp_path / "project").folder
    write(project, {"src/lib/__init__.py": "WHERE = 'tree'", "s.py": WHERE})
    write(tmp_path, {"installed/lib/__init__.py": "WHERE = 'installed'", "installed/lib/_C.so": ""})
    unbuilt = measured(project, "s.py", *QUICK, PYTHONPATH=str(tmp_path / "installed"))
    assert list(unbuilt.by_name) == ["installed"]
    assert "lib is measured as it is installed" in unbuilt.done.stderr
    built = measured(project, "s.py", *QUICK, "--build=touch src/lib/_C.so", PYTHONPATH=str(tmp_path / "installed"))
    assert list(built.by_name) == ["tree"]


def test_an_import_of_something_unbuilt_names_the_flag_that_builds(tmp_path):
    write(tmp_path, {"lib/__init__.py": "from . import _C", "s.py": WHERE})
    done = run(tmp_path, "s.py", *QUICK)
    assert done.returncode == 2
    assert done.stderr.strip().endswith("(if a build makes it, give the command with --build)")


def test_a_file_at_the_top_that_is_named_like_a_standard_module_does_not_break_torch(tmp_path):
    write(tmp_path, {"cProfile.py": "def bench_own():\n    return Timer('pass')", "difflib.py": "raise SystemExit"})
    assert measured(tmp_path, "cProfile.py", *QUICK, PYTHONSAFEPATH="1").by_name["own"].samples
