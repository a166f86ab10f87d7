"""A step on trunk shows the causes that its probes, or the run that proved it, found."""

import pytest

from tests.service.workers.test_bisecting import NUMBERS, changes, slow_from, with_step
from tests.support.profiles import CAUSE, explained, text_of
from tests.support.runs import sha, trunk_run
from tests.support.scripted_worker import ScriptedWorker
from tests.support.showcase import visit


class ExplainingWorker(ScriptedWorker):
    """Its cause names the probe that found it. It explains none that spans fewer commits than `narrowest`."""

    narrowest = 1

    def run_for(self, job, level, **options):
        run, task = super().run_for(job, level, **options), job["task"]
        base, head = NUMBERS[task["base"]], NUMBERS[task["head"]]
        if level(task["head"], "add") > level(task["base"], "add") and head - base >= self.narrowest:
            run["results"][0]["causes"] = [CAUSE | {"function": f"{base}..{head}"}]
        return run


def test_a_bisected_change_has_the_causes_of_its_culprit_against_its_parent(sqlite_server):
    project = with_step(sqlite_server)
    ExplainingWorker(project).work_until_idle(slow_from(add=31))
    change = changes(project)["add"]
    source = change["causes_from"]
    assert [cause["function"] for cause in change["causes"]] == ["30..31"]
    assert (source["base"], source["head"], source["is_range"]) == (sha(30), sha(31), False)
    assert project.get(f"/events/{change['event']}")["changes"] == [change]
    page = text_of(visit(project, f"/event/{change['event']}").text)
    assert "from 30..31 (lib/table.py:24), which was changed. Causes and profile" in page
    assert "84% 30..31" in text_of(visit(project, f"/run/{source['run']}?series={source['key']}").text)

    restored = project.restored_copy()
    assert changes(restored)["add"]["causes"] == change["causes"]


def test_causes_from_a_wider_probe_are_said_to_be_of_its_range(sqlite_server):
    project = with_step(sqlite_server)
    worker = ExplainingWorker(project)
    worker.narrowest = 2
    probed = [(NUMBERS[task["base"]], NUMBERS[task["head"]]) for task in worker.work_until_idle(slow_from(add=31))]
    base, head = min(
        (ends for ends in probed if ends[0] < 31 <= ends[1] and ends != (30, 31)), key=lambda e: e[1] - e[0]
    )
    change = changes(project)["add"]
    assert (change["commit"], change["causes"][0]["function"]) == (sha(31), f"{base}..{head}")
    assert change["causes_from"]["is_range"]
    assert f"Profiled between {sha(base)[:7]} and {sha(head)[:7]}" in visit(project, f"/event/{change['event']}").text


@pytest.mark.parametrize("causes", [[CAUSE], [], None])
def test_a_step_that_was_proven_in_turn_has_that_runs_causes(project, causes):
    [run] = project.upload(trunk_run(5, [explained("add", causes)], purpose="confirm", paired_with=sha(4)))
    change = changes(project)["add"]
    assert [cause["function"] for cause in change["causes"]] == [cause["function"] for cause in causes or ()]
    assert (change["causes_from"] or {}).get("run") == (None if causes is None else run)
