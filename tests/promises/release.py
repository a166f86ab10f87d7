"""Records a release, for every later one to be held to: `python -m tests.promises.release`.

It saves the contract, and what a user would have stored: a database, a result file, a spooled run and an export.
"""

import contextlib
import gzip
import json
import os
import sqlite3
import tempfile
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from sqlalchemy import update

from paceline.wire import ResultFile, Run
from paceline_app.store import schema, tokens
from paceline_worker.service.spool import Spool
from paceline_worker.settings import Endpoint
from tests.promises import contract, interfaces
from tests.promises.references import api_description
from tests.support.runs import hour, pull_run, sha, steady_trunk, trunk_run
from tests.support.service import RemoteProject, Server

RELEASES = Path(__file__).with_name("releases")
DIGESTS = Path(__file__).with_name("releases.sha256")  # Lines are only ever added.
PROJECT, TOKEN = "released", "token-of-the-recorded-database"
SPOOLED_FOR = Endpoint("http://127.0.0.1:8000", PROJECT)

_LEVELS = {"add": 1.0, "mul": 2.0, "sub": 3.0, "div": 4.0}
_EVERY_FIELD = [
    {
        "name": "conv ×2",
        "params": {"size": "16"},
        "metric": "rate",
        "unit": "ops/s",
        "better": "higher",
        "exact": False,
        "samples": [10.5, 11.25, 9.0],
        "processes": [0, 0, 1],
        "definition": "a1b2",
        "summary": {"count": 30, "max": 12.0, "spread": 0.5, "spread_kind": "stddev"},
        "attachments": {"histogram": {"edges": [0.01], "counts": [3, 1]}},
        "baseline": {"samples": [12.0, 12.5], "processes": [0, 1], "attachments": {"timeline": [12, 13]}},
    },
    {"name": "matmul", "error": "out of memory"},
]


def current_contract():
    return contract.of_api(api_description()) | contract.of_commands() | contract.of_python()


def stored_in(project):
    """What the project holds, less ids, addresses, and conclusions that a later release may draw better."""
    runs = [project.get(f"/runs/{run['id']}") for run in project.get("/runs")["items"]]
    events = project.get("/events", fresh=True)["items"]
    return {
        "runs": [{key: value for key, value in run.items() if key not in ("id", "url")} for run in runs],
        "history": [
            [point["commit"], point["value"]] for point in project.get("/history", name="add")["series"][0]["points"]
        ],
        "triage": [[event["commit"], event["state"], event["note"]] for event in events],
        "accepted": [row["name"] for row in project.get("/pulls/1")["rows"] if row["excused"] == "accepted"],
        "settings": project.get("/settings"),
    }


def _fill(project):
    slower = _LEVELS | {"add": 1.5}
    *_, bad = project.upload(*steady_trunk(_LEVELS, 10), *steady_trunk(slower, 5, 10), trunk_run(15, {"add": 99.0}))
    project.upload(pull_run(1, 14, slower | {"mul": 4.0}), _full_run())
    project.call("PATCH", f"/runs/{bad}", json={"excluded": True})
    project.call("POST", "/pulls/1/accept", json={"note": "Safer"})
    [event] = project.get("/events", fresh=True)["items"]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "acknowledged", "note": "On it"})


def _full_run():
    where = {"testbed": {"name": "gpu", "facts": {"gpu": "H100"}}, "suite": "ops", "shard": {"index": 0, "count": 2}}
    pull = {"head": sha("head"), "target": "main", "title": "Fuse"}
    return pull_run(2, 14, _EVERY_FIELD, key="k", started=hour(20), ci_url="https://ci.example/1", pull=pull, **where)


def write_terms(path, terms):
    lines = ",\n".join(f"{json.dumps(place)}: {json.dumps(term)}" for place, term in terms.items())
    path.write_text(f"{{\n{lines}\n}}\n")


def digests_of(folder):
    """The lines of DIGESTS for the files of a release, as `sha256sum` writes them."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return [f"{sha256(path.read_bytes()).hexdigest()}  {path.relative_to(DIGESTS.parent).as_posix()}" for path in files]


def record(folder, scratch):
    write_terms(folder / "contract.json", current_contract())
    with Server(f"sqlite:///{scratch}/paceline.db") as server:
        project = RemoteProject(server, server.project(PROJECT, policy={"floor": 0.03}).id, PROJECT, "").holding(
            "admin"
        )
        _fill(project)
        (folder / "stored.json").write_text(json.dumps(stored_in(project)) + "\n")
        (folder / "export.paceline.gz").write_bytes(project.request("GET", "/export").content)
        with server.database.write() as connection:
            own = schema.tokens.c.digest == tokens.digest_of(project.token)
            connection.execute(update(schema.tokens).where(own).values(digest=tokens.digest_of(TOKEN)))
    with contextlib.closing(sqlite3.connect(scratch / "paceline.db")) as connection:
        connection.execute("VACUUM INTO ?", [str(scratch / "copy.db")])
    with Server(f"sqlite:///{scratch}/metrics.db") as server:
        write_terms(folder / "interfaces.json", interfaces.current() | interfaces.of_metrics(server))
    (folder / "database.sqlite.gz").write_bytes(gzip.compress((scratch / "copy.db").read_bytes(), mtime=0))
    (folder / "results.json").write_text(ResultFile.model_validate(_full_run()).to_json(indent=2) + "\n")
    os.environ["PACELINE_SPOOL"] = str(folder / "spool")
    Spool(SPOOLED_FOR).add(Run.model_validate(_full_run()))


if __name__ == "__main__":
    release = RELEASES / version("paceline")
    release.mkdir(parents=True)  # A release that is recorded is never rewritten.
    with tempfile.TemporaryDirectory() as temporary:
        record(release, Path(temporary))
    with DIGESTS.open("a") as digests:
        digests.writelines(f"{line}\n" for line in digests_of(release))
