"""The whole comment in its main situations. See tests/support/golden.py for renewing the files."""

import random
from pathlib import Path

import pytest

from tests.support.golden import assert_matches_file
from tests.support.runs import pull_run, sha, sizes, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.wound import WoundServer

LEVELS = {"add": 2e-6, "matmul": 3e-3, "sort": 5e-4}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('golden')}/paceline.db"
    with WoundServer(url, public_url="https://paceline.test") as running:
        yield running


def clean(project):
    project.upload(*steady_trunk(LEVELS), pull_run(1, 29, LEVELS))


def regression_from_another_tool(project):
    project.upload(*steady_trunk(LEVELS), pull_run(1, 29, LEVELS | {"add": 3e-6}))


def regression_to_confirm_by_hand(project):
    merged = {"commit": {"sha": sha("merge")}, "pull": {"head": sha("head")}}
    project.upload(
        *steady_trunk(LEVELS), pull_run(1, 29, LEVELS | {"add": 3e-6}, suite_path="benchmarks/ops.py", **merged)
    )


def being_confirmed(project):
    regression_from_another_tool(project)
    ScriptedWorker(project).lease()


def confirmed(project):
    regression_from_another_tool(project)
    ScriptedWorker(project).work_until_idle(lambda commit, _: 2e-6 if commit == sha(29) else 3e-6)


def fork_awaiting_approval(project):
    project.upload(*steady_trunk(LEVELS), pull_run(1, 29, LEVELS | {"add": 3e-6}, pull={"from_fork": True}))
    ScriptedWorker(project).lease()


def accepted(project):
    regression_from_another_tool(project)
    project.holding("admin", name="release").call("POST", "/pulls/1/accept", json={"note": "Checks bounds"})


def awaiting_shards(project):
    project.upload(*steady_trunk(LEVELS), pull_run(1, 29, {"add": 2e-6}, shard={"index": 0, "count": 3}))


def without_a_baseline(project):
    project.upload(pull_run(1, 29, LEVELS))


def everything_at_once(project):
    noise = random.Random(0)

    def results(add=1.0, sort=1.0, errors=()):
        levels = {"sort": 5e-4 * sort, "matmul": 3e-3, "conv": 8e-3, "steady": 1e-4}
        found = [{"name": "add", "params": {"size": size}, "level": size * 1e-8 * add} for size in (16, 256, 4096)]
        found += [{"name": name, "level": level} for name, level in levels.items()]
        for result in found:
            level = result.pop("level") * noise.gauss(1, 0.005)
            if result["name"] in errors:
                result["error"] = "Traceback (most recent call last):\nRuntimeError: out of memory"
            else:
                result["samples"] = [level * share for share in (0.99, 1, 1.04)]
        return found

    project.upload(*(trunk_run(n, results(errors=["conv"] if n in (28, 29) else []) + sizes(100)) for n in range(31)))
    project.upload(pull_run(1, 29, results(add=1.3, sort=0.7, errors=["matmul", "conv"])))


@pytest.mark.parametrize(
    "situation",
    [
        clean,
        regression_from_another_tool,
        regression_to_confirm_by_hand,
        being_confirmed,
        confirmed,
        fork_awaiting_approval,
        accepted,
        awaiting_shards,
        without_a_baseline,
        everything_at_once,
    ],
)
def test_the_whole_comment(server, situation):
    project = server.project(situation.__name__)
    situation(project)
    comment = project.request("GET", "/pulls/1/comment").raise_for_status().text
    assert_matches_file(comment, Path(__file__).with_name("golden") / f"{situation.__name__}.md")
