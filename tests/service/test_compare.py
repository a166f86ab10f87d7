import pytest

from tests.support.runs import hour, pull_run, sha, steady_trunk, trunk_run

LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0}
SLOWER = LEVELS | {"add": 1.3}
BASE = 19


@pytest.fixture
def project(project):
    project.upload(*steady_trunk(LEVELS, BASE + 1))
    return project


def verdicts(comparison):
    return {row["name"]: row["verdict"] for row in comparison["rows"]}


def test_a_slowdown_is_a_regression_with_its_size_and_reason(project):
    project.upload(pull_run(1, BASE, SLOWER))
    comparison = project.get("/pulls/1")
    assert (comparison["status"], comparison["base"]) == ("regression", sha(BASE))
    assert comparison["counts"] == {"regression": 1, "unchanged": 2}
    [row] = [row for row in comparison["rows"] if row["name"] == "add"]
    assert row["change"] == pytest.approx(row["head"] / row["base"] - 1)
    assert row["interval"][0] < 0.3 < row["interval"][1]
    assert "slower" in row["reason"]


def test_the_push_that_started_last_is_judged_whichever_arrives_last(project):
    project.upload(pull_run(1, BASE, LEVELS, push=2, started=hour(2)), pull_run(1, BASE, SLOWER, started=hour(1)))
    assert project.get("/pulls/1")["status"] == "clean"
    assert project.get("/pulls/1", head=sha("pull 1 push 0"))["status"] == "regression"


def test_a_push_that_started_in_the_future_gives_way_to_the_next(project):
    project.upload(pull_run(1, BASE, LEVELS, started="2136-01-01T00:00:00Z"), pull_run(1, BASE, SLOWER, push=1))
    comparison = project.get("/pulls/1")
    assert (comparison["head"], comparison["status"]) == (sha("pull 1 push 1"), "regression")


def test_a_disturbed_gpu_is_mentioned_and_excuses_nothing(project):
    facts = {"gpu": "H100", "disturbed": "another process was on the GPU"}
    project.upload(pull_run(1, BASE, SLOWER, testbed={"name": "cpu", "facts": facts}))
    note = "a run of the head was disturbed: another process was on the GPU."
    comparison = project.get("/pulls/1")
    assert (comparison["status"], comparison["notes"]) == ("regression", [f"On cpu/default, {note}"])
    assert note in project.request("GET", "/pulls/1/comment").text.replace("\\", "")


def test_running_again_does_not_clear_a_regression(project):
    project.upload(pull_run(1, BASE, SLOWER), pull_run(1, BASE, LEVELS))
    assert project.get("/pulls/1")["status"] != "clean"


def test_shards_are_awaited_and_nothing_is_missing_until_all_are_in(project):
    project.upload(pull_run(1, BASE, {"add": 1.0}, shard={"index": 1, "count": 2}))
    waiting = project.get("/pulls/1")
    assert (waiting["status"], waiting["awaiting"]) == ("pending", ["1 of 2 shards of cpu/default"])
    assert "missing" not in waiting["counts"]
    project.upload(pull_run(1, BASE, {"mul": 2.0}, shard={"index": 0, "count": 2}))
    done = project.get("/pulls/1")
    assert (done["status"], verdicts(done)) == ("inconclusive", dict.fromkeys(LEVELS, "unchanged") | {"sub": "missing"})


def test_a_required_testbed_is_awaited(project):
    project.holding("admin").call("PATCH", "/settings", json={"policy": {"required": [{"testbed": "gpu"}]}})
    project.upload(pull_run(1, BASE, LEVELS))
    assert project.get("/pulls/1")["awaiting"] == ["gpu"]
    project.upload(pull_run(1, BASE, LEVELS, testbed={"name": "gpu"}))
    assert project.get("/pulls/1")["status"] == "clean"


def test_an_unmeasured_base_falls_back_to_a_named_ancestor_and_only_suspects(project):
    project.upload(pull_run(1, 22, SLOWER, commit={"ancestors": [sha(n) for n in range(22, 10, -1)]}))
    comparison = project.get("/pulls/1")
    assert (comparison["status"], verdicts(comparison)["add"]) == ("inconclusive", "suspect")
    assert comparison["baselines"] == [{"testbed": "cpu", "suite": "default", "commit": sha(BASE), "exact": False}]
    assert sha(BASE)[:7] in comparison["notes"][0]

    project.upload(trunk_run(22, LEVELS))
    assert project.get("/pulls/1")["status"] == "regression"


def test_a_base_between_two_nightly_runs_gets_the_earlier_one(project):
    project.upload(trunk_run(30, SLOWER, commit={"ancestors": [sha(n) for n in range(29, 15, -1)]}))
    project.upload(pull_run(1, 25, LEVELS))
    assert project.get("/pulls/1")["baselines"][0]["commit"] == sha(BASE)


def test_a_base_that_nothing_leads_to_is_inconclusive(project):
    project.upload(pull_run(1, "elsewhere", SLOWER))
    comparison = project.get("/pulls/1")
    assert (comparison["status"], comparison["counts"]) == ("inconclusive", {"added": 3})


def test_a_step_that_trunk_took_after_the_base_is_not_the_authors(project):
    project.upload(*steady_trunk(SLOWER, 6, start=BASE + 1), pull_run(1, BASE, SLOWER))
    assert verdicts(project.get("/pulls/1"))["add"] == "trunk"


@pytest.mark.parametrize(("on_trunk", "verdict"), [("first", "trunk"), ("edited", "regression")])
def test_a_step_that_trunk_took_by_editing_the_benchmark_excuses_nothing(project, on_trunk, verdict):
    def slower(definition):
        return [{"name": "add", "samples": [1.3], "definition": definition}]

    project.upload(*(trunk_run(BASE + n, slower(on_trunk)) for n in (1, 2, 3)), pull_run(1, BASE, slower("first")))
    assert verdicts(project.get("/pulls/1"))["add"] == verdict


@pytest.mark.parametrize("results", [SLOWER, LEVELS | {"add": "Out of memory"}])
def test_an_excuse_lapses_when_trunk_goes_on_without_its_testbed(project, results):
    project.upload(trunk_run(BASE + 1, results), pull_run(1, BASE, results))
    project.upload(*steady_trunk(LEVELS, 9, start=BASE + 2, testbed={"name": "other"}))
    assert verdicts(project.get("/pulls/1"))["add"] == "trunk"
    project.upload(trunk_run(BASE + 11, LEVELS, testbed={"name": "other"}))
    assert verdicts(project.get("/pulls/1"))["add"] == "suspect"


def test_landing_does_not_turn_a_pull_requests_own_regression_into_trunks(project):
    landed = steady_trunk(SLOWER, 6, start=BASE + 1)
    landed[0]["commit"]["title"] = "Check bounds (#1)"
    project.upload(*landed, pull_run(1, BASE, SLOWER))
    assert verdicts(project.get("/pulls/1"))["add"] == "regression"


def test_a_stacked_pull_request_is_compared_with_the_one_below(project):
    project.upload(pull_run(1, BASE, SLOWER), pull_run(2, "pull 1 push 0", SLOWER | {"mul": 2.6}))
    comparison = project.get("/pulls/2")
    assert verdicts(comparison) == {"add": "unchanged", "mul": "regression", "sub": "unchanged"}
    assert "pull request 1" in comparison["notes"][0]


def test_a_stack_whose_lower_part_was_not_measured_is_labelled_as_a_whole(project):
    ancestors = [sha("below"), sha(BASE)]
    project.upload(pull_run(2, "below", SLOWER, commit={"ancestors": ancestors}, pull={"target": "topic-1"}))
    assert any("whole stack" in note for note in project.get("/pulls/2")["notes"])


def test_a_pull_only_token_cannot_set_another_pull_requests_baseline(project):
    project.holding("upload-pulls").upload(pull_run(1, BASE, SLOWER, commit={"sha": sha(20)}))
    project.upload(pull_run(2, 20, LEVELS, commit={"ancestors": [sha(20), sha(BASE)]}))
    assert project.get("/pulls/2")["baselines"][0]["commit"] == sha(BASE)


def test_a_release_branch_is_judged_by_its_own_level(project):
    release = steady_trunk(SLOWER, 6, start=100, branch="release/2")
    release[0]["commit"]["parents"] = [sha(15)]
    project.upload(*release, pull_run(1, 105, SLOWER | {"mul": 2.6}))
    assert verdicts(project.get("/pulls/1")) == {"add": "unchanged", "mul": "regression", "sub": "unchanged"}


def test_an_accepted_regression_holds_through_pushes_until_it_grows(project):
    project.upload(pull_run(1, BASE, SLOWER))
    assert project.holding("admin").call("POST", "/pulls/1/accept", json={"note": "Safer"})["status"] == "clean"
    project.upload(pull_run(1, BASE, SLOWER, push=1))
    assert project.get("/pulls/1")["status"] == "clean"
    project.upload(pull_run(1, BASE, LEVELS | {"add": 1.6}, push=2))
    assert project.get("/pulls/1")["status"] == "regression"


def test_paired_evidence_replaces_unpaired(project):
    pairs = {"processes": [0, 1, 2, 3, 4, 5]}
    baseline = {"samples": [1.0, 1.1, 1.2, 1.0, 1.1, 1.2]} | pairs
    paired = {"name": "add", "samples": [1.001, 1.099, 1.201, 0.999, 1.101, 1.2], "baseline": baseline} | pairs
    project.upload(pull_run(1, BASE, SLOWER), pull_run(1, BASE, [paired], purpose="confirm"))
    assert project.get("/pulls/1")["counts"] == {"unchanged": 3}


def test_any_two_commits_compare_by_short_sha_or_branch(project):
    project.upload(trunk_run(BASE + 1, SLOWER))
    comparison = project.get("/compare", base=sha(BASE)[:7].upper(), head="main")
    assert (comparison["base"], comparison["head"]) == (sha(BASE), sha(BASE + 1))
    assert verdicts(comparison)["add"] == "regression"
    unknown = project.request("GET", "/compare", params={"base": "main", "head": "nowhere"})
    assert (unknown.status_code, unknown.json()["detail"][:5]) == (404, "head:")


def test_an_abbreviated_base_finds_its_commit(project):
    project.upload(pull_run(1, BASE, SLOWER, pull={"base": sha(BASE)[:7]}))
    assert project.get("/pulls/1")["status"] == "regression"


def test_a_pull_request_without_runs_says_so(project):
    response = project.request("GET", "/pulls/1")
    assert (response.status_code, response.json()["type"]) == (404, "urn:paceline:problem:no-runs")


def test_a_merge_commit_measured_again_by_hand_stays_with_its_push(project):
    project.upload(
        pull_run(1, BASE, SLOWER, pull={"head": sha("pushed")}), pull_run(1, BASE, {"mul": 2.0}, partial=True)
    )
    comparison = project.get("/pulls/1")
    assert (comparison["head"], comparison["status"]) == (sha("pushed"), "regression")


def in_turn(name, base, head):
    def side(value):
        return {"error": value} if isinstance(value, str) else {"samples": [value] * 8, "processes": list(range(8))}

    return [{"name": name, **side(head), "baseline": side(base)}]


@pytest.mark.parametrize(
    ("results", "partial", "verdict"),
    [
        (in_turn("mul", 2.0, 2.0), True, "regression"),
        (in_turn("add", "No GPU", "No GPU") + in_turn("mul", 2.0, 2.0), False, "regression"),
        ({"mul": 2.0}, True, "regression"),
        (in_turn("add", 1.5, 1.5), True, "unchanged"),
    ],
)
def test_a_check_against_another_base_settles_only_what_it_measured(project, results, partial, verdict):
    project.upload(pull_run(1, BASE, SLOWER), pull_run(1, BASE - 2, results, partial=partial))
    comparison = project.get("/pulls/1")
    assert comparison["base"] == sha(BASE)
    assert verdicts(comparison) == {"add": verdict, "mul": "unchanged", "sub": "unchanged"}


def test_a_selection_against_another_base_leaves_a_paired_regression(project):
    project.upload(
        pull_run(1, BASE, in_turn("add", 1.0, 1.3)), pull_run(1, BASE - 2, in_turn("mul", 2.0, 2.0), partial=True)
    )
    assert verdicts(project.get("/pulls/1")) == {"add": "regression", "mul": "unchanged", "sub": "missing"}


def test_a_whole_run_merged_with_a_newer_trunk_replaces_the_earlier_ones(project):
    earlier = pull_run(1, BASE - 2, SLOWER), pull_run(1, BASE - 2, in_turn("add", 1.0, 1.3), partial=True)
    project.upload(*earlier, pull_run(1, BASE, LEVELS))
    comparison = project.get("/pulls/1")
    assert (comparison["base"], comparison["status"]) == (sha(BASE), "clean")


def test_a_pull_only_token_cannot_overrule_the_projects_own_ci(project):
    project.upload(pull_run(1, BASE, SLOWER))
    outsider = project.holding("upload-pulls")
    assert outsider.request("POST", "/runs", json=pull_run(1, BASE, LEVELS, purpose="confirm")).status_code == 403
    outsider.upload(pull_run(1, BASE - 1, LEVELS, key="next"), pull_run(2, BASE, SLOWER, commit={"sha": "main"}))
    assert project.get("/pulls/1")["status"] == "regression"
    project.upload(trunk_run(BASE + 1, LEVELS, key="next"))
    assert project.get("/compare", base=sha(BASE), head="main")["head"] == sha(BASE + 1)


def test_a_head_is_found_whether_its_run_or_the_question_abbreviates_it(project):
    project.upload(pull_run(1, BASE, SLOWER, commit={"sha": sha("head")[:7]}))
    assert project.get("/pulls/1", head=sha("head"))["status"] == "regression"


def test_an_acceptance_goes_to_the_series_in_the_rows_own_unit(sqlite_server):
    project = sqlite_server.project()

    def paired(unit, head):
        sides = {"samples": [head], "baseline": {"samples": [100]}}
        return [{"name": "a", "metric": "cost", "unit": unit, "exact": True, **sides}]

    project.upload(trunk_run(0, {"b": 1.0}), pull_run(1, 0, paired("B", 100)), pull_run(2, 0, paired("calls", 200)))
    accepted = project.holding("admin").call("POST", "/pulls/2/accept", json={"note": "Meant"})
    assert [row["excused"] for row in accepted["rows"] if row["name"] == "a"] == ["accepted"]
