"""The lock and the facts, against a fake NVML; then the CUDA instruments, where there is a GPU."""

import json
import os
import shutil
import subprocess
import sys
import threading
from types import SimpleNamespace

import pynvml
import pytest

from paceline.wire import Identity, ResultFile
from paceline_worker.host.gpus import GpuGuard
from tests.support.git import ScratchRepository
from tests.support.measuring import paceline, run_suite, suite_text

ADD = Identity.of("add", {}, "time")


@pytest.fixture
def nvml(monkeypatch, tmp_path):
    gpu = SimpleNamespace(model=None, clock=1980, reasons=pynvml.nvmlClocksEventReasonGpuIdle, processes=[object()])

    def answering(name):
        def query(*_):
            if (value := getattr(gpu, name)) is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return value

        return query

    def handle(uuid):
        if uuid not in ("GPU-a", "GPU-b"):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)

    monkeypatch.setenv("PACELINE_LOCKS", str(tmp_path))
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlShutdown", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", handle)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", answering("model"))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetClockInfo", answering("clock"))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksEventReasons", answering("reasons"))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", answering("processes"))
    return gpu


def use(guard, *uuids, own_processes=1):
    with guard.reserve(ADD, uuids, own_processes):
        pass
    return guard.facts()


def test_a_quiet_gpu_at_its_power_cap_is_recorded_and_not_flagged(nvml):
    guard = GpuGuard(pytest.fail)
    assert use(guard, "GPU-a") == {"gpu_clock_mhz": [1980, 1980]}
    nvml.clock, nvml.reasons = 1700, pynvml.nvmlClocksEventReasonSwPowerCap
    assert use(guard, "GPU-a") == {"gpu_clock_mhz": [1700, 1980], "gpu_throttling": "its power cap"}


def test_the_model_is_that_of_the_gpu_that_was_used(nvml):
    nvml.model = "Tesla T4"
    assert use(GpuGuard(pytest.fail), "GPU-a")["gpu"] == "Tesla T4"


def test_other_users_can_open_the_lock_whatever_the_umask(nvml, tmp_path):
    before = os.umask(0o077)
    try:
        use(GpuGuard(pytest.fail), "GPU-a")
    finally:
        os.umask(before)
    assert (tmp_path / "paceline-GPU-a.lock").stat().st_mode & 0o444 == 0o444


def test_heat_flags_the_run_once_and_for_good(nvml):
    notes = []
    guard = GpuGuard(notes.append)
    for reasons in (
        pynvml.nvmlClocksEventReasonSwThermalSlowdown,
        pynvml.nvmlClocksThrottleReasonHwThermalSlowdown,
        0,
    ):
        nvml.reasons = reasons
        facts = use(guard, "GPU-a")
    assert facts["disturbed"] == "the GPU was throttled by heat"
    assert notes == ["This run is disturbed: the GPU was throttled by heat, first during add"]


def test_a_process_beyond_our_own_flags_the_run_even_where_other_queries_are_refused(nvml):
    nvml.processes, nvml.clock, nvml.reasons = [object(), object()], None, None
    assert use(GpuGuard(pytest.fail), "GPU-a", own_processes=2) == {}
    assert use(GpuGuard(print), "GPU-a") == {"gpu_other_processes": 1, "disturbed": "another process was on the GPU"}


def test_a_gpu_that_nvml_does_not_know_is_still_usable(nvml):
    assert use(GpuGuard(pytest.fail), "GPU-unknown") == {}


def test_a_gpu_serves_one_benchmark_at_a_time_and_its_neighbour_is_free(nvml):
    told_to_wait = threading.Event()
    rival = threading.Thread(target=use, args=(GpuGuard(lambda _: told_to_wait.set()), "GPU-a"))
    with GpuGuard(pytest.fail).reserve(ADD, ["GPU-a"]):
        use(GpuGuard(pytest.fail), "GPU-b")
        rival.start()
        assert told_to_wait.wait(30)
        rival.join(0.2)
        assert rival.is_alive()
    rival.join(30)
    assert not rival.is_alive()


def test_a_build_for_cuda_is_not_asked_about_its_gpu_before_forking(tmp_path):
    code = """
import torch
from paceline_worker.harnesses.python.child.fork_server import preload
torch.version.cuda, torch.cuda._is_compiled = "13.0", lambda: True
torch.cuda.is_available = lambda: print("asked")
preload("torch")
print("forked")
import torch.utils.benchmark
"""
    said = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"CUDA_HOME": str(tmp_path)})
    assert said.split()[:2] == [b"forked", b"asked"]


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    # The first question spares most hosts an import of torch.
    if not shutil.which("nvidia-smi") or not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("there is no CUDA device")
    suite = """
        def bench_gpu():
            a = torch.ones(4096, 4096, device="cuda")
            yield Timer("a @ a", globals={"a": a}, timer=time.perf_counter, label="matmul")
            yield Timer("x + x", "x = torch.ones(2**20, device='cuda')", label="add")
            yield Timer("x + x", globals={"x": torch.ones(4)}, label="on cpu")
    """
    folder = tmp_path_factory.mktemp("gpu")
    names = ("cuda_time", "cuda_time_cold", "memory", "operators")
    run = run_suite(folder, suite, "--budget=0.2", *(f"--instrument={name}" for name in names))
    run.facts = ResultFile.model_validate_json((folder / "out.json").read_bytes()).testbed.facts
    return run


@pytest.mark.gpu
def test_the_clock_waits_for_the_gpu_even_when_it_is_the_suites_own(on_gpu):
    assert on_gpu.results["matmul"].value == pytest.approx(on_gpu.results["matmul (cuda_time)"].value, rel=0.5)


@pytest.mark.gpu
def test_event_times_are_only_for_benchmarks_that_use_the_gpu(on_gpu):
    assert on_gpu.results["add (cuda_time_cold)"].value > 0
    assert not [label for label in on_gpu.results if label.startswith("on cpu") and "cuda" in label]


@pytest.mark.gpu
def test_peak_cuda_memory_is_the_statements_output(on_gpu):
    assert on_gpu.results["add (peak_cuda_memory)"].value == 4 * 2**20


@pytest.mark.gpu
def test_an_operators_time_is_its_kernels(on_gpu):
    seconds = on_gpu.results["matmul"].attachments["operators"]["aten::mm"]["seconds"]
    assert seconds == pytest.approx(on_gpu.results["matmul (cuda_time)"].value, rel=0.5)


@pytest.mark.gpu
def test_the_run_records_the_gpu_and_its_clock(on_gpu):
    assert {"gpu", "driver", "cuda", "gpu_clock_mhz"} <= on_gpu.facts.keys()


@pytest.mark.gpu
def test_ab_measures_both_sides_on_the_gpu(on_gpu, tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    suite = """
        import lib
        def bench_matmul():
            return Timer("a @ a", globals={"a": torch.ones(lib.SIZE, lib.SIZE, device="cuda")})
    """
    for size in (2048, 4096):
        repository.commit("Resize", {"suite.py": suite_text(suite), "lib.py": f"SIZE = {size}"})
    done = paceline(repository.folder, "ab", "HEAD~", "HEAD", "suite.py", "--json", PACELINE_CACHE=str(tmp_path))
    assert [row["verdict"] for row in json.loads(done.stdout)["rows"]] == ["regression"], done.stderr


@pytest.mark.gpu
def test_a_slowdown_on_the_gpu_is_blamed_on_the_line_that_launched_it(on_gpu, tmp_path):
    repository = ScratchRepository.create(tmp_path / "project")
    suite = """
        import lib
        def bench_step():
            return Timer("lib.step(a)", globals={"lib": lib, "a": torch.ones(2048, 2048, device="cuda")})
    """
    for line in ("pass", "a.double() @ a.double()"):
        library = f"def step(a):\n    {line}\n    return (a + a).sum().item()"
        repository.commit("Edit", {"suite.py": suite_text(suite), "lib.py": library})
    done = paceline(repository.folder, "ab", "HEAD~", "HEAD", "suite.py", "--json", PACELINE_CACHE=str(tmp_path))
    cause = json.loads(done.stdout)["rows"][0]["causes"][0]
    assert (cause["function"], cause["line"]) == ("step", 2)
    assert cause["callee"]["function"].startswith("aten::matmul(float64")
