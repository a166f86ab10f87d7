"""The `command` and `process` harnesses, and the timing of a whole command."""

import json
import os
import sys

import psutil
import pytest

from paceline.errors import PacelineError
from paceline.wire import Identity, Shard
from paceline_worker.host.processes import time_command
from tests.support.declared import DeclaredProject, series_of

PRINTS = 'while read name cost; do echo "Benchmark$name 1 $cost ns/op 3 allocs/op"; done < costs\n'


def jmh(score):
    metric = {"score": score, "scoreUnit": "ops/ms", "rawData": [[score - 1, score, score + 1], [score] * 3]}
    return json.dumps([{"benchmark": "a.B.c", "mode": "thrpt", "params": {"n": "8"}, "primaryMetric": metric}])


@pytest.fixture
def project(tmp_path):
    project = DeclaredProject(tmp_path, command="sh bench/print.sh")
    project.commit({"bench/print.sh": PRINTS, "costs": "Same 10\nSlower 10\nGone 10\n"})
    return project


def test_what_a_command_prints_is_read_as_an_upload_reads_it(project):
    declared = {"rename": ["Benchmark", ""], "better": {"Same": "higher"}}
    measured = project.run(declared, rounds=3, show_output=True)
    assert series_of(measured.results.values()) == series_of(project.uploaded("sh bench/print.sh", **declared))
    assert measured.results["Same"].samples == [1e-8] * 3
    assert measured.printed.count(b"BenchmarkSame") == 3


def test_what_is_not_wanted_is_dropped(project):
    job = project.run(identities=[Identity("BenchmarkSlower", (), "allocs/op")], rounds=2)
    assert list(job.results) == ["BenchmarkSlower", "BenchmarkSlower (allocs/op)"]
    shards = [project.run(patterns=["marks"], shard=Shard(index=index, count=3)) for index in range(3)]
    assert [next(iter(one.results)) for one in shards] == ["BenchmarkSame", "BenchmarkSlower", "BenchmarkSame"]


def test_jmh_writes_to_out_and_each_side_of_a_pair_has_one_value(project):
    project.commit({"java/jmh.json": jmh(100)})
    project.commit({"java/jmh.json": jmh(90)})
    declared = {"command": "echo '# Warmup' && cp", "args": ["jmh.json", "{out}"], "cwd": "java"}
    measured = project.ab(declared=declared, hang_timeout=1e-6)
    assert measured.verdicts == {"a.B.c [mode=thrpt, n=8] (throughput)": "regression"}
    [result] = measured.results.values()
    assert (set(result.samples), set(result.baseline.samples)) == ({90_000}, {100_000})
    assert len(result.processes) == len(set(result.processes))
    assert len(next(iter(project.run(declared).results.values())).samples) == 6


def test_only_a_script_among_benchmarks_is_laid_over_unless_sources_say_so(project):
    project.commit({"bench/print.sh": PRINTS.replace("3 allocs", "4 allocs"), "costs": "Same 10\nSlower 12\nNew 1\n"})
    verdicts = project.ab().verdicts
    assert [verdicts.pop(name) for name in ("BenchmarkSlower", "BenchmarkNew")] == ["regression", "added"]
    assert verdicts.pop("BenchmarkNew (allocs/op)") == "added"
    assert set(verdicts.values()) == {"unchanged"}
    verdicts = project.ab(declared={"sources": "costs"}).verdicts
    assert (verdicts["BenchmarkSlower"], verdicts["BenchmarkSame (allocs/op)"]) == ("unchanged", "regression")


@pytest.mark.parametrize(
    ("script", "error", "same"),
    [
        ('echo "no $PWD/till" >&2; exit 2', "no till (the command exited with status 2)", "failure"),
        ("echo BenchmarkSame 1 10 ns/op; exit 2", "(the command exited with status 2)", "unchanged"),
        ("echo BenchmarkSame 1 10 ns/op; echo Killed", "Killed", "unchanged"),
        ("true", "Nothing can be read from what the command printed: its output is empty", "failure"),
    ],
)
def test_a_command_that_fails_only_at_the_head_fails_under_the_bases_names(project, script, error, same):
    project.commit({"top.sh": PRINTS})
    project.commit({"top.sh": script})
    measured = project.ab(declared={"command": "sh top.sh"})
    assert measured.verdicts["BenchmarkSame"] == same
    assert measured.verdicts["BenchmarkGone"] == measured.verdicts["BenchmarkGone (allocs/op)"] == "failure"
    assert measured.results["BenchmarkGone"].error.endswith(error)


def test_a_failure_in_a_later_round_fails_every_series(project, tmp_path):
    command = f"mkdir {tmp_path}/once && sh bench/print.sh"
    results = project.run({"command": command}, rounds=3).results
    assert len(results) == 6
    assert all(one.error.endswith("exited with status 1)") for one in results.values())


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"command": "echo hello"}, "hello\nNothing can be read .* printed: its output: unknown format"),
        ({"command": "true {out}"}, "Nothing can be read from what the command wrote to {out}"),
        ({"command": "exit 5"}, "The command exited with status 5"),
        ({"format": "jmh"}, "a jmh file is JSON"),
    ],
)
def test_a_command_that_gives_nothing_is_an_error(project, declared, cause):
    with pytest.raises(PacelineError, match=f"(?s)^own gives no results: .*{cause}"):
        project.run(declared)


def test_a_command_sees_no_credentials_and_a_missing_program_is_named(project, monkeypatch):
    monkeypatch.setenv("PACELINE_TOKEN", "secret")
    assert list(project.run({"command": "echo BenchmarkA$PACELINE_TOKEN 1 1 ns/op"}).results) == ["BenchmarkA"]
    suite = project.suite(command="HEAP=1 no-such-java -jar b.jar")
    assert "the `command` of own runs no-such-java" in suite.harness.missing(suite)
    assert suite.harness.missing(project.suite(command="cd java && ./built")) is None


def test_a_process_is_named_after_its_suite_and_warmed_up_first(project, tmp_path):
    declared = {"harness": "process", "command": f"echo >> {tmp_path}/log"}
    results = project.run(declared, rounds=2, min_samples=6).results
    assert {name: (one.unit, one.counts_exactly, len(one.samples)) for name, one in results.items()} == {
        "own": ("s", False, 6),
        "own (cpu_time)": ("s", False, 6),
        "own (peak_rss)": ("B", False, 6),
    }
    assert (tmp_path / "log").read_text() == "\n" * 7
    hung = project.run({"harness": "process", "command": "sleep 600"}, hang_timeout=0.1)
    assert hung.results["own"].error == "The command took longer than 0.1 s"


def test_each_side_imports_its_own_checkout_and_not_an_editable_install(project, tmp_path, monkeypatch):
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text(f"import sys; sys.path.append({str(project.folder / 'src')!r})")
    monkeypatch.setenv("PYTHONPATH", str(site))
    project.commit({"src/mylib/__init__.py": ""})
    project.commit({"src/mylib/__init__.py": "raise RuntimeError('from the head')"})
    measured = project.ab(declared={"harness": "process", "command": "python -c 'import mylib'"})
    assert measured.verdicts == dict.fromkeys(["own", "own (cpu_time)", "own (peak_rss)"], "failure")
    assert measured.results["own"].error.endswith("RuntimeError: from the head (the command exited with status 1)")
    assert project.untracked() == []


def test_peak_memory_is_the_commands_own_and_not_that_of_the_process_that_starts_it(tmp_path):
    def peak(line):
        return time_command(line, tmp_path, os.environ, 600)[1].peak_rss

    ours = psutil.Process().memory_info().rss
    assert peak("true") < ours / 2
    assert peak(f"{sys.executable} -c 'b\"x\" * {ours}'; true") > ours
