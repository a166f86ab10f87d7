"""`paceline import` against a real service, followed by uploads from the same tool."""

import contextlib
import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from paceline.cli import cli
from paceline.errors import PacelineError
from paceline.wire import Run
from paceline_worker.importing.history import ImportOptions
from paceline_worker.importing.placing import Placement, place
from paceline_worker.importing.sources import read_history
from paceline_worker.service.client import Client, UnavailableError
from tests.support.formats import FILES, ODD_VALUES, places, sample
from tests.support.git import ScratchRepository

START = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


@pytest.fixture
def paceline(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(cli, list(map(str, arguments)), env=project.env, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stderr

    return run


def sha(day):
    return f"{day + 1:08x}" * 5


def entry(day, tool, benches, **commit):
    time = START + timedelta(days=day)
    author = {"email": "dev@example.com", "name": "Dev"}
    stated = {"id": sha(day), "timestamp": time.isoformat(), "message": f"Day {day}\n\nBody", "author": author}
    return {"commit": stated | commit, "date": time.timestamp() * 1000 + 60_000, "tool": tool, "benches": benches}


def data_js(folder, **groups):
    (path := folder / "data.js").write_text(f"window.BENCHMARK_DATA = {json.dumps({'entries': groups}, indent=2)}")
    return path


def custom(value, name="a"):
    return [{"name": name, "value": value, "unit": "s"}]


def lines(project, name, **filters):
    """Each series of that name, as its values through time."""
    series = project.get("/history", name=name, **filters)["series"]
    return [[point["value"] for point in each["points"]] for each in series]


def runs(project):
    return project.get("/runs", limit=1000)["items"]


def test_imported_runs_get_the_given_facts(paceline, project, tmp_path):
    paceline("import", data_js(tmp_path, all=[entry(0, "customSmallerIsBetter", custom(1))]), "--fact=blas=mkl")
    assert project.get(f"/runs/{runs(project)[0]['id']}")["testbed"]["facts"] == {"blas": "mkl"}


WRAPPED = "checkout with a name too long for its column, and a hyphen-ated "
WRAPPED += "supercalifragilisticexpialidocious_identifier_xx 16"
GO = "100 times\n2 procs"
CONTINUED = {
    "pytest": (
        [{"name": "test_cart.py::test_total", "value": 250, "unit": "iter/sec", "range": "stddev: 0.001"}],
        ("pytest-benchmark.json", "test_cart.py::test_total", {"time": 0.004}),
    ),
    "cargo": (
        [{"name": "cart::total ", "value": 1200, "unit": "ns/iter", "range": "± 80"}],
        ("rust.txt", "cart::total", {"time": 1.2e-6}),
    ),
    "go": (
        [
            {"name": "BenchmarkTax/zero (example.com/shop/cart)", "value": 70, "unit": "ns/op\t 8 B/op", "extra": GO},
            {"name": "BenchmarkTax/zero (example.com/shop/cart) - ns/op", "value": 70, "unit": "ns/op", "extra": GO},
            {"name": "BenchmarkTax/zero (example.com/shop/cart) - B/op", "value": 8, "unit": "B/op", "extra": GO},
        ],
        ("go.txt", "BenchmarkTax/zero-2", {"time": 70e-9, "B/op": 8}),
    ),
    "googlecpp": (
        [
            {"name": f"scan/repeats:3{suffix}", "value": value, "unit": "us/iter", "extra": f"cpu: {value / 2} us"}
            for suffix, value in (("", 1), ("", 2), ("", 6), ("_mean", 3), ("_median", 2), ("_stddev", 9), ("_cv", 9))
        ],
        ("google-benchmark.json", "scan/repeats:3", {"time": 2e-6, "cpu_time": 1e-6}),
    ),
    "jmh": (
        [
            {
                "name": 'shop.Queue.offer ( {"mode":"fair","size":"16"} )',
                "value": 2,
                "unit": "ops/ms",
                "extra": "threads: 4",
            }
        ],
        ("jmh.json", "shop.Queue.offer", {"throughput": 2000}),
    ),
    "benchmarkjs": (
        [{"name": "search", "value": 700, "unit": "ops/sec", "range": "±1.5%"}],
        ("benchmark-js.txt", "search", {"throughput": 700}),
    ),
    "customSmallerIsBetter": (
        [{"name": "checkout", "value": 1400, "unit": "us"}],
        ("gab-custom.json", "checkout", {"time": 0.0014}),
    ),
}


@pytest.mark.parametrize("tool", CONTINUED)
def test_an_upload_continues_the_series_of_the_actions_history(paceline, project, tmp_path, tool):
    benches, (file, name, expected) = CONTINUED[tool]
    paceline("import", data_js(tmp_path, Benchmark=[entry(day, tool, benches) for day in range(2)]))
    assert {run["result_count"] for run in runs(project)} == {len(expected)}
    paceline("upload", FILES / file, "--commit", sha(9), "--branch", "main")
    for metric, value in expected.items():
        longest = max(lines(project, name, metric=metric), key=len)
        assert len(longest) == 3
        assert longest[:2] == pytest.approx([value, value])


@pytest.mark.parametrize(
    ("tool", "bench", "file", "name"),
    [
        ("go", {"name": "BenchmarkChatty", "unit": "ns/op\t 8 B/op", "extra": GO}, "go.txt", "BenchmarkChatty-2"),
        ("jmh", {"name": "shop.Queue.offer", "unit": "us/op"}, "jmh.json", "shop.Queue.offer"),
        ("catch2", {"name": WRAPPED, "unit": "ns"}, "catch2.xml", WRAPPED),
    ],
)
def test_todays_file_supplies_what_the_action_did_not_keep(paceline, project, tmp_path, tool, bench, file, name):
    path = data_js(tmp_path, Benchmark=[entry(0, tool, [bench | {"value": 5}])])
    assert "--like" in paceline("import", path, "--dry-run")
    assert not runs(project)
    assert "--like" not in paceline("import", path, "--like", FILES / file)
    paceline("upload", FILES / file, "--commit", sha(9), "--branch", "main")
    assert [len(line) for line in lines(project, name, metric="time")] == [2]


def test_the_workflows_direction_outlasts_uploads_that_state_none(paceline, project, tmp_path):
    benches = [{"name": "free memory", "value": 100, "unit": "Megabytes"}]
    paceline("import", data_js(tmp_path, Benchmark=[entry(0, "customBiggerIsBetter", benches)]))
    paceline("upload", FILES / "gab-custom.json", "--commit", sha(9), "--branch", "main")
    rows = project.get("/compare", base=sha(0), head=sha(9))["rows"]
    assert [row["better"] for row in rows if row["name"] == "free memory"] == ["higher"]


def test_an_interrupted_import_resumes_and_a_grown_one_adds_only_what_is_new(paceline, project, tmp_path, monkeypatch):
    entries = [entry(day, "customSmallerIsBetter", custom(day)) for day in range(5)]
    path = data_js(tmp_path, Benchmark=entries[:4])
    post_run = Client.post_run

    def lose_the_third_answer(client, run):
        receipt = post_run(client, run)
        if run.commit.sha == sha(2):
            raise UnavailableError("no answer")
        return receipt

    with monkeypatch.context() as patched:
        patched.setattr(Client, "post_run", lose_the_third_answer)
        with pytest.raises(PacelineError, match="2 of 4 runs were sent"):
            paceline("import", path)
    assert "Imported 1 new run; the project had 3 already" in paceline("import", path)
    assert "Imported 1 new run; the project had 4" in paceline("import", data_js(tmp_path, Benchmark=entries[::-1]))
    assert "read differently: 5" in paceline("import", path, "--better", "higher")
    assert len(runs(project)) == 5
    assert lines(project, "a") == [[0, 1, 2, 3, 4]]


def test_no_address_is_stored_and_no_parent_is_invented(paceline, project, tmp_path):
    entries = [entry(day, "cargo", custom(1), message="Thank dev@example.com; use pkg@1.2.3") for day in range(2)]
    paceline("import", data_js(tmp_path, Benchmark=entries))
    stored = project.get(f"/runs/{runs(project)[0]['id']}")
    assert "example.com" not in json.dumps(stored)
    assert stored["commit"]["title"] == "Thank [address]; use pkg@1.2.3"
    assert not stored["commit"].get("parents")


def test_runs_of_pull_requests_and_broken_entries_stay_off_trunk(paceline, project, tmp_path):
    entries = [entry(0, "cargo", custom(1)), entry(1, "cargo", custom(9), url="https://x/pull/7/commits/a"), {}]
    said = paceline("import", data_js(tmp_path, Benchmark=entries))
    assert lines(project, "a") == [[1]]
    assert "Not on trunk (main): 1 run" in said
    assert "entries['Benchmark'][2]: left out" in said


def test_charts_become_suites_only_where_their_names_clash(paceline, project, tmp_path):
    path = data_js(tmp_path, One=[entry(0, "cargo", custom(1))], Two=[entry(0, "cargo", custom(2, "b"))])
    assert "--suite" not in paceline("import", path, "--dry-run")
    path = data_js(tmp_path, CPython=[entry(0, "cargo", custom(1))], PyPy=[entry(0, "cargo", custom(2))])
    with pytest.raises(PacelineError, match=r"would mix .*'CPython', 'PyPy'"):
        paceline("import", path, "--suite", "all")
    assert "upload FILE --suite PyPy" in paceline("import", path)
    assert lines(project, "a", suite="PyPy") == [[2]]
    paceline("import", path, "--only", "CP*", "--testbed", "arm")
    assert lines(project, "a", testbed="arm") == [[1]]


def test_a_refused_run_does_not_cost_the_others(paceline, project, tmp_path):
    project.upload(
        {
            "commit": {"sha": sha(9)},
            "branch": "main",
            "testbed": {"name": "default"},
            "results": [{"name": "a", "unit": "cycles", "samples": [1]}],
        }
    )
    path = data_js(tmp_path, Benchmark=[entry(0, "cargo", custom(1)), entry(1, "cargo", custom(2, "b"))])
    with pytest.raises(PacelineError, match="refused 1 of 2 runs"):
        paceline("import", path)
    assert lines(project, "b") == [[2]]


def test_past_regressions_are_known_when_the_import_ends(paceline, project, tmp_path):
    entries = [entry(day, "cargo", custom((1 if day < 20 else 1.5) + day * 7 % 5 / 1000)) for day in range(40)]
    assert "Found 1 past change, with 1 regression" in paceline("import", data_js(tmp_path, Benchmark=entries))
    assert [change["commit"] for change in project.get("/changes")["items"]] == [sha(20)]


def test_a_checkout_gives_full_shas_and_the_true_order(paceline, project, tmp_path, monkeypatch):
    repository = ScratchRepository.create(tmp_path / "checkout")
    first, _, third = (repository.commit(title) for title in ("First", "Not measured", "Third"))
    table = f"date,commit,name,time_s\n2020-02-01,{first[:12]},a,1\n2020-01-01,{third[:12]},a,3\n"
    (path := tmp_path / "history.csv").write_text(table)
    monkeypatch.chdir(repository.folder)
    paceline("import", path)
    monkeypatch.chdir(tmp_path)
    paceline("import", path)
    (series,) = project.get("/history", name="a")["series"]
    assert [(point["commit"], point["value"]) for point in series["points"]] == [(first, 1), (third, 3)]
    assert len(runs(project)) == 2


def test_a_commit_that_is_gone_keeps_its_point_and_is_marked(paceline, project, tmp_path, monkeypatch):
    repository = ScratchRepository.create(tmp_path / "checkout")
    kept = repository.commit("Kept")
    entries = [entry(0, "cargo", custom(1)), entry(1, "cargo", custom(2), id=kept)]
    entries.append(entry(2, "cargo", custom(3), url="https://x/pull/7/commits/a"))
    monkeypatch.chdir(repository.folder)
    assert f"1 commit of trunk ({sha(0)[:7]})" in paceline("import", data_js(tmp_path, Benchmark=entries))
    titles = {run["commit"]["sha"]: run["commit"]["title"] for run in runs(project)}
    assert titles == {sha(0): "[unknown commit] Day 0", kept: "Kept", sha(2): "Day 2"}
    assert lines(project, "a") == [[1, 2]]


@pytest.mark.parametrize("doubt", ["shallow", "another repository"])
def test_a_checkout_that_cannot_tell_marks_no_commit(tmp_path, monkeypatch, doubt):
    repository = ScratchRepository.create(tmp_path / "checkout")
    tip = repository.commit("Tip")
    entries = [entry(day, "cargo", custom(1)) for day in range(2)]
    if doubt == "shallow":
        (repository.folder / ".git" / "shallow").write_text(f"{tip}\n")
        entries.append(entry(2, "cargo", custom(1), id=tip))
    monkeypatch.chdir(repository.folder)
    history = read_history(data_js(tmp_path, Benchmark=entries), ImportOptions())
    assert [run.commit.title for run in place(history, Placement())][:2] == ["Day 0", "Day 1"]
    assert doubt in history.advice[-1]


def test_an_export_is_recognised_and_restored(paceline, project, sqlite_server, tmp_path):
    paceline("import", data_js(tmp_path, Benchmark=[entry(0, "cargo", custom(1))]))
    (path := tmp_path / "export").write_bytes(project.holding("admin", "read").request("GET", "/export").content)
    copy = sqlite_server.project().holding("admin", "read")
    assert "Restored 1 run" in paceline("import", path, "--project", copy.name, "--token", copy.token)
    assert lines(copy, "a") == [[1]]


@given(data=st.data())
def test_a_damaged_history_gives_runs_or_a_clean_error(tmp_path, data):
    entries = [entry(0, tool, json.loads(json.dumps(benches))) for tool, (benches, _) in CONTINUED.items()]
    for node, key in data.draw(st.lists(st.sampled_from(list(places(entries))), min_size=1, max_size=8)):
        node[key] = data.draw(ODD_VALUES)
    with contextlib.suppress(PacelineError):
        for run in place(read_history(data_js(tmp_path, Benchmark=entries), ImportOptions()), Placement()):
            assert Run.model_validate_json(run.to_json()) == run


def write_json(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document))
    return path


def asv_file(folder, day):
    stamp = (START + timedelta(days=day)).timestamp() * 1000
    return write_json(folder / f"{day}.json", json.loads(sample("asv.json")) | {"commit_hash": sha(day), "date": stamp})


def test_an_asv_folder_is_continued_by_its_next_file(paceline, project, tmp_path):
    results = tmp_path / ".asv" / "results"
    write_json(results / "benchmarks.json", {"cart.track_orders": {"unit": "orders/s"}, "version": 2})
    write_json(results / "laptop" / "machine.json", {"machine": "laptop"})
    (results / "laptop" / "empty.json").touch()
    for day in range(2):
        asv_file(results / "laptop", day)
    assert "empty.json: the file is empty" in paceline("import", tmp_path)
    assert "laptop" not in json.dumps(runs(project))
    paceline("upload", asv_file(results / "laptop", 2), "--branch", "main")
    assert lines(project, "cart.track_orders", metric="orders/s") == [[42, 42, 42]]


def test_each_of_several_asv_machines_is_a_testbed(paceline, project, tmp_path):
    for machine in ("arm", "x86"):
        asv_file(tmp_path / "results" / machine, 0)
    paceline("import", "results")
    assert {run["testbed"]["name"] for run in runs(project)} == {"arm", "x86"}


def test_a_benchmarks_folder_keeps_branches_and_experiments_off_trunk(paceline, project, tmp_path):
    saved = [(0, "master", False, 1), (0, "master", True, 9), (1, "try", False, 8), (2, "(detached head)", True, 2)]
    for number, (day, branch, dirty, median) in enumerate(saved):
        time = (START + timedelta(days=day)).isoformat()
        document = {
            "machine_info": {},
            "commit_info": {"id": sha(day), "time": time, "branch": branch, "dirty": dirty},
            "benchmarks": [{"fullname": "test_cart.py::test_total", "stats": {"median": median}}],
            "datetime": time,
        }
        write_json(tmp_path / ".benchmarks" / "Linux-CPython-3.12-64bit" / f"{number:04}.json", document)
    paceline("import", ".benchmarks")
    paceline("upload", FILES / "pytest-benchmark.json", "--commit", sha(9), "--branch", "main")
    (line,) = lines(project, "test_cart.py::test_total")
    assert (line[:2], len(line)) == ([1, 2], 3)


@pytest.mark.parametrize(
    "table",
    [
        "date,commit,name,value,unit\n2020-01-14,bbb,add,2.5,ms\n2020-01-02,aaa,add,1.5,ms\nsoon,ccc,add,9,ms\n",
        "Nightly\nDate;Benchmark;Time;E-mail\n14.01.2020;add;2,5 ms;a@example.com\n02.01.2020;add;1,5 ms;\n",
        "timestamp,add (ms),sum (ms)\n1/2/2020 9:00,1.5,\n1/14/2020 9:00,2.5,7\n",
        "time,name,value\n2020-01-02T09:00:00Z,add,1.5ms\n2020-01-02T17:00:00Z,add,2.5ms\n",
    ],
)
def test_a_dated_table_is_continued_by_a_plain_one(paceline, project, tmp_path, table):
    (tmp_path / "history.csv").write_text(table)
    (tmp_path / "today.csv").write_text("name,time\nadd,3.5 ms\n")
    paceline("import", "history.csv")
    paceline("upload", "today.csv", "--commit", sha(9), "--branch", "main")
    assert lines(project, "add") == [[0.0015, 0.0025, 0.0035]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('window.BENCHMARK_DATA = {"entries": {"a": [', "cut off"),
        ('window.BENCHMARK_DATA = {"entries": {}}', "no runs"),
        ("name,value\na,1\n", "no column of dates"),
        (sample("jmh.json").decode(), "paceline upload"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_history_is_refused_before_anything_is_sent(paceline, project, tmp_path, content, cause):
    (tmp_path / "history").write_text(content)
    with pytest.raises(PacelineError, match=f"^history: .*{cause}"):
        paceline("import", "history")
    assert not runs(project)
