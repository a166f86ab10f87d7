"""On a real history, further runs move the changes that were found a little. None of them may lose its triage."""

import gzip
import json

from tests.support.reference import REFERENCE, needs
from tests.support.runs import sha, trunk_run
from tests.support.wound import WoundServer

pytestmark = needs("histories/nautilus.json.gz")
TRIAGED_AT = 200


def test_what_was_triaged_stays_so_and_keeps_its_address(tmp_path):
    stored = json.loads(gzip.decompress((REFERENCE / "histories/nautilus.json.gz").read_bytes()))
    runs = [
        trunk_run(number, {name: value for name, value in zip(stored["names"], values, strict=True) if value})
        for number, values in enumerate(stored["runs"])
    ]
    number_of = {sha(number): number for number in range(len(runs))}
    with WoundServer(f"sqlite:///{tmp_path}/paceline.db") as server:
        project = server.project().holding("admin")
        project.upload(*runs[:TRIAGED_AT])
        before = project.get("/changes", fresh=True, limit=1000)["items"]
        events = project.get("/events", limit=1000)["items"]
        for event in events:
            project.call("PATCH", f"/events/{event['id']}", json={"state": "not-real", "note": "Noise"})
        project.upload(*runs[TRIAGED_AT:])
        after = project.get("/changes", fresh=True, limit=1000)["items"]

        assert len(before) > 50
        assert {project.get(f"/events/{event['id']}")["note"] for event in events} == {"Noise"}
        back_as_new = [
            new
            for new in after
            for old in before
            if new["state"] == "new"
            and (new["name"], new["change"] > 0) == (old["name"], old["change"] > 0)
            and abs(number_of[new["commit"]] - number_of[old["commit"]]) <= 5
        ]
        assert back_as_new == []
