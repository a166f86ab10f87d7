"""Run: python -m benchmarks.causes."""

import importlib
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from benchmarks.causes import plants, workloads
from benchmarks.causes.plants import Plant
from benchmarks.repository import commit_all

_LEAST_SLOWDOWN = 0.1
_TEST = "import workloads\n\ndef test_workload(benchmark):\n    benchmark(workloads.{}())\n"


@click.command()
@click.option("--seed", default=0, help="Places and sizes the plants, and chooses the harmless edits beside them.")
@click.option("-k", "text", default="", help="Only the plants with this in their kind or place.")
def cli(seed: int, text: str) -> None:
    """Plants each regression in a copy of an installed library, beside three harmless edits, and runs `paceline ab`."""
    lot, ranks, seconds = random.Random(seed), [], []
    edits = [[plant, *plants.decoys(plant, lot)] for plant in [*plants.WRITTEN, *plants.drawn(lot)]]
    click.echo("| Planted | In | Change | Rank | Share | Seconds | Named first |")
    for plant, *harmless in (each for each in edits if text in f"{each[0].kind} {each[0].site}"):
        row, explaining = _measure(plant, harmless)
        named = [cause["function"] if cause["file"] == plant.site.file else "" for cause in row["causes"]]
        rank = named.index(plant.site.function) + 1 if plant.site.function in named else None
        if row["verdict"] == "regression" and row["change"] >= _LEAST_SLOWDOWN:
            ranks.append(rank)
            seconds.append(explaining)
        first = next(iter(row["causes"]), {"share": 0, "function": row["verdict"]})
        figures = f"{row['change']:+.0%} | {rank} | {first['share']:.0%} | {explaining:.1f} | {first['function']}"
        click.echo(f"| {plant.kind} | {plant.library}: {plant.site.function} | {figures} |")
    click.echo(
        f"Of {len(ranks)} proven regressions of 10% or more, the edited function came first in {ranks.count(1)}, "
        f"and among three in {sum(rank in (1, 2, 3) for rank in ranks)}. Explaining took "
        f"{statistics.median(seconds):.1f} s at the median and {max(seconds):.1f} s at most, with its pair's start."
    )


def _measure(plant: Plant, harmless: Sequence[Plant]) -> tuple[dict[str, Any], float]:
    """The row, and the seconds from the start of profiling to the command's end."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, installed = Path(scratch), Path(importlib.import_module(plant.library).__path__[0])
        shutil.copytree(installed, folder / plant.library, ignore=shutil.ignore_patterns("tests", "__pycache__"))
        shutil.copy(workloads.__file__, folder)
        (folder / "test_workload.py").write_text(_TEST.format(f"{plant.library}_{plant.workload}"))
        commit_all(folder, "Copy the library")
        plants.apply([plant, *harmless], folder)
        commit_all(folder, "Plant a regression")
        command = [sys.executable, "-m", "paceline", "ab", "HEAD~", "HEAD", "test_workload.py", "--json", "--no-upload"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ab:
            assert ab.stdout
            assert ab.stderr
            notes = [(line, time.monotonic()) for line in ab.stderr]
            printed, ended = ab.stdout.read(), time.monotonic()
    if not printed or (row := json.loads(printed)["rows"][0])["change"] is None:
        raise click.ClickException(f"{plant} could not be measured:\n{''.join(line for line, _ in notes)}{printed}")
    return row, ended - next((at for line, at in notes if line.startswith("Profiling")), ended)


cli()
