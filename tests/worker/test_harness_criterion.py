"""The `criterion` harness, with Debian's copy of the crate. Benchmarks give their own time, so no noise enters."""

from pathlib import Path

import pytest

from tests.support.declared import DeclaredProject, needs, series_of

CRATES = Path("/usr/share/cargo/registry")
pytestmark = [
    pytest.mark.slow,
    needs("cargo"),
    pytest.mark.skipif(not any(CRATES.glob("criterion-0*")), reason="Criterion is not installed"),
]

MANIFEST = """
[package]
name = "shop"
version = "0.1.0"
edition = "2021"
[dev-dependencies]
criterion = "*"
[[bench]]
name = "prices"
harness = false
[profile.bench]
opt-level = 0
"""
OFFLINE = f'[source.crates-io]\nreplace-with = "local"\n[source.local]\ndirectory = "{CRATES}"\n'
BENCHMARKS = """
use criterion::{criterion_group, criterion_main, Bencher, Criterion};
use std::time::Duration;

fn spend(b: &mut Bencher, micros: u64) {
    b.iter_custom(|count| {
        std::thread::sleep(Duration::from_micros(50 * count)); // The count is chosen by the real clock.
        Duration::from_micros(micros * count)
    })
}

fn all(c: &mut Criterion) {
    let mut group = c.benchmark_group("shop");
    group.warm_up_time(Duration::from_millis(1)).measurement_time(Duration::from_millis(10));
    group.bench_function("price", |b| spend(b, shop::PRICE));
    group.bench_function("odd (a|b) [1]{2} $(touch x)", |b| spend(b, SCALE));
    group.bench_function("long".repeat(30), |b| spend(b, 3));
    group.bench_function("stock", |b| { assert!(shop::PRICE == 100, "sold out"); spend(b, 1) });
}

criterion_group!(benches, all);
criterion_main!(benches);
"""
LONG = f"shop/{'long' * 30}"[:100] + "..."


def files(price, scale):
    library = f"pub const PRICE: u64 = {price};\n#[test]\nfn never_run() {{ panic!() }}"
    return {"src/lib.rs": library, "benches/prices.rs": BENCHMARKS.replace("SCALE", str(scale))}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = DeclaredProject(tmp_path_factory.mktemp("rust"), harness="criterion", command="cargo bench --offline")
    project.commit({"Cargo.toml": MANIFEST, ".cargo/config.toml": OFFLINE, **files(100, 4)})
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
