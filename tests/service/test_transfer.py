import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.runs import pull_run, sha, steady_trunk, trunk_run

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0, "div": 4.0}
SLOWER = LEVELS | {"add": 1.3}

text = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), min_size=1, max_size=8)
samples = st.lists(st.floats(0, 1e12), min_size=1, max_size=4)
attachments = st.dictionaries(text, st.lists(st.integers()), min_size=1, max_size=2)
measured = st.fixed_dictionaries(
    {"samples": samples},
    optional={
        "definition": text,
        "attachments": attachments,
        "summary": st.fixed_dictionaries({"statistic": text, "max": st.floats(0, 1e12)}),
        "baseline": st.fixed_dictionaries({"samples": samples}, optional={"attachments": attachments}),
    },
)
results = st.dictionaries(
    st.sampled_from(["a", "b"]) | text, measured | st.fixed_dictionaries({"error": text}), min_size=1, max_size=4
).map(lambda by_name: [{"name": name, "params": {"size": name}} | fields for name, fields in by_name.items()])
options = {
    "suite": text,
    "testbed": st.fixed_dictionaries({"name": text, "facts": st.dictionaries(text, text, max_size=2)}),
}
runs = st.builds(
    lambda make, results, fields: make(results, **fields),
    st.builds(lambda n: lambda *a, **k: trunk_run(n, *a, **k), st.integers(0, 5))
    | st.builds(lambda n: lambda *a, **k: pull_run(n, n, *a, **k), st.integers(0, 5)),
    results,
    st.fixed_dictionaries({}, optional=options),
)


def records(project):
    """The export's records, less the project's name."""
    header, *rest = map(json.loads, gzip.decompress(project.request("GET", "/export").content).splitlines())
    return [header | {"project": ""}, *rest]


def full_runs(project):
    return [project.get(f"/runs/{run['id']}") | {"id": 0, "url": ""} for run in project.get("/runs")["items"]]


@settings(max_examples=12)
@given(st.lists(runs, max_size=5))
def test_export_then_restore_is_the_identity_there_and_back(sqlite_server, postgres_server, uploads):
    original = sqlite_server.project().holding("admin")
    original.upload(*uploads)
    original.get("/changes", fresh=True)
    on_postgres = original.restored_copy(postgres_server)
    back = on_postgres.restored_copy(sqlite_server)
    assert records(original) == records(on_postgres) == records(back)
    assert full_runs(original) == full_runs(on_postgres) == full_runs(back)


@pytest.fixture(scope="module")
def curated(sqlite_server):
    project = sqlite_server.project(policy={"floor": 0.03}).holding("admin")
    *_, bad = project.upload(*steady_trunk(LEVELS, 20), *steady_trunk(SLOWER, 8, 20), trunk_run(28, {"add": 99.0}))
    project.upload(pull_run(1, 27, SLOWER | {"mul": 3.0}))
    project.call("PATCH", f"/runs/{bad}", json={"excluded": True})
    project.call("POST", "/pulls/1/accept", json={"note": "Safer"})
    [event] = project.get("/events", fresh=True)["items"]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "acknowledged", "note": "On it"})
    return project


def test_a_restored_project_gives_the_same_answers_and_keeps_its_triage(curated, server):
    restored = curated.restored_copy(server)
    [event] = restored.get("/events", fresh=True)["items"]
    assert (event["commit"], event["state"], event["note"]) == (sha(20), "acknowledged", "On it")
    assert restored.get("/pulls/1") == curated.get("/pulls/1")
    assert restored.get("/settings") == curated.get("/settings")
    assert records(restored) == records(curated)
    assert restored.request("POST", "/runs", json=steady_trunk(LEVELS, 1)[0]).status_code == 200
    assert restored.request("POST", "/restore", content=curated.request("GET", "/export").content).status_code == 409


def without(lines, kind):
    index = next(index for index, line in enumerate(lines) if json.loads(line)["record"] == kind)
    return b"\n".join(lines[:index] + lines[index + 1 :])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: gzip.compress(b"\n".join(lines))[:-200], "cut off"),
        (lambda lines: without(lines, "end"), "cut off"),
        (lambda lines: without(lines, "run"), "should end here"),
        (lambda lines: without(lines, "commit"), "no earlier line has the commit"),
        (lambda lines: without(lines, "event"), "no earlier line has an event"),
        (lambda lines: without(lines, "paceline-export"), "not a Paceline export"),
        (lambda lines: b"\n".join([*lines[:2], *lines[1:]]), "line 3: this commit is there already"),
        (lambda lines: b"\n".join(lines).replace(b'"version":1', b'"version":2'), "newer Paceline"),
        (lambda lines: b"\n".join(lines).replace(b"[99.0]", b"[-1]"), "run.results[0].samples[0]"),
    ],
)
def test_a_damaged_export_is_refused_and_leaves_nothing(curated, project, damage, message):
    lines = gzip.decompress(curated.request("GET", "/export").content).splitlines()
    admin = project.holding("admin")
    response = admin.request("POST", "/restore", content=damage(lines))
    assert (response.status_code, message in response.json()["detail"]) == (422, True), response.text
    assert [record["record"] for record in records(admin)] == ["paceline-export", "end"]
    assert admin.get("/settings")["policy"]["floor"] == 0.02
