"""`paceline init`."""

import tomllib

import pytest
import yaml

from tests.support.ci import PYTEST_PROJECT, TESTS, invoke, library, verdicts
from tests.support.git import ScratchRepository

TIMERS = "from torch.utils.benchmark import Timer\ndef bench_add(): ...\n"


@pytest.fixture
def repository(tmp_path):
    repository = ScratchRepository.create(tmp_path, trunk="master")
    repository.commit("Begin", PYTEST_PROJECT)
    return repository


def declared(repository):
    return tomllib.loads((repository.folder / "paceline.toml").read_text())["suites"]


def test_what_it_writes_judges_the_first_change(repository):
    done = invoke(repository.folder, "init")
    assert "Found 1 suite:\n  benchmarks: pytest, in benchmarks\n" in done.stdout
    assert "replace your-org/paceline@v0.2" in done.stdout
    repository.git("switch", "--create", "topic")
    repository.git("add", ".")
    repository.commit("Slow down", library(parse=3))
    done = invoke(repository.folder, "ci", "--base", "master", "--json", "--no-explain")
    assert verdicts(done) == {"test_parse": "regression", "test_render": "unchanged"}


def test_it_finds_each_kind_of_suite_and_passes_over_what_only_looks_like_one(repository):
    files = {
        "benchmarks/torch/add.py": TIMERS,
        "tests/unit/test_plain.py": "def test_it(): ...",
        "tests/perf/deep/test_a.py": TESTS,
        "asv_bench/asv.conf.json": "{}",
        "asv_bench/benchmarks/__init__.py": "def time_it(): ...",
        "server/go.mod": "module a",
        "server/parse/parse_test.go": "func BenchmarkParse(b *testing.B) {}",
        "my codec/Cargo.toml": '[dev-dependencies]\ncriterion = "0.5"',
        "my codec/benches/a.rs": "",
        "kernels/bench.cc": "#include <benchmark/benchmark.h>",
        "scripts/tool.py": "def bench_disk(): ...",
        "third_party/other/benchmarks/test_b.py": TESTS,
    }
    repository.commit("Grow", files)
    done = invoke(repository.folder / "tests", "init")
    assert [(one["harness"], one.get("path") or one["cwd"]) for one in declared(repository).values()] == [
        ("timer", "benchmarks"),
        ("pytest", "benchmarks"),
        ("pytest", "tests/perf"),
        ("asv", "asv_bench/asv.conf.json"),
        ("go", "server"),
        ("criterion", "my codec"),
    ]
    assert "kernels/bench.cc uses Google Benchmark" in done.stdout
    steps = yaml.safe_load((repository.folder / ".github/workflows/paceline.yml").read_text())["jobs"]["benchmarks"][
        "steps"
    ]
    assert steps[-1]["with"]["suites"].splitlines() == list(declared(repository))


@pytest.mark.parametrize(
    ("remote", "written"),
    [("git@gitlab.com:a/b.git", ".gitlab/paceline.yml"), ("https://codeberg.org/a/b", ".gitea/workflows/paceline.yml")],
)
def test_the_remote_chooses_the_workflow_and_a_service_adds_trunk(repository, remote, written):
    repository.git("remote", "add", "origin", remote)
    invoke(
        repository.folder,
        "init",
        "--url=https://paceline.test/",
        "--project=no",
        "--source=https://git.test/a/paceline@v1",
    )
    text = (repository.folder / written).read_text()
    assert ('PACELINE_PROJECT: "no"' in text, "git+https://git.test/a/paceline@v1" in text) == (True, True)
    assert "branches: [master]" in text or "CI_DEFAULT_BRANCH" in text


def test_it_replaces_no_file_and_a_dry_run_writes_none(repository):
    assert "[suites.benchmarks]" in invoke(repository.folder, "init", "--dry-run").stdout
    assert repository.git("status", "--porcelain") == ""
    repository.commit(
        "Set up", {".github/workflows/paceline.yml": "mine", "paceline.toml": '[suites.own]\npath = "benchmarks"'}
    )
    assert "Kept .github/workflows/paceline.yml" in invoke(repository.folder, "init").stdout
    assert repository.git("diff") == ""


def test_a_repository_without_benchmarks_is_told_so(tmp_path):
    ScratchRepository.create(tmp_path).commit("Begin", {"a.py": ""})
    done = invoke(tmp_path, "init")
    assert (done.exit_code, "no suite was found" in done.stderr, (tmp_path / ".github").exists()) == (2, True, False)


def test_settings_without_suites_get_them_and_a_package_in_a_folder_is_installed(repository):
    repository.commit("Set up", {"paceline.toml": "[policy]\nfloor = 0.1", "py/pyproject.toml": "[project]"})
    invoke(repository.folder, "init")
    assert tomllib.loads((repository.folder / "paceline.toml").read_text())["policy"] == {"floor": 0.1}
    assert list(declared(repository)) == ["benchmarks"]
    assert "pip install ./py pytest" in (repository.folder / ".github/workflows/paceline.yml").read_text()


def test_an_extension_gets_a_build_with_what_that_needs_and_a_cache(repository):
    requires = '[build-system]\nrequires = ["setuptools", "pybind11>=2"]'
    repository.commit("Compile", {"setup.py": "setup(ext_modules=[])", "pyproject.toml": requires})
    printed = invoke(repository.folder, "init", "--dry-run").stdout
    assert all(text in printed for text in ("build_ext --inplace", "setuptools 'pybind11>=2'\n", "actions/cache"))
