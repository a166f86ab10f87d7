"""A worker's side of the protocol, with made-up measurements, for testing what the service does with them."""

import math
import random
import secrets
from collections.abc import Callable

from paceline.jobs import LEASE_HEADER, PAIRED_KINDS, PURPOSES
from tests.support.runs import Json
from tests.support.service import RemoteProject

Level = Callable[[str, str], float | None]  # By commit and benchmark; None where the commit does not build.


class ScriptedWorker:
    def __init__(self, project: RemoteProject, testbed: str = "cpu", suite: str = "default") -> None:
        self.project = project.holding("worker")
        self.offer = {"id": secrets.token_hex(16), "name": "scripted", "testbed": testbed, "suites": [suite]}
        self._noise = random.Random(0)

    def ask(self, **more) -> Json:
        return self.project.call("POST", "/leases", json=self.offer | more)

    def lease(self) -> Json | None:
        return self.ask()["assignment"]

    def leave(self) -> None:
        self.project.call("DELETE", f"/workers/{self.offer['id']}")

    def send(self, job: Json, route: str, body: Json):
        return self.project.request(
            "POST", f"/jobs/{job['id']}/{route}", json=body, headers={LEASE_HEADER: job["lease"]}
        )

    def run_for(self, job: Json, level: Level, noise: float = 0.005, names=("add", "mul")) -> Json:
        task = job["task"]
        pairs = list(range(task["pairs"] or 6))

        def side(commit: str, name: str) -> Json:
            samples = [level(commit, name) * math.exp(self._noise.gauss(0, noise)) for _ in pairs]
            return {"samples": samples, "processes": pairs}

        results = [
            each | side(task["head"], each["name"]) for each in task["benchmarks"] or [{"name": n} for n in names]
        ]
        if task["kind"] in PAIRED_KINDS:
            results = [each | {"baseline": side(task["base"], each["name"])} for each in results]
        return {
            "commit": {"sha": task["head"]},
            "branch": task["branch"],
            "testbed": {"name": self.offer["testbed"]},
            "suite": task["suite"],
            "purpose": PURPOSES[task["kind"]],
            "paired_with": task["base"],
            "results": results,
        }

    def answer(self, job: Json, level: Level, **options) -> None:
        commits = filter(None, (job["task"]["base"], job["task"]["head"]))
        if broken := next((commit for commit in commits if level(commit, "add") is None), None):
            response = self.send(job, "failure", {"problem": "It does not build.", "broken": broken})
        else:
            response = self.send(job, "run", self.run_for(job, level, **options))
        assert response.is_success, response.text

    def work_until_idle(self, level: Level, **options) -> list[Json]:
        done = []
        while job := self.lease():
            self.answer(job, level, **options)
            done.append(job["task"])
            assert len(done) < 100
        return done
