"""Run: python -m benchmarks.pairing run|summary. `run` appends to a file, and goes on from what that holds."""

import json
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.pairing.trials import HERE, Trial, choose_slowdowns, run_ab, run_autorange

# How many comparisons to make, by method and by whether some operations are slowed.
WANTED = {("ab", False): 40, ("ab", True): 10, ("autorange", False): 8, ("autorange", True): 3}

file_option = click.option("--file", type=click.Path(dir_okay=False, path_type=Path), default=HERE / "trials.jsonl")


@click.group()
def cli() -> None:
    """Comparisons of ten torch operations beside a bursty neighbour."""


@cli.command()
@file_option
@click.option("--minutes", type=float, default=float("inf"), help="Start no comparison after this long.")
@click.option("--scale", type=float, default=1.0, help="Make this many times the usual number of comparisons.")
@click.option("--blocks", type=click.Path(file_okay=False, path_type=Path), help="Keep `ab`'s samples in this folder.")
def run(file: Path, minutes: float, scale: float, blocks: Path | None) -> None:
    """Make the comparisons that the file still lacks, one at a time, with the kinds interleaved."""
    deadline = time.monotonic() + minutes * 60
    while time.monotonic() < deadline:
        trials = _read(file)
        share = {kind: len(_of_kind(trials, *kind)) / wanted for kind, wanted in WANTED.items()}
        method, slowed = min(share, key=share.__getitem__)
        if share[method, slowed] >= scale:
            break
        if method == "ab":
            trial = run_ab(choose_slowdowns(slowed), [f"--out={blocks.resolve()}/{len(trials)}.json"] if blocks else [])
        else:
            trial = run_autorange(choose_slowdowns(slowed), _of_kind(trials, "ab", slowed)[-1]["seconds"])
        with file.open("a") as stream:
            stream.write(json.dumps(trial) + "\n")
    _summarise(_read(file))


@cli.command()
@file_option
def summary(file: Path) -> None:
    """Print the figures of the comparisons made so far."""
    _summarise(_read(file))


def _read(file: Path) -> list[Trial]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def _of_kind(trials: Sequence[Trial], method: str, slowed: bool) -> list[Trial]:
    return [
        trial
        for trial in trials
        if trial["method"] == method and any(row["slowdown"] for row in trial["rows"].values()) == slowed
    ]


def _summarise(trials: Sequence[Trial]) -> None:
    for method, slowed in WANTED:
        if not (made := _of_kind(trials, method, slowed)):
            continue
        print(f"{method}, {'some operations slowed' if slowed else 'identical code'}: {len(made)} comparisons")
        for measure in ("seconds", "load"):
            values = [trial[measure] for trial in made]
            print(f"  {measure}: median {statistics.median(values):.1f}, from {min(values)} to {max(values)}")
        if not slowed:
            for verdict in ("regression", "suspect"):
                count = sum(any(row["verdict"] == verdict for row in trial["rows"].values()) for trial in made)
                print(f"  with any {verdict}: {count}")
        rows = [row for trial in made for row in trial["rows"].values()]
        for slowdown in sorted({row["slowdown"] for row in rows}):
            alike = [row for row in rows if row["slowdown"] == slowdown]
            verdicts = [row["verdict"] for row in alike]
            counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in sorted(set(verdicts)))
            error = statistics.median(abs(100 * row["change"] - slowdown) for row in alike)
            print(f"  {len(alike)} rows {slowdown}% slower: {counts}; median error {error:.2f} points")


if __name__ == "__main__":
    cli()
