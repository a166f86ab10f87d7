"""Tests from the base and the head alone: for exact metrics, and for series with too little history."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from paceline.stats import nanstats
from paceline.stats.effects import Effects, Floors, Rule, VerdictCode
from paceline.stats.history_model import MEDIAN_RADIUS, MIN_RUNS, has_recurred
from paceline.stats.nanstats import MAD_TO_DEVIATION, Flags, Floats

# The prior: how much neighbouring runs differ in the CI histories of docs/verdicts.md, as costs.
PRIOR_MARGIN = 0.3  # About 95% of rows stay within this.
SUSPECT_SIZE, SUSPECT_GROWTH = 0.09, 0.03  # For one row, and what each factor of e in the number of rows adds.
REGRESSION_SIZE, REGRESSION_GROWTH = 0.3, 0.08
MAX_REGRESSION_SIZE = 0.6  # A clean doubling is a regression among any number of rows.

SAMPLE_Z = 4.0  # Standard errors that an effect must also exceed.
EXACT_Z = 6.0  # More for exact metrics, which have no prior to add.
ROUNDING = 1e-12
_INDEPENDENT_SAMPLES = 4  # What the samples of one process are worth at most.


def estimate_by_prior(size: Floats, standard_error: Floats, repeated: Flags, floors: Floors, rows: int) -> Effects:
    """Verdicts by what runs usually do elsewhere. A series without `repeated` measurements is at most a suspect."""
    prior = min(REGRESSION_SIZE + REGRESSION_GROWTH * math.log(rows), MAX_REGRESSION_SIZE)
    significant = np.hypot(prior, SAMPLE_Z * standard_error)
    # An effect that its own samples bear out is worth a second look, however many rows there are.
    growth = np.where(repeated, 0, SUSPECT_GROWTH * math.log(rows))
    suspicious = np.hypot(SUSPECT_SIZE + growth, SAMPLE_Z / 2 * standard_error)
    effects = Effects.blank(len(size))
    effects.size[:] = size
    effects.margin[:] = np.hypot(PRIOR_MARGIN, 2 * standard_error)
    effects.rule[:] = Rule.PRIOR
    effects.detectable[repeated] = np.maximum(floors.worse, significant)[repeated]
    effects.verdict[-size > np.maximum(floors.better, significant)] = VerdictCode.IMPROVEMENT
    effects.verdict[size > np.maximum(floors.worse, suspicious)] = VerdictCode.SUSPECT
    effects.verdict[size > effects.detectable] = VerdictCode.REGRESSION
    return effects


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
    effects.rule[:] = Rule.EXACT
    effects.noise[has_history] = noise[has_history] / math.sqrt(2)
    effects.detectable[:] = np.maximum(floors.worse, EXACT_Z * standard_error)
    effects.verdict[-size > np.maximum(floors.better, EXACT_Z * standard_error) + ROUNDING] = VerdictCode.IMPROVEMENT
    effects.verdict[size > np.maximum(floors.worse, SAMPLE_Z * standard_error) + ROUNDING] = VerdictCode.SUSPECT
    effects.verdict[size > effects.detectable + ROUNDING] = VerdictCode.REGRESSION
    worse = np.flatnonzero(effects.verdict > VerdictCode.UNCHANGED)
    residuals = history[:, worse] - nanstats.running_median(history[:, worse], MEDIAN_RADIUS)
    effects.verdict[worse[has_recurred(size[worse], residuals[:-MEDIAN_RADIUS])]] = VerdictCode.FLAKY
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
