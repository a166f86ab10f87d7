"""Hosts and builds of torch that are not at hand, from what their own sources say that they do."""

import errno
import fcntl
import os
import runpy
from types import SimpleNamespace

import pytest
import torch

from paceline.errors import PacelineError
from paceline_worker.harnesses.python.child import cuda, errors, operator_lines, profiling
from paceline_worker.harnesses.suites import bundled_suites
from paceline_worker.host.locks import gpu_lock
from paceline_worker.jobs.limits import usable_memory
from tests.support.ci import invoke
from tests.support.git import ScratchRepository
from tests.support.measuring import write_files

TOO_OLD = RuntimeError("The NVIDIA driver on your system is too old (found version 12040).")
CPU, GPU = torch._C._autograd.DeviceType.CPU, torch._C._autograd.DeviceType.CUDA
KERNEL = "triton_poi_fused_add_0"


@pytest.mark.parametrize(("at_import", "in_test"), [("use_gpu()", "pass"), ("", "use_gpu()")], ids=["import", "test"])
def test_a_gpu_in_exclusive_mode_blames_neither_side(tmp_path, at_import, in_test):
    suite = f"""
import fcntl
GPU = open({str(tmp_path / "gpu")!r}, "w")
def use_gpu():
    try:
        fcntl.flock(GPU, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable") from None
{at_import}
def test_it(benchmark):
    {in_test}
    benchmark(int)
"""
    repository = ScratchRepository.create(tmp_path / "project")
    repository.commit("Begin", {"test_gpu.py": suite})
    done = invoke(repository.folder, "ab", "HEAD", "HEAD", "test_gpu.py")
    assert (done.exit_code, done.stdout, "exclusive-process mode" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    "error", [TOO_OLD, RuntimeError("Found no NVIDIA driver on your system.")], ids=["old", "none"]
)
def test_a_driver_that_is_too_old_is_an_error_and_none_at_all_is_not(monkeypatch, error):
    def init():
        raise error

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", init)
    assert bool(errors.reason_to_skip(error)) == (error is not TOO_OLD)
    if error is TOO_OLD:
        with pytest.raises(RuntimeError, match="too old"):
            runpy.run_path(bundled_suites()["ops"])
    else:
        assert runpy.run_path(bundled_suites()["ops"])["DEVICES"] == ("cpu",)


def test_torch_2_4_names_its_gpu_through_nvml(monkeypatch):
    old = SimpleNamespace(
        get_device_properties=lambda _: SimpleNamespace(),
        _raw_device_uuid_nvml=lambda: ["GPU-a", "GPU-b"],
        _get_nvml_device_index=lambda visible: visible + 1,
    )
    monkeypatch.setattr(cuda, "_cuda", lambda: old)
    assert cuda.uuid_of(0) == "GPU-b"


def test_the_table_of_operators_has_compiled_kernels_and_not_the_runtimes_calls(monkeypatch):
    listed = [
        ("aten::mm", CPU, 5),
        (KERNEL, CPU, 3),
        (KERNEL, GPU, 3),
        ("cuLaunchKernel", CPU, 3),
        ("Torch-Compiled Region", CPU, 0),
    ]
    rows = [SimpleNamespace(key=key, device_type=on, self_device_time_total=us, count=1) for key, on, us in listed]
    monkeypatch.setattr(profiling, "_profile", lambda **_: SimpleNamespace(key_averages=lambda: rows))
    table = profiling.operator_table(SimpleNamespace(run_within=lambda *_: None), 1, on_gpu=True)
    assert table == {"aten::mm": {"calls": 1, "seconds": 5e-6}, KERNEL: {"calls": 1, "seconds": 3e-6}}


def test_a_profile_gives_a_compiled_kernel_its_time():
    def event(name, device, start, duration, correlation, linked=0):
        values = {
            "name": name,
            "device_type": device,
            "start_ns": start,
            "duration_ns": duration,
            "dtypes": [],
            "shapes": [],
        }
        values |= {"correlation_id": correlation, "linked_correlation_id": linked, "is_user_annotation": False}
        return SimpleNamespace(**{key: lambda value=value: value for key, value in values.items()})

    events = [
        event("Torch-Compiled Region", CPU, 0, 100, 1),
        event(KERNEL, CPU, 10, 10, 2),
        event("cuLaunchKernel", CPU, 12, 5, 2),
        event(KERNEL, GPU, 30, 700, 2, linked=2),
    ]
    assert operator_lines._costs(events, on_gpu=True) == {(operator_lines.ROOT, f"{KERNEL}()"): [1, 700]}


def test_a_lock_works_where_only_a_file_that_is_open_for_writing_can_have_one(monkeypatch, tmp_path):
    def as_on_nfs(descriptor, _):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY or not has_locks:
            raise OSError(errno.EBADF, "Bad file descriptor")

    monkeypatch.setenv("PACELINE_LOCKS", str(tmp_path))
    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    has_locks = True
    for _ in ("new", "there already"):
        with gpu_lock("GPU-a", pytest.fail):
            pass
    has_locks = False
    with pytest.raises(PacelineError, match="need a local disk"), gpu_lock("GPU-a", pytest.fail):
        pass


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/slurm/job_1/step", {"slurm/job_1/step/memory.max": "max", "slurm/job_1/memory.max": "4096"}),
        ("4:memory:/slurm/job_1", {"memory/slurm/job_1/memory.limit_in_bytes": "4096"}),
        ("0::/", {"memory.max": "4096"}),
    ],
    ids=["version 2", "version 1", "a container"],
)
def test_a_workers_memory_is_that_of_its_control_group(tmp_path, line, files):
    write_files(tmp_path, {"proc/self/cgroup": f"3:cpu:/other\n{line}\n"})
    assert usable_memory(tmp_path) > 4096
    write_files(tmp_path / "sys/fs/cgroup", files)
    assert usable_memory(tmp_path) == 4096
