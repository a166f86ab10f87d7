"""Tests from the base and the head alone: for exact metrics, and for series with too little history."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from paceline.stats import host_model, nanstats
from paceline.stats.effects import LARGE_EFFECT, Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MEDIAN_RADIUS, MIN_RUNS
from paceline.stats.nanstats import MAD_TO_DEVIATION, Flags, Floats
from paceline.stats.recurrence import FLAKY_SPELLS, RECENT_RUNS, outlier_spells, round_trips

# The prior: how much neighbouring runs differ in the CI histories of docs/verdicts.md, as costs.
PRIOR_MARGIN = 0.3  # About 95% of rows stay within this.
SUSPECT_SIZE, SUSPECT_GROWTH = 0.09, 0.03  # For one row, and what each factor of e in the number of rows adds.
REGRESSION_SIZE, REGRESSION_GROWTH = 0.3, 0.08
MAX_REGRESSION_SIZE = 0.6  # A clean doubling is a regression among any number of rows.
ONE_PROCESS_SIZE = 0.62  # 1.9 times. The samples of one process are one sample of processes.
HOST_SPREAD = 2.5  # A host that moves the median series by d moves some others by this many times d,
BEYOND_HOSTS = 1.0  # but none by more than 2.7 times.

SAMPLE_Z = 4.0  # Standard errors that an effect must also exceed.
EXACT_Z = 6.0  # More for exact metrics, which have no prior to add.
ROUNDING = 1e-12
_INDEPENDENT_SAMPLES = 4  # What the samples of one process are worth at most.


def regression_limits(size: Floats, sampled: Flags, restarted: Flags, on_trunk: Flags, rows: int) -> Floats:
    """The effect beyond which a series whose samples agree is a regression; NaN for one number against another.

    Several samples are `sampled`, of several processes `restarted`, and several runs of trunk `on_trunk`.
    """
    prior = min(REGRESSION_SIZE + REGRESSION_GROWTH * math.log(rows), MAX_REGRESSION_SIZE)
    # However many its samples, a run has one host. When most of its series moved, that may have changed speed.
    moved = float(np.sort(np.abs(size))[(len(size) - 1) // 2]) if len(size) >= host_model.MIN_SERIES else 0
    of_one_run = np.minimum(np.where(restarted, prior, ONE_PROCESS_SIZE) + HOST_SPREAD * moved, BEYOND_HOSTS)
    return np.where(on_trunk, prior, np.where(sampled, of_one_run, np.nan))


def estimate_by_prior(size: Floats, standard_error: Floats, limits: Floats, floors: Floors, rows: int) -> Effects:
    """Verdicts by what runs usually do elsewhere, given each series' `regression_limits`."""
    repeated = ~np.isnan(limits)
    significant = np.hypot(limits, SAMPLE_Z * standard_error)
    # An effect that its own samples bear out is worth a second look, however many rows there are.
    growth = np.where(repeated, 0, SUSPECT_GROWTH * math.log(rows))
    suspicious = np.hypot(SUSPECT_SIZE + growth, SAMPLE_Z / 2 * standard_error)
    prior = min(REGRESSION_SIZE + REGRESSION_GROWTH * math.log(rows), MAX_REGRESSION_SIZE)
    effects = Effects.blank(len(size))
    effects.size[:] = size
    effects.margin[:] = np.hypot(PRIOR_MARGIN, 2 * standard_error)
    effects.worst[:] = size + effects.margin
    effects.rule[:] = Rule.PRIOR
    effects.detectable[:] = np.maximum(floors.worse, significant)
    effects.verdict[-size > np.maximum(floors.better, np.hypot(prior, SAMPLE_Z * standard_error))] = (
        VerdictCode.IMPROVEMENT
    )
    effects.verdict[size > np.maximum(floors.worse, suspicious)] = VerdictCode.SUSPECT
    effects.verdict[size > effects.detectable] = VerdictCode.REGRESSION
    return effects


def hold_to_range(effects: Effects, history: Floats, base: Floats, size: Floats, floors: Floors, among: Flags) -> None:
    """Bound the doubt about very noisy series by trunk's range: a few wild runs give a huge standard deviation."""
    wild = np.flatnonzero(among & (effects.detectable > BEYOND_HOSTS))
    recent = nanstats.packed(history[:, wild])[-RECENT_RUNS:] - base[wild]
    least, most = (extreme.reduce(recent, axis=0, initial=np.nan) for extreme in (np.fmin, np.fmax))
    suspect_above, regression_above = np.full((2, len(size)), np.inf)
    suspect_above[wild] = most + np.maximum(ONE_PROCESS_SIZE, (most - least) / 2)
    regression_above[wild] = most + np.maximum(LARGE_EFFECT, most - least)
    for verdict, limit in ((VerdictCode.SUSPECT, suspect_above), (VerdictCode.REGRESSION, regression_above)):
        escalated = effects.escalate(verdict, size > np.maximum(floors.worse, limit), Rule.BEYOND_RANGE)
        effects.size[escalated] = size[escalated]
    np.minimum(effects.detectable, np.maximum(floors.worse, regression_above), out=effects.detectable)
    effects.margin[wild] = np.minimum(effects.margin[wild], np.hypot(PRIOR_MARGIN, most - least))


def estimate_exact(size: Floats, standard_error: Floats, history: Floats, floors: Floors) -> Effects:
    """Verdicts for exact metrics. They need no history, but where their history shows noise, that counts."""
    has_history = nanstats.count(history) >= MIN_RUNS
    # Commits move a count and leave it there. Noise is what the next run takes back.
    values = nanstats.packed(history)
    before, after = np.diff(values[:-1], axis=0), np.diff(values[1:], axis=0)
    taken_back = np.minimum(np.abs(before), np.abs(after)) * (before * after < 0)
    noise = np.where(has_history, 1.8 * nanstats.quantile(taken_back, 0.75), 0)  # Of a difference, if it is normal.
    standard_error = np.maximum(standard_error, noise)
    effects = Effects.blank(len(size))
    effects.size[:] = size
    effects.margin[:] = 2 * standard_error
    effects.worst[:] = size + effects.margin
    effects.rule[:] = Rule.EXACT
    effects.noise[has_history] = noise[has_history] / math.sqrt(2)
    effects.detectable[:] = np.maximum(floors.worse, EXACT_Z * standard_error)
    effects.verdict[-size > np.maximum(floors.better, EXACT_Z * standard_error) + ROUNDING] = VerdictCode.IMPROVEMENT
    effects.verdict[size > np.maximum(floors.worse, SAMPLE_Z * standard_error) + ROUNDING] = VerdictCode.SUSPECT
    effects.verdict[size > effects.detectable + ROUNDING] = VerdictCode.REGRESSION
    worse = np.flatnonzero(effects.verdict > VerdictCode.UNCHANGED)
    levels, home = nanstats.running_median(values[:, worse], MEDIAN_RADIUS), values[-1, worse]
    outliers = outlier_spells(size[worse], (values[:, worse] - levels)[:-MEDIAN_RADIUS])
    trips = round_trips(home, home + size[worse], np.vstack([levels, home]))
    effects.verdict[worse[outliers >= FLAKY_SPELLS]] = VerdictCode.FLAKY
    flipping = worse[trips >= FLAKY_SPELLS]
    effects.verdict[flipping], effects.rule[flipping] = VerdictCode.FLAKY, Rule.KNOWN_LEVEL
    return effects


def standard_error_of(processes: Sequence[Sequence[float]]) -> float:
    """The robust standard error of one side's value, in its own unit, from the samples of each process."""
    if len(processes) > 1:
        values: Sequence[float] = [statistics.median(samples) for samples in processes]
        independent = len(values)
    else:
        values = processes[0]
        independent = min(len(values), _INDEPENDENT_SAMPLES)
    middle = statistics.median(values)
    deviation = MAD_TO_DEVIATION * statistics.median(abs(value - middle) for value in values)
    return deviation / math.sqrt(independent)
