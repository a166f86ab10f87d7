import dataclasses
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.benchmark import Compare, Timer

from paceline.errors import PacelineError
from paceline.formats import ReadOptions, read_measurements
from paceline_worker.results.files import read_file, read_files
from paceline_worker.results.pickles import unpickle_measurements
from tests.support.formats import FILES, sample


def convert(*arguments, stdin=None):
    command = [sys.executable, "-m", "paceline", "convert", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True)


@pytest.fixture(scope="module")
def measurement():
    found = Timer("1 + 1", label="add", sub_label="ints", description="small", env="cpu").timeit(10)
    found.raw_times = [10.0, 30.0]
    return found


def test_results_go_to_stdout_and_notes_to_stderr():
    done = convert(FILES / "gab-custom.json")
    assert [result["name"] for result in json.loads(done.stdout)["results"]] == ["checkout", "checkout", "free memory"]
    assert b"gab-custom.json: assumed that lower is better" in done.stderr


def test_stdin_is_read_and_flags_apply():
    done = convert("-", "--better", "Megabytes=higher", "--rename", "^free ", "", stdin=sample("gab-custom.json"))
    last = json.loads(done.stdout)["results"][-1]
    assert (last["name"], last["better"], done.stderr) == ("memory", "higher", b"")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json"], b"absent.json: cannot be read"),
        ([FILES / "go.txt", "--format", "jmh"], b"go.txt: a jmh file is JSON"),
        ([FILES / "go.txt", "--better", "up"], b"`lower` or `higher`"),
        ([FILES / "go.txt", "--rename", "(", ""], b"--rename"),
    ],
)
def test_a_refusal_exits_with_2_and_prints_no_result(arguments, cause):
    done = convert(*arguments)
    assert (done.returncode, done.stdout) == (2, b"")
    assert cause in done.stderr


def test_asvs_benchmarks_json_gives_parameter_names_and_units(tmp_path):
    described = {"cart.Add.time_add": {"param_names": ["items", "kind"]}, "cart.track_orders": {"unit": "orders/s"}}
    (tmp_path / "benchmarks.json").write_text(json.dumps(described))
    (tmp_path / "runner").mkdir()
    (path := tmp_path / "runner" / "result.json").write_bytes(sample("asv.json"))
    found = read_file(path).file.results
    assert found[0].params == {"items": "1", "kind": "'list'"}
    assert (found[-1].unit, found[-1].direction) == ("orders/s", "higher")


def test_a_files_name_and_neighbours_give_what_it_lacks(tmp_path):
    (tmp_path / "benchmark.json").write_text('{"full_id": "cart/total"}')
    (tmp_path / "sample.json").write_text('{"iters": [2.0], "times": [100.0]}')
    (tmp_path / "Shop.Cart-report.csv").write_bytes(sample("benchmarkdotnet.csv"))
    names = [read_file(tmp_path / name).file.results[0].name for name in ("sample.json", "Shop.Cart-report.csv")]
    assert names == ["cart/total", "Shop.Cart.Cart total"]


def test_tritons_plots_in_one_upload_do_not_pass_for_repeats(tmp_path):
    def first_params(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(sample("triton.csv"))
        readings = read_files([str(tmp_path / name) for name in names], ReadOptions())
        return [reading.file.results[0].params for reading in readings]

    assert first_params("softmax.csv", "again/softmax.csv") == [{"N": "1024"}] * 2
    assert [params["file"] for params in first_params("softmax.csv", "norm.csv")] == ["softmax", "norm"]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_measurement_reads_like_its_json(measurement, protocol, tmp_path):
    fuzzed = dataclasses.replace(measurement, metadata={"order": np.arange(3), "numel": np.int64(3)})
    (path := tmp_path / "results.pkl").write_bytes(pickle.dumps([fuzzed], protocol))
    file = read_file(path).file
    assert file == read_measurements([dataclasses.asdict(measurement)]).file
    assert str(file.results[0].identity) == "add [description=small, env=cpu, num_threads=1, sub_label=ints]"
    assert file.results[0].samples == [1, 3]


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_list_of_pickled_measurements_reads_like_the_live_ones(measurement, protocol, tmp_path):
    other = dataclasses.replace(measurement, task_spec=dataclasses.replace(measurement.task_spec, env="my_branch"))
    live = [measurement, other, dataclasses.replace(measurement, raw_times=[20.0])]
    (path := tmp_path / "results.pkl").write_bytes(pickle.dumps([pickle.dumps(each) for each in live], protocol))
    file = read_file(path).file
    assert file == read_measurements(map(dataclasses.asdict, live)).file
    assert [(result.params["env"], result.samples) for result in file.results] == [
        ("cpu", [1, 3, 2]),
        ("my_branch", [1, 3]),
    ]
    assert len(unpickle_measurements(pickle.dumps(Compare(live), protocol))) == 3


def test_measurements_are_found_in_nested_and_appended_pickles(measurement):
    assert len(unpickle_measurements(pickle.dumps({"a": [measurement]}) + pickle.dumps(measurement))) == 2


@pytest.mark.parametrize("wrap", [bytes, lambda inner: pickle.dumps([inner])], ids=["outer", "inner"])
def test_a_pickle_that_names_anything_else_is_refused_before_it_runs(wrap, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (path := tmp_path / "results.pkl").write_bytes(wrap(pickle.dumps(MakesAFile())))
    with pytest.raises(PacelineError, match=r"results\.pkl: the pickle names _?io\.open"):
        read_file(path)
    assert not (tmp_path / "made").exists()


@given(data=st.data())
def test_a_damaged_pickle_gives_results_or_a_clean_error(measurement, data):
    content = bytearray(pickle.dumps([data.draw(st.sampled_from([measurement, pickle.dumps(measurement)]))]))
    content[data.draw(st.integers(2, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        file = read_measurements(unpickle_measurements(bytes(content))).file
    except PacelineError as error:
        assert "pickle" in str(error) or "no benchmark results" in str(error)  # noqa: PT017
    else:
        assert len(file.results) == 1


def test_a_saved_measurement_has_the_identity_that_run_gives_its_timer(measurement, tmp_path):
    (suite := tmp_path / "suite.py").write_text(
        "from torch.utils.benchmark import Timer\n"
        "def bench_add():\n"
        '    return Timer("1 + 1", label="add", sub_label="ints", description="small", env="cpu")\n'
    )
    out = tmp_path / "run.json"
    flags = ["--out", out, "--processes=1", "--budget=0", "--min-samples=2"]
    subprocess.run([sys.executable, "-m", "paceline", "run", suite, *flags], cwd=tmp_path, check=True)
    (saved,) = read_measurements([dataclasses.asdict(measurement)]).file.results
    assert [result.identity for result in read_file(out).file.results] == [saved.identity]
