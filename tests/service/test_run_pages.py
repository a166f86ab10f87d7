import csv
import html
import io
import re
from collections import Counter

import pytest

from tests.support.runs import pull_run, trunk_run
from tests.support.showcase import visit
from tests.support.timer_results import timer_results
from tests.support.visitors import form_on, member, notice, words


def text_of(response):
    assert response.is_success, response.text
    return words(response)


def ratios(project, run, **query):
    tables = project.get(f"/runs/{run}/tables", reference="env=master", **query)["items"]
    cells = [cell for table in tables for row in table["rows"] for cell in row["cells"] if cell and cell["ratio"]]
    return {
        tuple(cell["params"][name] for name in ("env", "description", "num_threads")): cell["ratio"] for cell in cells
    }


def test_a_ratio_rests_on_the_best_evidence_that_there_is_and_the_page_says_which(server):
    project, branch = server.project(policy={"floor": 0.05}), ("my_branch", "size: 1000", "1")
    [first] = project.upload(trunk_run(0, timer_results()))
    found = ratios(project, first)
    assert Counter(ratio["outcome"] for ratio in found.values()) == {"worse": 4, "unclear": 8}
    assert (found[branch]["basis"], found[branch]["change"]) == ("prior", pytest.approx(0.2, abs=0.02))
    assert all(("slower" in ratio["words"]) == (ratio["outcome"] == "worse") for ratio in found.values())
    page = text_of(visit(project, f"/run/{first}?reference=env%3Dmaster"))
    assert "4 worse ? 8 cannot tell" in page
    assert "Samples from one process say little" in page

    [rounds] = project.upload(pull_run(1, 0, timer_results(rounds=8)))
    assert [ratios(project, rounds)[branch][field] for field in ("outcome", "basis", "repeats")] == [
        "worse",
        "rounds",
        8,
    ]
    assert "this run's 8 rounds" in text_of(visit(project, f"/run/{rounds}?reference=env%3Dmaster"))

    later = project.upload(*(trunk_run(number, timer_results(number)) for number in range(1, 12)))
    project.call(
        "PATCH",
        f"/runs/{later[0]}",
        json={"excluded": True},
        headers={"Authorization": f"Bearer {project.holding('admin').token}"},
    )
    for run in (first, later[-1]):
        found = ratios(project, run)
        assert [found[branch][field] for field in ("outcome", "basis", "repeats")] == ["worse", "history", 10]
        assert found[branch]["interval"] == pytest.approx([0.2, 0.2], abs=0.05)
        assert found["slow", "size: 10", "1"]["outcome"] == "same"
    assert ratios(project, later[-1], q="my_branch 1000")[branch] == found[branch]
    assert "10 other runs on trunk" in text_of(visit(project, f"/run/{first}?reference=env%3Dmaster"))


def test_the_api_the_csv_and_the_page_give_the_same_cells(sqlite_server):
    project = sqlite_server.project()
    odd = [
        {"name": "=1+1", "params": {"env": env, "a=b": "<b>"}, "metric": "size", "unit": "B", **measured}
        for env, measured in [("master", {"samples": [0]}), ("slow", {"samples": [3]}), ("x", {"error": "a\nno"})]
    ]
    [run] = project.upload(trunk_run(0, [*timer_results(), *odd, {"name": "plain", "samples": [1]}]))
    add, sizes = project.get(f"/runs/{run}/tables", reference="env=master")["items"]
    assert (add["shown_unit"], add["columns"]) == ("µs", ["size: 10", "size: 1000", "size: 50000"])
    assert [row["params"]["num_threads"] for row in add["rows"]] == ["1"] * 3 + ["4"] * 3
    _, grown, failed = (row["cells"][0] for row in sizes["rows"])
    assert (grown["ratio"]["words"], grown["ratio"]["change"], failed["error"]) == ("3 B higher", None, "no")

    page = visit(project, f"/run/{run}?reference=env%3Dmaster")
    [link] = re.findall(r'href="/p/\w+([^"]+)">CSV<', page.text)
    records = list(csv.DictReader(io.StringIO(visit(project, html.unescape(link)).content.decode("utf-8-sig"))))
    cells = [cell for table in (add, sizes) for row in table["rows"] for cell in row["cells"]]
    assert [record["text"] for record in records] == [cell["text"] for cell in cells]
    assert [record["words"] for record in records] == [
        cell["ratio"]["words"] if cell["ratio"] else "" for cell in cells
    ]
    assert records[-1]["name"] == "'=1+1"
    assert re.findall(r'series=[\d-]+" title="[^"]*">([^<]+)<', page.text) == [cell["text"] for cell in cells[:-1]]
    assert "the errors of 1 failure, and 1 result without parameters" in text_of(page)
    assert "<b>" not in page.text
    assert len(visit(project, f"/run/{run}?format=json").json()["items"]) == 22  # Still each result with its samples.

    start = project.get(f"/runs/{run}/tables", limit=4)
    rest = project.get(f"/runs/{run}/tables", cursor=start["next"])
    assert [len(table["rows"]) for table in start["items"] + rest["items"]] == [4, 2, 3]
    assert project.request("GET", f"/runs/{run}/tables", params={"reference": "a=b=<b>"}).is_success
    assert project.request("GET", f"/runs/{run}/tables", params={"reference": "env=no"}).status_code == 422
    refused = visit(project, f"/run/{run}?reference=env%3Dno")
    assert (refused.status_code, "has env=no" in refused.text, "size: 1000" in refused.text) == (422, True, True)


def test_a_large_run_comes_a_page_at_a_time_and_one_without_parameters_as_a_list(sqlite_server):
    project = sqlite_server.project()
    grid = [{"name": "f", "params": {"n": n, "impl": impl}, "samples": [n + 1]} for n in range(1500) for impl in "ab"]
    large, plain = project.upload(trunk_run(0, grid), trunk_run(1, {"add": 1.0}))
    page = visit(project, f"/run/{large}?reference=n%3D0&page=15")
    assert "1,401–1,500 of 1,500" in page.text
    assert page.text.count('class="ratio"') == 200
    assert "1,500× higher" in page.text  # Against a reference on another page.
    assert "In their order" in visit(project, f"/run/{plain}?view=tables").text


def test_runs_are_found_by_any_beginning_of_a_sha_and_by_tag(server):
    project = server.project()
    assert "No run has been uploaded yet" in visit(project, "/runs").text
    names = ["abcdef01" * 5, "abc999" + "0" * 34, "1", "12"]
    ids = project.upload(
        *(trunk_run(n, {"a": 1.0}, commit={"sha": name, "parents": []}) for n, name in enumerate(names))
    )
    [pull] = project.upload(pull_run(1, 0, {"a": 1.0}, pull={"head": "fe" * 20}))

    project.call("POST", "/tags", json={"tags": [{"name": "v2.0", "lineage": names[1:2]}]})

    def found(commit):
        return sorted(run["id"] for run in project.get("/runs", commit=commit)["items"])

    expected = {
        "abcdef": ids[:1],
        " ABC ": ids[:2],
        "abc9": ids[1:2],
        "1": ids[2:3],
        "fefe": [pull],
        "v2.0": ids[1:2],
        "%": [],
        "a_c": [],
    }
    assert {commit: found(commit) for commit in expected} == expected
    assert "Show all runs" in visit(project, "/runs?commit=ffff").text


def test_a_run_tells_of_the_other_runs_of_its_commit(sqlite_server):
    project = sqlite_server.project()
    good, bad, other_file, _, alone = project.upload(
        trunk_run(0, {"add": 0.01, "mul": 1.0, "sub": 1.0}, testbed={"name": "cpu", "facts": {"cpu": "Xeon"}}),
        trunk_run(0, {"add": 0.03, "mul": 1.1, "sub": 1.1}, testbed={"name": "cpu", "facts": {"cpu": "EPYC"}}),
        trunk_run(0, {"div": 1.0}),
        trunk_run(0, {"add": 5.0}, suite="other"),
        trunk_run(1, {"add": 0.01}),
    )
    page = text_of(visit(project, f"/run/{good}"))
    assert f"Run {bad} At the median of 3 shared results, it is 10% slower. Furthest apart is add: 3.0× slower." in page
    assert "cpu Xeon → EPYC" in page
    assert re.findall(r"Run (\d+) (?:At|It)", page) == [str(bad), str(other_file)]
    assert "Other runs" not in visit(project, f"/run/{alone}").text


def test_excluding_a_run_says_what_it_did_also_to_whoever_came_second(sqlite_server):
    project = sqlite_server.project()
    [run] = project.upload(trunk_run(0, {"add": 1.0}))
    path = f"/run/{run}"
    first, second = (form_on(member(project, "maintainer"), f"/p/{project.name}{path}", path) for _ in range(2))
    assert notice(first.send()) == f"Excluded run {run}."
    assert notice(page := second.send()) == f"Nothing was changed. Run {run} was excluded already."
    assert notice(form_on(second.client, page, path).send()) == f"Brought run {run} back, so it counts again."
    assert project.get(f"/runs/{run}")["excluded"] is False


def test_arguments_in_names_can_be_searched_for_and_be_the_reference(sqlite_server):
    project = sqlite_server.project()
    [run] = project.upload(trunk_run(0, {"t.py::add[16-eager]": 2.0, "t.py::add[16-compiled]": 1.0}))
    [table] = project.get(f"/runs/{run}/tables", reference="arg2=eager", q="add[16-comp")["items"]
    [[cell]] = (row["cells"] for row in table["rows"])
    assert (table["name"], cell["name"], cell["ratio"]["change"]) == ("t.py::add", "t.py::add[16-compiled]", -0.5)


def test_extreme_values_give_a_page_against_any_reference(sqlite_server):
    project, values = sqlite_server.project(), [5e-324, 1e-300, 0, -5, 1, 1e100]
    results = [
        {
            "name": f"f{len(processes)}",
            "params": {"n": n},
            "unit": "x",
            "samples": [value, value / 2],
            "processes": processes or None,
        }
        for processes in ([], [0, 1])
        for n, value in enumerate(values)
    ]
    for number in range(10):
        [run] = project.upload(trunk_run(number, results, commit={"sha": "abc", "parents": []}))
        for n in range(len(values)) if number in (0, 9) else ():
            assert visit(project, f"/run/{run}?reference=n%3D{n}").status_code == 200, sqlite_server.log[-2000:]
    assert project.get(f"/runs/{run}/tables", reference="n=0")["items"]
