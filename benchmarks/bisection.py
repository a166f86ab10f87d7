"""How often workers name the commit behind a 10% step, and how many measurements that takes.

Each trial plants the step at a random one of 32 unmeasured commits, breaks the build of another, and lets a real
`paceline worker` bisect through a real service. Only the nightly runs that reveal the step are made up. Trials are
appended to a file as they end, and a later call goes on from there.
"""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from paceline.wire import Result, Run, Testbed
from paceline_worker.demo.scratch_service import PACELINE, scratch_service
from paceline_worker.git import Repository
from paceline_worker.service.client import Client

UNMEASURED, NIGHTS_BEFORE, NIGHTS_AFTER = 32, 10, 5
ROUNDS = 5000
SUITE = """\
from torch.utils.benchmark import Timer

import library


def bench_spin():
    yield Timer("library.spin()", globals={"library": library}, label="spin")
"""
LIBRARY = "import itertools\n\n\ndef spin():\n    for _ in itertools.repeat(None, {}):\n        pass\n"


def _commit(folder: Path, title: str, library: str) -> str:
    (folder / "library.py").write_text(library)
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@paceline.invalid"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for arguments in (["add", "."], [*author, "commit", "--quiet", "--allow-empty", "--message", title]):
        subprocess.run(["git", *arguments], cwd=folder, env=environment, check=True)
    return Repository(folder).resolve("HEAD") or ""


def _trial(client: Client, folder: Path, seed: int, step: float) -> dict[str, Any]:
    rng, testbed = random.Random(seed), f"trial-{seed}"
    culprit = rng.randrange(UNMEASURED)
    # With the culprit or its parent broken, no method could name one commit.
    broken = rng.choice([number for number in range(UNMEASURED) if number not in (culprit - 1, culprit)])
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    (folder / "spins.py").write_text(SUITE)
    shas = {}
    for number in range(-NIGHTS_BEFORE, UNMEASURED + NIGHTS_AFTER):
        level = 1 + step * (number >= culprit)
        library = LIBRARY.format(round(ROUNDS * level)) + "(" * (number == broken)
        shas[number] = _commit(folder, f"Trial {seed}, commit {number}", library)
        if number not in range(UNMEASURED) and (commit := Repository(folder).commit("HEAD")):
            result = Result(name="spin", params={"num_threads": "1"}, samples=[level * rng.gauss(1, 0.005)])
            client.post_run(
                Run(commit=commit, branch="main", testbed=Testbed(name=testbed), suite="spins", results=[result])
            )

    service, started = client.service, time.monotonic()
    variables = {"URL": service.url, "PROJECT": service.project, "TOKEN": service.token, "CACHE": folder.parent}
    environment = os.environ | {f"PACELINE_{name}": str(value) for name, value in variables.items()}
    flags = [f"--testbed={testbed}", f"--repo={folder}", f"--lock-dir={folder.parent}", "--until-idle"]
    command = [*PACELINE, "worker", "spins.py", *flags, "--build=python -m py_compile library.py"]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    [change] = client.get("/changes", fresh="true", testbed=testbed)["items"]
    bisection = change["bisection"] or {}
    return {
        "seed": seed,
        "step": step,
        "outcome": bisection.get("outcome", "failed"),
        "right": bisection.get("outcome") == "found" and change["commit"] == shas[culprit],
        "measurements": bisection.get("measurements"),
        "change": bisection.get("change"),
        "seconds": round(time.monotonic() - started),
        "load": round(os.getloadavg()[1], 1),
    }


def _summary(trials: list[dict[str, Any]]) -> str:
    counts = [trial["measurements"] for trial in trials if trial["measurements"]] or [0]
    wrong = sum(trial["outcome"] == "found" and not trial["right"] for trial in trials)
    loads = [trial["load"] for trial in trials]
    return (
        f"Right in {sum(trial['right'] for trial in trials)} of {len(trials)}; {wrong} named another commit. "
        f"Measurements: median {statistics.median(counts):g}, at most {max(counts)}. "
        f"Load average {min(loads)} to {max(loads)} on {os.cpu_count()} cores."
    )


@click.command(help=__doc__)
@click.argument("results", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--trials", type=click.IntRange(1), default=20, show_default=True)
@click.option("--step", type=click.FloatRange(0.03, 10), default=0.1, show_default=True)
def main(results: Path, trials: int, step: float) -> None:
    earlier = map(json.loads, results.read_text().splitlines() if results.exists() else [])
    done = {trial["seed"]: trial for trial in earlier if trial["step"] == step}
    if seeds := [seed for seed in range(trials) if seed not in done]:
        with (
            tempfile.TemporaryDirectory(prefix="paceline-bisection-") as folder,
            scratch_service(Path(folder), 0, "bisection", ["workers.bisect_steps=true"]) as scratch,
            Client(scratch.service) as client,
        ):
            for seed in seeds:
                done[seed] = _trial(client, Path(folder, f"trial-{seed}"), seed, step)
                with results.open("a") as file:
                    print(json.dumps(done[seed]), file=file)
                click.echo(json.dumps(done[seed]))
    click.echo(_summary([done[seed] for seed in range(trials)]))


if __name__ == "__main__":
    main()
