"""The `criterion` harness, with Debian's copy of the crate. Benchmarks give their own time, so no noise enters."""

import pytest

from tests.support.declared import NEEDS_CRITERION, DeclaredProject, series_of
from tests.support.projects.tools import CARGO_FILES, CRITERION_MAIN

pytestmark = [pytest.mark.slow, NEEDS_CRITERION]

BENCHMARKS = """
    group.bench_function("price", |b| spend(b, shop::PRICE));
    group.bench_function("odd (a|b) [1]{2} $(touch x)", |b| spend(b, SCALE));
    group.bench_function("long".repeat(30), |b| spend(b, 3));
    group.bench_function("stock", |b| { assert!(shop::PRICE == 100, "sold out"); spend(b, 1) });
"""
LONG = f"shop/{'long' * 30}"[:100] + "..."


def files(price, scale):
    library = f"pub const PRICE: u64 = {price};\n#[test]\nfn never_run() {{ panic!() }}"
    benchmarks = CRITERION_MAIN.replace("BENCHMARKS", BENCHMARKS.replace("SCALE", str(scale)))
    return {"src/lib.rs": library, "benches/prices.rs": benchmarks}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = DeclaredProject(tmp_path_factory.mktemp("rust"), harness="criterion", command="cargo bench --offline")
    project.commit(CARGO_FILES | files(100, 4))
    project.commit(files(110, 5))
    return project


def test_run_gives_the_series_of_an_upload(project):
    command = "cargo bench --offline --bench prices -- 'price|odd|long'"
    measured = project.run({"command": command})
    assert not (project.folder / "target" / "criterion").exists()
    uploaded = project.uploaded(f"{command} --noplot")
    assert len(uploaded) == 3
    assert series_of(measured.results.values()) == series_of(uploaded)
    assert [one.value for one in measured.results.values()] == [one.value for one in uploaded]
    assert measured.files[0].testbed.facts["rustc"]


def test_the_heads_benchmarks_measure_both_sides_whatever_target_folder_is_set(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "shared"))
    measured = project.ab()
    assert measured.verdicts == {
        "shop/price": "regression",
        "shop/odd (a|b) [1]{2} $(touch x)": "unchanged",
        LONG: "unchanged",
        "shop/stock": "failure",
    }
    assert "sold out" in measured.results["shop/stock"].error
    assert not (tmp_path / "shared").exists()
