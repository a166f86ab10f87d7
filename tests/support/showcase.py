"""A project with something on every page.

On trunk, `matmul` slows by 30% at commit 25, torch is upgraded at 15, and `flaky` fails at 10. Pull request 7 slows
`add [size=1024]` on both testbeds and breaks `sort`.
"""

import random

from tests.support.runs import pull_run, sha, trunk_run
from tests.support.waiting import eventually

COMMITS = 40
STEP_AT = 25
AWKWARD = "=cmd|<img src=x onerror=alert(1)>"


def results(noise, speed=1.0, slow_matmul=False, slow_add=False):
    def timed(name, level, spread=0.005, **more):
        level *= noise.gauss(1, spread) / speed
        return {"name": name, "samples": [level * noise.gauss(1, 0.01) for _ in range(6)]} | more

    found = [
        timed(
            "add",
            (1e-6 + size * 1e-9) * (1.5 if slow_add and size == 1024 else 1) / threads,
            params={"size": str(size), "threads": str(threads)},
        )
        for size in (16, 1024, 128)
        for threads in (1, 4)
    ]
    found[2]["attachments"] = {
        "functions": {"at::add": 900 if slow_add else 600, "malloc": 100},
        "operators": {"aten::add": {"calls": 2 if slow_add else 1, "seconds": 3e-6 if slow_add else 2e-6}},
        "histogram": {"edges": [1e-6, 2e-6, 4e-6], "counts": [0, 2, 30, 8] if slow_add else [5, 30, 4, 1]},
        "timeline": [300, 310, 290] if slow_add else [480, 500, 490],
    }
    others = [timed("sort", 4e-4), timed("flaky", 2e-3, spread=0.08), timed(AWKWARD, 1e-3)]
    return [*found, timed("matmul", 0.013 if slow_matmul else 0.01), *others]


def failing(found, name):
    return [{"name": name, "error": "RuntimeError: out of memory"} if each["name"] == name else each for each in found]


def showcase(server, **settings):
    project = server.project(repository_url="https://github.com/example/kernels", **settings)
    noise = random.Random(1)
    for name, speed in (("cpu", 1), ("gpu", 4)):
        for number in range(COMMITS):
            testbed = {"name": name, "facts": {"torch": "2.12" if number < 15 else "2.13"}}
            found = results(noise, speed, slow_matmul=number >= STEP_AT)
            found = failing(found, "flaky") if number == 10 else found
            title = "Use the new kernel (#5)" if number == STEP_AT else f"Commit {number} <b>"
            project.upload(trunk_run(number, found, testbed=testbed, commit={"title": title}))
        for push in (0, 1):
            found = results(noise, speed, slow_matmul=True, slow_add=push == 1)
            fields = {"testbed": testbed, "pull": {"title": "Vectorise add"}, "ci_url": "https://ci.example/1"}
            project.upload(pull_run(7, COMMITS - 1, failing(found, "sort") if push else found, push, **fields))
    project.get("/changes", fresh=True)
    return project


def wait_for_status(project, number):
    eventually(lambda: next(pull for pull in project.get("/pulls")["items"] if pull["number"] == number)["status"])


def address(project, path=""):
    return f"{project.server.url}/p/{project.name}{path}"


def visit(project, path="", method="GET", **options):
    headers = {"Authorization": f"Bearer {project.token}"} if project.token else {}
    return project.server.http.request(method, f"/p/{project.name}{path}", headers=headers, **options)


def every_page(project):
    """The path of each kind of page of a showcase, by a name for it."""
    event = project.get("/events")["items"][0]["id"]
    run = project.get("/runs", pull=7)["items"][0]["id"]
    key = project.get("/benchmarks", q="cpu size=1024 threads=1")["items"][0]["key"]
    return {
        "project": "",
        "pulls": "/pulls",
        "pull": "/pull/7",
        "accept": "/pull/7/accept",
        "pivot": "/pull/7?view=pivot",
        "side-by-side": "/pull/7?view=testbeds",
        "row": f"/pull/7?row={key}",
        "compare": f"/compare?base={sha(20)}&head=main",
        "trend": "/trend?name=matmul&pull=7",
        "overlay": "/trend?name=add&testbed=cpu&axis=date",
        "scaling": "/scaling?name=add",
        "benchmarks": "/benchmarks",
        "heat": "/benchmarks?view=heat",
        "noisiest": "/benchmarks?view=noisiest",
        "events": "/events",
        "event": f"/event/{event}",
        "runs": "/runs",
        "run": f"/run/{run}",
        "testbeds": "/testbeds",
        "testbed": "/testbed?name=cpu",
        "settings": "/settings",
        "members": "/members",
        "log": "/log",
        "delete": "/settings/delete?series=add",
    }
