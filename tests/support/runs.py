"""Runs for tests. Trunk commit `n` has the SHA `sha(n)`, follows commit `n - 1`, and is an hour younger."""

import hashlib
import random
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

Json = dict[str, Any]
Results = Mapping[str, float | str] | list[Json]  # By name, a value or an error; or the results themselves.


def sha(label: object) -> str:
    return hashlib.sha1(str(label).encode()).hexdigest()


def hour(number: float) -> str:
    return (datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=number)).isoformat()


def _results(results: Results) -> list[Json]:
    if isinstance(results, list):
        return results
    return [
        {"name": name, "error": value} if isinstance(value, str) else {"name": name, "samples": [value]}
        for name, value in results.items()
    ]


def trunk_run(number: int, results: Results, **fields: Any) -> Json:
    commit = {"sha": sha(number), "parents": [sha(number - 1)] if number else [], "time": hour(number)}
    commit |= fields.pop("commit", {})
    return {"commit": commit, "branch": "main", "testbed": {"name": "cpu"}, "results": _results(results)} | fields


def pull_run(number: int, base: object, results: Results, push: int = 0, **fields: Any) -> Json:
    """A run of pull request `number`, on top of the commit `sha(base)`."""
    commit = {"sha": sha(f"pull {number} push {push}"), "parents": [sha(base)], "time": None} | fields.pop("commit", {})
    pull = {"number": number, "base": sha(base)} | fields.pop("pull", {})
    return trunk_run(0, results, commit=commit, **({"branch": f"topic-{number}", "pull": pull} | fields))


def steady_trunk(levels: Mapping[str, float], count: int = 30, start: int = 0, **fields: Any) -> list[Json]:
    """Trunk runs whose values vary by 0.5% around `levels`."""
    noise = random.Random(start)
    return [
        trunk_run(number, {name: level * noise.gauss(1, 0.005) for name, level in levels.items()}, **fields)
        for number in range(start, start + count)
    ]


def sizes(a: float, **others: float) -> list[Json]:
    """Exact results, whose verdicts need no history."""
    return [{"name": name, "unit": "B", "samples": [size]} for name, size in {"a": a, **others}.items()]


def measured_on_trunk(project: Any, name: str = "add", **query: Any) -> list[str]:
    """The commits in a benchmark's history."""
    [series] = project.get("/history", name=name, **query)["series"]
    return [point["commit"] for point in series["points"]]
