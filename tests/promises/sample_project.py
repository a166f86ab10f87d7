"""The small project that a release's record holds: some of everything that users store, and how to read it back."""

from tests.support.profiles import explained
from tests.support.runs import hour, pull_run, sha, steady_trunk, trunk_run
from tests.support.scripted_worker import ScriptedWorker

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
        "means": [10.75, 9.25],
        "calls": 300,
        "work": {"items": 16},
        "floor": 0.05,
        "touched": True,
        "definition": "a1b2",
        "summary": {"count": 30, "max": 12.0, "spread": 0.5, "spread_kind": "stddev"},
        "attachments": {"histogram": {"edges": [0.01], "counts": [3, 1]}},
        "baseline": {"samples": [12.0, 12.5], "processes": [0, 1], "attachments": {"timeline": [12, 13]}},
    },
    {"name": "matmul", "error": "out of memory"},
    {"name": "gone", "error": "removed", "missing": True, "baseline": {"samples": [1.0]}},
    explained(),
]


def full_run():
    where = {"testbed": {"name": "gpu", "facts": {"gpu": "H100"}}, "suite": "ops", "shard": {"index": 0, "count": 2}}
    pull = {"head": sha("head"), "target": "main", "title": "Fuse"}
    how = {"suite_path": "benchmarks", "edits": {"settings": ["policy.floor"], "benchmarks": ["benchmarks/ops.py"]}}
    return pull_run(
        2, 14, _EVERY_FIELD, key="k", started=hour(20), ci_url="https://ci.example/1", pull=pull, **where, **how
    )


def _in_turn(number, name, ratio):
    pairs = list(range(8))
    heads = [ratio * (1 + 0.002 * (-1) ** pair) for pair in pairs]
    result = {"name": name, "samples": heads, "processes": pairs, "baseline": {"samples": [1] * 8, "processes": pairs}}
    return trunk_run(number, [result], purpose="confirm", paired_with=sha(number - 1))


def fill(project):
    """Through the API, with an admin's token."""
    slower = _LEVELS | {"add": 1.5, "neg": 5.0}
    trunk = [*steady_trunk(_LEVELS | {"negate": 5.0}, 10), *steady_trunk(slower, 5, 10)]
    *_, bad = project.upload(*trunk, trunk_run(15, {"add": 99.0}))
    project.call("PATCH", f"/runs/{bad}", json={"excluded": True})
    project.call("POST", "/joins", json={"old": "negate", "new": "neg"})
    project.call("POST", "/mutes", json={"pattern": "div"})
    project.call("POST", "/tags", json={"tags": [{"name": "v1", "lineage": [sha(5)]}]})

    project.upload(pull_run(1, 14, slower | {"mul": 4.0}), full_run())
    project.call("POST", "/pulls/1/accept", json={"note": "Safer"})
    [event] = project.get("/events", fresh=True)["items"]
    project.call("PATCH", f"/events/{event['id']}", json={"state": "acknowledged", "note": "On it"})
    project.upload(_in_turn(14, "sub", 0.5))
    [series] = project.get("/benchmarks", q="add")["items"]
    project.call("POST", "/pinned-views", json={"title": "Adding", "series": [series["key"]], "last": 12})

    project.call("PUT", "/members/name@example.org", json={"role": "maintainer"})
    worker = ScriptedWorker(project)
    worker.ask()
    project.call("POST", "/jobs", json={"commit": sha(13)})
    worker.leave()


def _listed(project, path, *fields, **query):
    return [{field: item[field] for field in fields} for item in project.get(path, **query)["items"]]


def stored_in(project):
    """What the project holds, less ids, addresses, and conclusions that a later release may draw better."""
    runs = [project.get(f"/runs/{run['id']}") for run in project.get("/runs")["items"]]
    events = project.get("/events", fresh=True)["items"]
    log = _listed(project, "/log", "time", "actor", "kind", "subject", "note", "before", "after")
    return {
        "runs": [{key: value for key, value in run.items() if key not in ("id", "url")} for run in runs],
        "history": [
            [point["commit"], point["value"]] for point in project.get("/history", name="add")["series"][0]["points"]
        ],
        "ratios": [
            [ratio["previous"], ratio["commit"], ratio["pairs"], round(ratio["change"], 2)]
            for ratio in project.get("/history", name="sub")["series"][0]["ratios"]
        ],
        "triage": [[event["commit"], event["state"], event["note"]] for event in events],
        "accepted": [row["name"] for row in project.get("/pulls/1")["rows"] if row["excused"] == "accepted"],
        "acceptances": _listed(project, "/pulls/1/acceptances", "name", "change", "head", "note", "author", "created"),
        "joins": [[join["old"]["name"], join["new"]["name"]] for join in project.get("/joins")["items"]],
        "tagged": project.request("GET", "/revision", params={"name": "v1"}).json().get("commit"),
        "log": [entry for entry in log if entry["kind"] != "restored"],
        "settings": project.get("/settings"),  # With the mute and the pinned view.
    }


def installed_in(project):
    """What a database holds, and an export leaves out."""
    return {
        "members": _listed(project, "/members", "handle", "role", "created"),
        "tokens": _listed(project, "/tokens", "name", "prefix", "scopes", "created", "revoked"),
        "requested jobs": [
            job for job in _listed(project, "/jobs", "kind", "state", "head", "requested_by") if job["requested_by"]
        ],
    }
