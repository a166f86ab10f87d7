"""Retention takes nothing that a verdict rests on."""

import random

import pytest

from tests.faults.test_retention import pruned, set_state, yesterday
from tests.support.runs import pull_run, sha, steady_trunk, trunk_run

FACTORS = [0.5, 1, 1.05, 1.2, 1.6, 2.5, 6]
SHAPES = {"one process": (1, 9), "three samples": (1, 3), "two processes": (2, 4), "five processes": (5, 3)}


def sampled(rng, level, shape, noise, bursts=None):
    processes = [process for process in range(shape[0]) for _ in range(shape[1])]
    samples = [level * burst * rng.lognormvariate(0, noise) for burst in bursts or [1] * len(processes)]
    return {"samples": samples, "processes": processes if shape[0] > 1 else None}


def results(rng, *, slowed=False, paired=False, **fields):
    found = []
    for factor in FACTORS:
        for name, shape in SHAPES.items():
            for noise in (0.01, 0.3):
                bursts = [rng.choice([1, 1.3, 2]) for _ in range(shape[0] * shape[1])] if paired else None
                own = sampled(rng, factor if slowed else 1, shape, noise, bursts)
                own |= {"baseline": sampled(rng, 1, shape, noise, bursts)} if paired else {}
                found.append({"name": f"{name}, {factor}, {noise}", **own, **fields})
    return found


def judged(project, number):
    comparison = project.get(f"/pulls/{number}")
    rows = {(row["suite"], row["name"]): row for row in comparison["rows"]}
    verdicts = {key: (row["verdict"], row["unresolved"]) for key, row in rows.items()}
    figures = [figure for _, row in sorted(rows.items()) for figure in (row["change"], *(row["interval"] or ()))]
    return comparison["status"], verdicts, figures


def test_every_verdict_is_the_same_without_raw_samples(wound):
    project, rng = wound.project(), random.Random(0)
    for suite, fields in {"time": {}, "exact": {"unit": "B", "exact": True}}.items():
        project.upload(
            *(trunk_run(n, results(rng, **fields), suite=suite) for n in range(2)),
            pull_run(1, 1, results(rng, slowed=True, **fields), suite=suite),
            pull_run(2, 1, results(rng, slowed=True, paired=True, **fields), suite=suite),
            pull_run(3, "pull 1 push 0", results(rng, **fields), suite=suite),
        )
    before = [judged(project, number) for number in (1, 2, 3)]
    assert {"regression", "suspect", "unchanged"} <= {verdict for verdict, _ in before[0][1].values()}
    assert pruned(project, samples=wound.clock()).samples > 2000

    copy = wound.project().holding("admin")  # It can have no comparison in store.
    copy.call("POST", "/restore", content=project.holding("admin").request("GET", "/export").content)
    for number, (status, verdicts, figures) in enumerate(before, 1):
        for after in (project, copy):
            assert judged(after, number) == (status, verdicts, pytest.approx(figures))


def test_a_stack_keeps_the_runs_that_lead_it_to_trunk(wound):
    project = wound.project()
    project.upload(*steady_trunk({"add": 1.0}, 12), pull_run(1, 11, {"add": 1.0}), pull_run(9, 11, {"add": 1.0}))
    project.upload(pull_run(2, "pull 1 push 0", {"add": 1.0}), pull_run(3, "pull 2 push 0", {"add": 1.0}))
    project.upload(pull_run(4, "pull 3 push 0", {"add": 1.4}, pull={"base": sha("pull 3 push 0")[:10]}))
    before = judged(project, 4)
    assert before[0] == "regression"
    for number in (1, 2, 3, 9):
        set_state(project, number, "closed")
    wound.clock.wind(days=2)
    set_state(project, 4, "closed")
    assert pruned(project, closed_pulls=yesterday(project)).runs == 1
    assert judged(project, 4) == before
    wound.clock.wind(days=2)
    assert pruned(project, closed_pulls=yesterday(project)).runs == 4
