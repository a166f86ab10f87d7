"""A changed package or fact is named on trunk and in a comparison, and excuses nothing."""

import pytest

from tests.support.runs import pull_run, sha, steady_trunk

LEVELS, SLOWER = {"add": 1.0, "mul": 2.0}, {"add": 1.3, "mul": 2.0}


@pytest.fixture
def project(sqlite_server):
    return sqlite_server.project()


def on(**facts):
    return {"testbed": {"name": "cpu", "facts": facts}}


def event_of(project, facts_at):
    """Of a step at commit 12. `facts_at` gives each shard's facts by the commit's number."""
    for number, run in enumerate(steady_trunk(LEVELS, 12) + steady_trunk(SLOWER, 6, start=12)):
        for index, facts in enumerate(facts_at(number)):
            shard = {"shard": {"index": index, "count": 2}, "results": [run["results"][index]]}
            project.upload(run | shard | on(**facts))
    [event] = project.get("/events", fresh=True, regressions=True)["items"]
    assert event["commit"] == sha(12)
    return event


def test_a_step_names_the_packages_that_changed_there_in_any_shard(project):
    def facts_at(number):
        first = {
            "numpy": "1.26" if number < 12 else "2.0",
            "nightly": f"dev{number}",
            "six": "1",
            "odd": str(number % 2),
        }
        second = {"six": "1"} | ({"early": "1"} if number < 12 else {"late": "1"})
        return {"packages": first, "host": number}, {"packages": second, "host": number}

    event = event_of(project, facts_at)
    assert event["facts_changed"] == {"numpy": ["1.26", "2.0"], "nightly": ["dev11", "dev12"]}
    page = project.server.http.get(
        f"/p/{project.name}/event/{event['id']}", headers={"Authorization": f"Bearer {project.token}"}
    )
    assert "numpy 1.26 → 2.0" in page.text


def test_beginning_to_record_packages_is_no_change(project):
    event = event_of(project, lambda n: [{"python": "3.11"} | ({"packages": {"numpy": "2.0"}} if n >= 12 else {})] * 2)
    assert event["facts_changed"] == {}


def test_a_pull_request_that_brings_a_slower_package_has_a_regression_and_a_note(project):
    for number, run in enumerate(steady_trunk(LEVELS, 20)):
        project.upload(run | on(cpu="Xeon", blas="mkl", host=number, packages={"driver": "1", "cpu": "1", "old": "1"}))
    head = on(cpu="Xeon", blas="openblas", host=99, packages={"driver": "2", "cpu": "2", "new": "1", "old": "1.1"})
    project.upload(pull_run(1, 19, SLOWER, **head))
    comparison = project.get("/pulls/1")
    assert comparison["counts"] == {"regression": 1, "unchanged": 1}
    assert comparison["notes"] == [
        "On cpu/default, more than the code differs from the base: blas mkl → openblas, driver 1 → 2, old 1 → 1.1."
    ]


def test_sides_that_were_measured_in_turn_had_the_same_packages(project):
    project.upload(*steady_trunk(LEVELS, 4, **on(packages={"numpy": "1"})))
    sampled = {"samples": [1.0] * 6, "processes": list(range(6))}
    results = [{"name": name, **sampled, "baseline": sampled} for name in LEVELS]
    project.upload(pull_run(1, 3, results, **on(packages={"numpy": "2"})))
    assert project.get("/pulls/1")["notes"] == []


@pytest.mark.parametrize("packages", [["numpy"], {"numpy": 1}, {"": "1"}, {"a\0": "1"}, None])
def test_a_fact_of_the_same_name_is_an_ordinary_one(project, packages):
    project.upload(*steady_trunk(LEVELS, 1, **on(packages="few")), pull_run(1, 0, LEVELS, **on(packages=packages)))
    assert any("packages few → " in note for note in project.get("/pulls/1")["notes"])


def test_a_file_is_uploaded_with_facts(project):
    where, body = {"commit": sha(1), "branch": "main", "testbed": "ci"}, b"cpu: Xeon\nBenchmarkA 1 1 ns/op\n"
    stored = project.call("POST", "/files", params=where | {"fact": ["a=b=c", "d=e"]}, content=body)
    assert project.get(f"/runs/{stored['id']}")["testbed"]["facts"] == {"cpu": "Xeon", "a": "b=c", "d": "e"}
    refused = project.request("POST", "/files", params=where | {"fact": "a"}, content=body)
    assert (refused.status_code, "NAME=VALUE" in refused.text) == (422, True)
