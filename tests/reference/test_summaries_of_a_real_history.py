"""Django's benchmarks ran on hosts that differ by a factor of two. Its last 40 runs also hold real, large steps."""

import gzip
import json

import pytest

from tests.support.reference import REFERENCE, needs
from tests.support.runs import trunk_run

pytestmark = [*needs("histories/django.json.gz"), pytest.mark.slow]


def test_hosts_are_not_called_worse_and_real_steps_are(sqlite_server):
    stored = json.loads(gzip.decompress((REFERENCE / "histories/django.json.gz").read_bytes()))
    project, suites = sqlite_server.project(), {}
    for number, values in enumerate(stored["runs"]):
        results = {name: value for name, value in zip(stored["names"], values, strict=True) if value}
        project.upload(trunk_run(number, results))
        if number + 1 in (200, 201, 202, 203, 240):
            project.get("/changes", fresh=True)
            [suites[number + 1]] = project.get("/suites")["items"]
    last = suites.pop(240)
    assert suites[200]["change"] > 0.6
    assert [(each["direction"], each["worse_count"] <= 2) for each in suites.values()] == [(None, True)] * 4
    assert last["worse_count"] > 20
    assert project.get("/benchmarks", sort="-change")["items"][0]["lasting_change"] > 50
