"""`paceline ci` with nothing but a shallow clone and the job's token."""

import json
import shutil
import site
import subprocess
import venv

import pytest

from tests.support.ci import DECLARED, PYTEST_PROJECT, QUICK_PROJECT, TESTS, Hosted, costs, invoke, library, verdicts
from tests.support.forges.gitlab import GitLab
from tests.support.forges.standin import TOKEN, Fault
from tests.support.measuring import write_files

SLOWER = costs(a=200, b=100)


def test_the_first_pull_request_gets_a_verdict_a_comment_and_a_failed_job_until_it_is_mended(hosted):
    hosted.push(SLOWER)
    done = hosted.on_pull()
    assert (done.exit_code, verdicts(done)) == (1, {"a": "regression", "b": "unchanged"})
    assert "### ❌ 1 new regression" in hosted.comment
    assert f"as of commit {hosted.head[:7]} with merge base {hosted.base[:7]} · [CI's log](" in hosted.comment
    assert "Trunk" not in hosted.comment
    assert hosted.summary.strip() == hosted.comment

    hosted.push(costs(a=100, b=100))
    assert hosted.on_pull().exit_code == 0
    assert "### ✅ No new regressions" in hosted.comment


def test_a_job_that_checks_out_the_head_finds_the_merge_base_behind_a_trunk_that_moved(hosted):
    left_at = hosted.base
    hosted.push({"one": ""})
    hosted.land(costs(a=50, b=50))
    hosted.push({"two": ""})
    done = invoke(hosted.clone(hosted.head), "ci", "--json", **hosted.variables())
    assert (json.loads(done.stdout)["base"], done.exit_code) == (left_at, 0)


@pytest.mark.parametrize("named", ["main", "origin/main", "v1", "HEAD~", "SHA"])
def test_a_named_base_is_fetched(hosted, named):
    hosted.origin.git("tag", "v1")
    hosted.push(SLOWER)
    done = invoke(hosted.clone(hosted.head), "ci", "--json", "--base", hosted.base if named == "SHA" else named)
    assert (done.exit_code, json.loads(done.stdout)["base"]) == (1, hosted.base)


def test_a_base_that_does_not_exist_is_named(hosted):
    done = invoke(hosted.clone(hosted.base), "ci", "--base", "mian")
    assert (done.exit_code, "git finds no commit 'mian'" in done.stderr) == (2, True)


def test_a_merge_queue_gates_and_leaves_the_pull_requests_comment_alone(hosted):
    hosted.push(SLOWER)
    ref = f"refs/heads/gh-readonly-queue/main/pr-1-{hosted.base}"
    job = hosted.variables("merge_group", {"merge_group": {"base_sha": hosted.base}}, ref)
    assert invoke(hosted.clone(hosted.merge), "ci", **job).exit_code == 1
    assert (hosted.forge.comments, "1 new regression" in hosted.summary) == ([], True)


def test_a_pull_requests_job_that_has_trunk_checked_out_does_not_pass(hosted):
    hosted.push(SLOWER)
    job = hosted.variables("pull_request_target", ref="refs/heads/main", sha=hosted.base)
    done = invoke(hosted.clone(hosted.base), "ci", **job)
    assert (done.exit_code, "check out its head" in done.stderr) == (2, True)


def test_a_refused_comment_does_not_cost_the_verdict(hosted):
    hosted.push(SLOWER)
    hosted.forge.faults.append(Fault("POST .*comments", 403, "Resource not accessible by integration"))
    done = hosted.on_pull()
    assert (done.exit_code, "::warning::Paceline could not post" in done.stderr) == (1, True)
    assert "1 new regression" in hosted.summary


def test_a_rerun_of_an_older_push_leaves_the_comment_alone(hosted):
    hosted.push(SLOWER)
    older = hosted.variables()
    hosted.forge.push(1)
    assert invoke(hosted.clone(hosted.merge), "ci", **older).exit_code == 1
    assert hosted.forge.comments == []


def test_on_trunk_it_measures_and_passes(hosted):
    done = hosted.on_trunk()
    assert (done.exit_code, done.stdout, "100 B" in done.stderr) == (0, "null\n", True)


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        (DECLARED + "[policy]\nfloor = 5", "policy"),
        (DECLARED + '[policy]\nmute = ["*"]', "policy"),
        (DECLARED + 'better = {"*" = "higher"}', "suites.sizes"),
        ('url = "http://127.0.0.1:1"\nproject = "mine"\n' + DECLARED, "project, url"),
        ("", "suites.sizes"),
    ],
)
def test_a_pull_request_cannot_loosen_what_judges_it_and_the_comment_says_that_it_tried(hosted, edit, key):
    hosted.push(SLOWER | {"paceline.toml": edit})
    assert hosted.on_pull().exit_code == 1
    assert f"only once it has landed: {key}\n" in hosted.comment


def test_the_bases_policy_counts(hosted):
    hosted.land({"paceline.toml": DECLARED + "[policy]\nfloor = 5"})
    hosted.push(SLOWER)
    assert hosted.on_pull().exit_code == 0


@pytest.mark.parametrize(("policy", "size", "code"), [("floor = 5", 200, 1), ("floor = 0.005", 101, 1), ("", 101, 0)])
def test_where_the_base_has_no_settings_the_heads_count_but_are_no_looser_than_none(
    tmp_path, github, policy, size, code
):
    hosted = Hosted(tmp_path, github, {name: text for name, text in QUICK_PROJECT.items() if name != "paceline.toml"})
    hosted.push(costs(a=size, b=100) | {"paceline.toml": f"{DECLARED}[policy]\n{policy}"})
    assert hosted.on_pull().exit_code == code


def test_a_result_that_the_head_no_longer_gives_is_missing(hosted):
    hosted.push(costs(b=100))
    done = hosted.on_pull("--strict")
    assert (done.exit_code, verdicts(done)) == (1, {"a": "missing", "b": "unchanged"})
    assert "No longer measured" in hosted.comment


@pytest.fixture
def with_pytest(tmp_path, github):
    return Hosted(tmp_path, github, PYTEST_PROJECT)


def test_a_slow_test_cannot_be_hidden_by_removing_or_skipping_it(with_pytest):
    tests = TESTS.replace("test_parse", "no_test").replace(
        "def test_render", '@pytest.mark.skip("slow")\ndef test_render'
    )
    with_pytest.push(library(parse=5) | {"benchmarks/test_lib.py": tests})
    done = with_pytest.on_pull()
    assert verdicts(done) == {"test_parse": "missing", "test_render": "missing"}
    assert "Runs at the base, and is skipped here" in with_pytest.comment
    assert "This edits the benchmarks themselves: `benchmarks/test_lib.py`" in with_pytest.comment
    assert json.loads(done.stdout)["status"] == "inconclusive"


@pytest.mark.parametrize(
    ("edited", "failing"),
    [(TESTS + "(", ["test_parse", "test_render"]), (TESTS.replace("lib.parse", "lib.prase"), ["test_parse"])],
    ids=["file", "test"],
)
def test_a_benchmark_that_the_pull_request_breaks_is_not_blamed_on_trunk(with_pytest, edited, failing):
    with_pytest.push({"benchmarks/test_lib.py": edited})
    done = with_pytest.on_pull("benchmarks", "--budget=0")
    assert [name for name, verdict in verdicts(done).items() if verdict in ("failure", "trunk")] == failing
    assert (done.exit_code, json.loads(done.stdout)["counts"]["failure"]) == (1, len(failing))


def test_a_suite_that_the_pull_request_deletes_is_missing(with_pytest):
    with_pytest.origin.git("switch", "--create", "topic")
    with_pytest.origin.git("rm", "-r", "benchmarks")
    with_pytest.push()
    assert verdicts(with_pytest.on_pull("benchmarks")) == {"test_parse": "missing", "test_render": "missing"}


def test_builds_are_reused_from_a_cache_that_was_saved_and_restored_into_a_new_clone(hosted, tmp_path):
    hosted.land({"paceline.toml": f'build = "git rev-parse HEAD >> {tmp_path}/built"\n{DECLARED}'})
    hosted.push(SLOWER)
    for _ in range(2):
        clone = hosted.clone(hosted.merge, "workspace")
        assert invoke(clone, "ci", **hosted.variables()).exit_code == 1
        subprocess.run(
            "tar cf saved.tar cache && rm -r cache && tar xf saved.tar", shell=True, cwd=tmp_path, check=True
        )
        shutil.rmtree(clone)
    assert (tmp_path / "built").read_text().split() == [hosted.merge, hosted.base]


def test_a_merge_request_on_gitlab_is_commented_on_with_the_projects_token(tmp_path):
    with GitLab() as gitlab:
        hosted = Hosted(tmp_path, gitlab)
        hosted.push(SLOWER)
        job = {"GITLAB_CI": "true", "CI_API_V4_URL": f"{gitlab.url}/api/v4", "CI_PROJECT_ID": gitlab.repository}
        job |= {
            "CI_MERGE_REQUEST_IID": "1",
            "CI_COMMIT_SHA": hosted.head,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": hosted.base,
        }
        done = invoke(hosted.clone(hosted.head), "ci", **job)
        assert (done.exit_code, "set PACELINE_GITLAB_TOKEN" in done.stderr) == (1, True)
        assert invoke(hosted.clone(hosted.head), "ci", **job, PACELINE_GITLAB_TOKEN=TOKEN).exit_code == 1
        assert "1 new regression" in hosted.comment


@pytest.mark.parametrize("named", [["benchmarks"], []], ids=["named", "found"])
def test_a_new_declaration_neither_narrows_nor_displaces_a_suite_of_the_base(with_pytest, named):
    narrowed = '[suites.benchmarks]\npath = "benchmarks"\nargs = ["-k", "render"]\n' if named else ""
    with_pytest.push(library(parse=5) | QUICK_PROJECT | {"paceline.toml": narrowed + DECLARED})
    assert verdicts(with_pytest.on_pull(*named, "--no-explain"))["test_parse"] == "regression"


def test_a_new_benchmark_that_fails_is_the_pull_requests_own_failure(with_pytest):
    with_pytest.push({"benchmarks/test_new.py": "def test_new(benchmark):\n    benchmark(int, 'x')"})
    assert verdicts(with_pytest.on_pull("--budget=0"))["test_new"] == "failure"
    assert "Is new here, and fails" in with_pytest.comment


def test_a_suite_that_only_the_head_can_build_is_added_and_the_others_are_judged(hosted):
    new = '[suites.kernel]\nbuild = "cp kernel/costs.json built.json"\ncommand = "cat built.json"\n'
    hosted.push(SLOWER | {"paceline.toml": DECLARED + new, "kernel/costs.json": costs(k=1)["costs.json"]})
    assert verdicts(hosted.on_pull()) == {"a": "regression", "b": "unchanged", "k": "added"}


@pytest.mark.parametrize("build", ["", 'build = "test -e costs.json"'])
def test_a_command_that_goes_with_its_declaration_is_missing(hosted, build):
    hosted.land({"paceline.toml": DECLARED + build})
    hosted.origin.git("switch", "--create", "topic")
    hosted.origin.git("rm", "paceline.toml", "costs.json")
    hosted.push()
    assert verdicts(hosted.on_pull()) == {"a": "missing", "b": "missing"}


def test_a_head_that_does_not_build_leaves_no_earlier_verdict_standing(hosted):
    hosted.land({"paceline.toml": f'build = "test ! -e broken"\n{DECLARED}'})
    hosted.push()
    hosted.on_pull()
    hosted.push({"broken": ""})
    assert hosted.on_pull().exit_code == 2
    assert "### ⚠️ This push could not be measured: the build of" in hosted.comment


def test_a_job_that_skips_everything_says_so(with_pytest):
    with_pytest.land({"benchmarks/test_lib.py": f"import pytest\npytest.importorskip('absent')\n{TESTS}"})
    with_pytest.push()
    assert with_pytest.on_pull("--strict").exit_code == 1
    assert "### ⚠️ Nothing was measured" in with_pytest.comment


def test_settings_that_are_broken_at_the_base_can_be_mended(hosted):
    hosted.land({"paceline.toml": "["})
    hosted.push({"paceline.toml": DECLARED})
    assert hosted.on_pull().exit_code == 0


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_package_that_the_jobs_own_python_has_installed_is_each_sides_own(tmp_path, github, is_installed):
    """As `pip install .` leaves it. Without pip's record nothing leads to the checkout, and the comment says that."""
    moved = {f"python/{name}" if "/" not in name else name: text for name, text in PYTEST_PROJECT.items()}
    hosted = Hosted(tmp_path, github, moved)
    hosted.push({"python/lib.py": library(parse=5)["lib.py"]})
    clone = hosted.clone(hosted.merge)
    venv.create(tmp_path / "job", symlinks=True)
    [packages] = tmp_path.glob("job/lib/*/site-packages")
    shutil.copytree(clone / "python", packages, dirs_exist_ok=True)
    record = {
        "lib-1.dist-info/top_level.txt": "lib",
        "lib-1.dist-info/direct_url.json": json.dumps({"url": clone.as_uri()}),
    }
    write_files(packages, {"ours.pth": site.getsitepackages()[0]} | (record if is_installed else {}))
    done = invoke(clone, "ci", "--python", f"{tmp_path}/job/bin/python", "--no-explain", **hosted.variables())
    assert (done.exit_code, "imported no module from the checkout" in hosted.comment) == (
        is_installed,
        not is_installed,
    )
