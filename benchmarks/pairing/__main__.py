"""Run: python -m benchmarks.pairing record|replay|fresh."""

import contextlib
import random
import statistics
from collections import Counter
from pathlib import Path

import click

from benchmarks.pairing.recording import Recording
from benchmarks.pairing.trials import AB_ON_OPERATIONS, FLOOR, HERE, NAMES, operations, run_ab
from paceline.policy import Policy

_SLOWDOWNS = (0.02, 0.03, 0.05, 0.1)


@click.group()
def cli() -> None:
    """Comparisons beside a bursty neighbour."""


@cli.command(context_settings={"ignore_unknown_options": True})
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("arguments", nargs=-1)
@click.option("--clone", type=click.Path(exists=True, path_type=Path), help="Default: the ten operations.")
@click.option("--pairs", type=click.IntRange(2), default=12)
def record(file: Path, arguments: tuple[str, ...], clone: Path | None, pairs: int) -> None:
    """Keep in FILE the pairs of a harmless edit, which ARGUMENTS give to `paceline ab` in the clone."""
    with contextlib.nullcontext(clone) if clone else operations({}) as folder:
        flags = [f"--min-pairs={pairs}", f"--max-pairs={pairs}", "--budget=86400"]
        trial = run_ab(folder, [*(arguments or AB_ON_OPERATIONS), *flags])
    file.write_text(Recording.of(trial.file, Policy().floor if clone else FLOOR).model_dump_json() + "\n")
    touched = Counter(row["touched"] for row in trial.comparison["rows"])
    click.echo(f"{trial.seconds:.0f} s; verdicts: {trial.comparison['counts']}; touched: {dict(touched)}")


@cli.command()
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--pairs", type=click.IntRange(1), default=1000, help="The most that the budget holds.")
@click.option("--comparisons", type=click.IntRange(10), default=200)
def replay(files: tuple[Path, ...], pairs: int, comparisons: int) -> None:
    """How often the recorded pairs give a false regression, and show a slowdown by which they are scaled."""
    sizes = " | ".join(f"+{size:.0%}" for size in _SLOWDOWNS)
    click.echo(f"| Recording | Rows | Harmless, with a regression | Harmless rows cleared | {sizes} |")
    for file in files or sorted((HERE / "recordings").glob("*.json")):
        recording, draw = Recording.model_validate_json(file.read_bytes()), random.Random(0)
        harmless = [recording.replay(draw, 0, pairs) for _ in range(comparisons)]
        alarms = sum(any(row.verdict == "regression" for row in rows) for rows in harmless)
        shares = [statistics.fmean(row.verdict == "unchanged" and not row.unresolved for r in harmless for row in r)]
        for size in _SLOWDOWNS:
            slowed = [row for _ in range(comparisons // 10) for row in recording.replay(draw, size, pairs)]
            shares.append(statistics.fmean(row.verdict == "regression" for row in slowed))
        cells = [file.stem, len(recording.rows), f"{alarms} of {comparisons}", *(f"{share:.0%}" for share in shares)]
        click.echo(f"| {' | '.join(map(str, cells))} |")


@cli.command()
@click.option("--comparisons", type=click.IntRange(1), default=10)
def fresh(comparisons: int) -> None:
    """New comparisons of the ten operations, of which half do 2% more work."""
    verdicts: dict[bool, Counter[str]] = {False: Counter(), True: Counter()}
    seconds = []
    for _ in range(comparisons):
        slowed = dict.fromkeys(random.sample(NAMES, len(NAMES) // 2), 2)
        with operations(slowed) as folder:
            trial = run_ab(folder, AB_ON_OPERATIONS)
        seconds.append(trial.seconds)
        for row in trial.comparison["rows"]:
            verdicts[row["name"] in slowed][row["verdict"]] += 1
    click.echo(f"2% slower: {dict(verdicts[True])}; the same: {dict(verdicts[False])}")
    click.echo(f"Median seconds: {statistics.median(seconds):.0f}")


if __name__ == "__main__":
    cli()
