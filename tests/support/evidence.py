"""Evidence from plain lists of numbers, for tests of verdicts."""

import numpy as np

from paceline.comparison import Comparison
from paceline.evidence import Evidence, RunMatrix, Series
from paceline.policy import Policy
from paceline.verdicts import judge
from paceline.wire import Identity, Result

ANY_HOST = (None, None, None)
FAILED = np.inf  # Stands for an error among values; NaN is a series that did not run.


def noisy(runs, series, noise=0.01, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, noise, (runs, series)))


def matrix(values, label, width, hosts=None):
    values = np.array(values, float).reshape(-1, width)
    failed = values == FAILED
    commits = [f"{label}{row}" for row in range(len(values))]
    hosts = hosts or [ANY_HOST] * len(values)
    return RunMatrix(np.where(failed, np.nan, values), failed, np.zeros(values.shape, np.uint32), commits, hosts)


def loader(runs):
    def result(value, failed):
        return Result(name="any", error="boom") if failed else Result(name="any", unit="points", samples=[value])

    def load(columns):
        cells = {
            column: zip(runs.values[:, column].tolist(), runs.failed[:, column], strict=True) for column in columns
        }
        return {c: [result(v, failed) for v, failed in cell if failed or not np.isnan(v)] for c, cell in cells.items()}

    return load


def evidence(history, head, *, later=(), base=None, hosts=None, head_hosts=None, identities=None, **options):
    """`history` ends with the base, unless `base` gives one that is off trunk. A flat `head` is one run."""
    width = np.shape(head)[-1]
    unit, better, exact = options.pop("unit", "s"), options.pop("better", "lower"), options.pop("exact", False)
    identities = identities or [Identity(f"s{column}", (), "time") for column in range(width)]
    trunk = matrix(history, "trunk", width, hosts)
    newest = RunMatrix(*(field[-1:] for field in vars(trunk).values()))
    base_runs = newest if base is None else matrix(base, "below", width)
    head_runs = matrix(head, "head", width, head_hosts)
    return Evidence(
        testbed=options.pop("testbed", "cpu"),
        suite="ops",
        series=[Series(identity, unit, better, exact) for identity in identities],
        history=trunk,
        base=base_runs,
        head=head_runs,
        later=matrix(later, "later", width),
        base_results=loader(base_runs),
        head_results=loader(head_runs),
        **options,
    )


def rows(history, head, policy=None, **options):
    return judge([evidence(history, head, **options)], policy or Policy()).rows


def comparison(history, head, policy=None, **options):
    judgement = judge([evidence(history, head, **options)], policy or Policy())
    return Comparison.of("base", "head", judgement.rows, doubts=judgement.doubts)


def verdicts(history, head, policy=None, **options):
    return [row.verdict for row in rows(history, head, policy, **options)]
