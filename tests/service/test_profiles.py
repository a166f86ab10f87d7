"""Profiles in the service: their bounds, downloads, retention and export."""

import random

import pytest

from paceline.causes.profile import MAX_BYTES, Frame, Function, Profile
from paceline.wire import Cause, Result
from tests.support.profiles import CAUSE, explained, side
from tests.support.runs import pull_run, sha


def paired(*results, number=1):
    return pull_run(number, 0, list(results), paired_with=sha(0))


def deepest():
    noise = random.Random(0)
    functions = [Function(name=f"f{n}", file=f"lib/m{n}.py", line=n, kind="project", calls=2) for n in range(3000)]
    frames = [Frame(function, 5) for function in functions]
    return Profile.of("py-spy", {(*frames[:100], *noise.choices(frames, k=3)): 1e-6 for _ in range(1000)})


def test_the_largest_profiles_that_a_worker_makes_are_taken_and_lose_no_time(sqlite_server):
    project, largest = sqlite_server.project(), deepest()
    [run] = project.upload(paired(explained() | side(2e-3, largest) | {"baseline": side(1e-3, largest)}))
    stored = Profile.attached_to(Result.model_validate(project.get(f"/runs/{run}")["results"][0], extra="ignore"))
    assert stored == largest
    assert stored.seconds == pytest.approx(1e-3)


@pytest.mark.parametrize(
    "excess", [{"stacks": [["", 1]] * 1001}, {"functions": [{"name": "f" * 1000}] * (MAX_BYTES // 1000)}]
)
def test_a_profile_beyond_the_bounds_is_refused_by_its_place(sqlite_server, excess):
    project, result = sqlite_server.project(), explained()
    result["baseline"]["attachments"]["profile"] |= excess
    response = project.request("POST", "/runs", json=paired(result))
    assert (response.status_code, project.get("/runs")["items"]) == (413, [])
    assert "results[0].baseline.attachments.profile: more than the limit of 1,000 stacks" in response.json()["detail"]


def test_causes_reach_the_comparison(project):
    project.upload(paired(explained()))
    [row] = project.get("/pulls/1")["rows"]
    assert (row["verdict"], row["profiled"]) == ("regression", True)
    assert [Cause(**cause) for cause in row["causes"]] == [Cause(**CAUSE)]
