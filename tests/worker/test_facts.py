"""The packages that a run records, and `--fact`."""

import json
import os

import pytest
from click.testing import CliRunner

from paceline.cli import cli
from paceline_worker.host.imported_packages import package_facts
from tests.support.git import ScratchRepository
from tests.support.measuring import QUICK, paceline, write_files


def installed(name, version, *files, **more):
    info = f"{name}-{version}.dist-info"
    metadata = {f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n"}
    metadata |= {f"{info}/RECORD": "".join(f"{file},,\n" for file in files)} if files else {}
    return metadata | {f"{info}/{key}.txt": text for key, text in more.items()} | dict.fromkeys(files, "")


def test_modules_are_traced_to_their_packages(tmp_path):
    write_files(tmp_path / "project", {"mine/__init__.py": "", "pyproject.toml": '[project]\nname = "Built.Wheel"'})
    write_files(
        tmp_path / "first",
        installed("PyYAML", "6", "yaml/__init__.py")
        | installed("protobuf", "5", "google/protobuf/__init__.py")
        | installed("google_auth", "2", "google/auth/__init__.py")
        | installed("native", "3", "_native.cpython-311-x86_64-linux-gnu.so")
        | installed("sibling", "0.1", "__editable___sibling_finder.py", top_level="sib\n")
        | installed("idle", "0.2", "__editable___idle_finder.py", top_level="idle\n")
        | installed("bare", "4")
        | installed("my_project", "0.1.dev7", "mine/__init__.py", "mine/_version.py")
        | installed("built_wheel", "9", "elsewhere.py")
        | installed("dataclasses", "0.8", "dataclasses.py")
        | {"broken-1.dist-info/RECORD": "yaml/__init__.py,,"},
    )
    write_files(tmp_path / "second", installed("PyYAML", "5", "yaml/__init__.py"))
    modules = [
        "yaml",
        "google",
        "google.protobuf",
        "_native",
        "sib",
        "bare",
        "mine",
        "mine._version",
        "elsewhere",
        "dataclasses",
    ]
    modules += ["__editable___sibling_finder", "__editable___idle_finder"]
    found = package_facts(modules, [str(tmp_path / "first"), str(tmp_path / "second")], [tmp_path / "project"])
    assert found == {"packages": {"bare": "4", "native": "3", "protobuf": "5", "pyyaml": "6", "sibling": "0.1"}}


def test_runs_record_what_they_imported_and_their_comparison_names_what_changed(tmp_path):
    suite = "import mine, engine\ndef test_it(benchmark):\n    benchmark(lambda: __import__('lazy'))"
    project = ScratchRepository.create(tmp_path / "project")
    project.commit("Start", {"mine.py": "", "bench/test_it.py": suite})
    for version in "12":
        site = tmp_path / version
        for name in ("engine", "lazy", "unused", "mine"):
            write_files(site, installed(name, "0" if name == "lazy" else version, f"{name}.py"))
        variables = {"PYTHONPATH": os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])}
        flags = [*QUICK, f"--out=../{version}.json", f"--fact=blas=b{version}"]
        done = paceline(project.folder, "run", "bench", *flags, **variables, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        assert done.returncode == 0, done.stderr
    packages = json.loads((tmp_path / "2.json").read_text())["testbed"]["facts"]["packages"]
    assert (packages["engine"], packages["lazy"], packages["pytest"]) == ("2", "0", pytest.__version__)
    assert not {"unused", "mine", "paceline", "pydantic"} & packages.keys()
    compared = CliRunner().invoke(cli, ["compare", str(tmp_path / "1.json"), str(tmp_path / "2.json"), "--json"])
    assert (
        "More than the code differs from the base: blas b1 → b2, engine 1 → 2." in json.loads(compared.stdout)["notes"]
    )


def upload(tmp_path, own, *facts):
    file = {"key": "k", "testbed": {"name": "default", "facts": own}, "results": [{"name": "a", "samples": [1]}]}
    (tmp_path / "r.json").write_text(json.dumps(file))
    flags = ["--commit=aaa", "--branch=main", "--no-upload", *(f"--fact={fact}" for fact in facts)]
    return CliRunner().invoke(cli, ["upload", str(tmp_path / "r.json"), *flags])


def test_a_given_fact_replaces_the_files_and_makes_another_run(tmp_path):
    run = json.loads(upload(tmp_path, {"cpu": "Xeon", "blas": "mkl"}, "blas = openblas", "flags=-DA=1").stdout)
    assert run["testbed"]["facts"] == {"cpu": "Xeon", "blas": "openblas", "flags": "-DA=1"}
    assert "key" not in run


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        (["blas"], "must be NAME=VALUE"),
        (["blas="], "must be NAME=VALUE"),
        (["=mkl"], "must be NAME=VALUE"),
        (["a=1", "a=2"], "a is given two values"),
        (["packages=1"], "Paceline's own fact"),
        (["n" * 256 + "=1"], "1 to 255 printable"),
        (["a=\udcff"], "printable text"),
        ([f"n{n}=1" for n in range(151)], "at most 150"),
        ([f"n{n}=1" for n in range(101)], "has 201 facts"),
    ],
)
def test_a_bad_fact_is_refused(tmp_path, facts, message):
    done = upload(tmp_path, {f"own{n}": n for n in range(100)}, *facts)
    assert done.exit_code
    assert message in done.output + str(done.exception)
