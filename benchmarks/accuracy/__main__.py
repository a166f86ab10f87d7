"""Run: python -m benchmarks.accuracy HISTORY..."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click
import numpy as np

from benchmarks.accuracy import pulls, ranges, trunk
from benchmarks.accuracy.histories import StreamHistory, read_streams
from benchmarks.accuracy.other_rules import RULES
from paceline.errors import PacelineError

_HEADLINE = ["false alarms", "false green", "green", "caught"]
_SIZES = [f"+{size:.0%}" for size in pulls.SLOWDOWNS]
_RANGES_PER_TRIAL = 10


@click.command()
@click.argument("paths", metavar="HISTORY...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the planting.")
@click.option("--last", type=click.IntRange(1), default=240, help="Use each stream's newest commits only.")
@click.option("--history", type=click.IntRange(1), default=100, help="Trunk commits that a pull request is judged by.")
@click.option("--trials", type=click.IntRange(0), default=20, help="Plantings of steps in each stream.")
def main(paths: tuple[Path, ...], seed: int, last: int, history: int, trials: int) -> None:
    """Score verdicts and trunk's changes on each HISTORY, which may be anything that `paceline import` reads."""
    try:
        streams = [stream for path in paths for stream in read_streams(path, last)]
    except PacelineError as error:
        raise click.ClickException(str(error)) from None
    _print_pulls(streams, seed, history)
    if trials:
        _print_trunk(streams, range(seed * trials, (seed + 1) * trials))
        _print_ranges(streams, seed, trials * _RANGES_PER_TRIAL)


def _print_pulls(streams: Sequence[StreamHistory], seed: int, history: int) -> None:
    replays, by_stream = [], []
    for stream in streams:
        if not (scores := pulls.replay(stream, seed, history=history, rules=RULES)):
            click.echo(f"{stream.name}: left out, since no series has enough commits", err=True)
            continue
        replays.append(scores)
        own = scores[pulls.REGRESSIONS]
        sizes = [len(stream.series), len(own.trials["false alarms"])]
        by_stream.append([stream.name, *sizes, *_percentages(own, _HEADLINE)])
    if not replays:
        raise click.ClickException(f"a stream needs more than {pulls.MIN_HISTORY + pulls.HINDSIGHT} commits on trunk")
    _print_table(["History", "Series", "Pull requests", *map(str.capitalize, _HEADLINE)], by_stream)

    by_rule = pulls.pooled(replays)
    names = [*_HEADLINE, *_SIZES, "alone", "broad"]
    rows = [[rule, *_percentages(rates, names)] for rule, rates in by_rule.items()]
    _print_table(["Rule", *map(str.capitalize, names)], rows)
    own = by_rule[pulls.REGRESSIONS]
    click.echo(f"{len(own.trials['false alarms']):,} pull requests; {len(own.trials['caught']):,} slowdowns planted.")
    click.echo(f"Slowed pull requests in which an untouched row was a regression too: {own.rate('bystanders'):.1%}.")
    click.echo(f"Steady rows whose interval covers zero: {own.rate('covered'):.1%}.\n")


def _percentages(rates: pulls.Rates, names: Iterable[str]) -> list[str]:
    return [format(rates.rate(name), ".1%" if name.startswith("false") else ".0%") for name in names]


def _print_trunk(streams: Sequence[StreamHistory], seeds: range) -> None:
    labels, figures, all_counts = [], [], []
    for stream in streams:
        noise = trunk.noise_of(stream)
        if len(noise) < trunk.MIN_COMMITS or not noise.size:
            click.echo(f"{stream.name}: no steps planted, since no series has {trunk.MIN_COMMITS} commits", err=True)
            continue
        counts = trunk.total(trunk.trial(noise, seed) for seed in seeds)
        all_counts.append(counts)
        labels.append([stream.name, str(noise.shape[1])])
        exact, broad = counts.exact / counts.planted, counts.broad_found / counts.broad_planted
        figures.append([counts.precision, counts.recall, counts.f1, exact, broad])
    if not figures:
        return
    labels.append(["Mean", ""])
    figures.append(np.mean(figures, axis=0).tolist())
    rows = [[*label, *(f"{figure:.2f}" for figure in row)] for label, row in zip(labels, figures, strict=True)]
    _print_table(["History", "Series", "Precision", "Recall", "F1", "Exact commit", "Broad"], rows)
    counts = trunk.total(all_counts)
    others, others_right = counts.reported - counts.confident, counts.right - counts.confident_and_right
    click.echo(
        f"Right, of the reports with a confidence of {trunk.CONFIDENT} or more: "
        f"{counts.confident_and_right:,} of {counts.confident:,}; of the others: {others_right:,} of {others:,}."
    )


def _print_ranges(streams: Sequence[StreamHistory], seed: int, trials: int) -> None:
    scores = {stream.name: found for stream in streams if (found := ranges.score(stream, seed, trials))}
    if scores:
        scores["Mean"] = ranges.RangeScores(*np.mean(list(scores.values()), axis=0).tolist())
        rows = [[name, *(f"{figure:.1%}" for figure in figures)] for name, figures in scores.items()]
        _print_table(["History", "Excludes zero", "Margin", "Covered", "Found"], rows)


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, as the manual has it."""
    for row in (headings, ["---"] * len(headings), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()


if __name__ == "__main__":
    main()
