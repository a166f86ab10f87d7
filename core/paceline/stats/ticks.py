"""The step between neighbouring values that a series can show: a tick of its clock, or the last digit printed.

A series that reads 2, 2, 2, 3, 2 is steady and not precise. Matrices are runs by series, holding values.
"""

import numpy as np

from paceline.stats import nanstats
from paceline.stats.history_model import MEDIAN_RADIUS
from paceline.stats.nanstats import Flags, Floats

MAX_TICKS = 200  # A value of more ticks than this has a tick that is far below any noise.
CLOCK_TOLERANCE = 0.02  # Of a tick: a clock's period is itself rounded when it is printed.
DIGIT_TOLERANCE = 1e-6
WHOLE_TIMES = (1e-3, 1e-6, 1e-9)  # In seconds.


def infer_ticks(trunk: Floats, head: Floats, is_time: Flags) -> Floats:
    """Each series' tick, in its own unit; zero where the values show none."""
    ticks = np.zeros(trunk.shape[1])
    newest = nanstats.packed(trunk[-2 * MEDIAN_RADIUS - 1 :])
    # Full-precision numbers never repeat, which spares nearly every series the work below.
    repeats = (np.diff(np.sort(newest, axis=0), axis=0) == 0).any(axis=0) | (nanstats.count(newest) <= MEDIAN_RADIUS)
    if repeats.any():
        trunk, head = np.abs(trunk[:, repeats]), np.abs(head[:, repeats])
        ticks[repeats] = np.maximum(_whole_unit(np.vstack([trunk, head]), is_time[repeats]), _flicker(trunk, head))
    return ticks


def are_multiples(values: Floats, ticks: Floats, tolerance: float = CLOCK_TOLERANCE) -> Flags:
    """Whether all of each series' values are whole, and small, numbers of its tick."""
    with np.errstate(all="ignore"):
        counts = values / ticks
        is_off = (np.abs(counts - np.round(counts)) > tolerance) | (np.abs(counts) > MAX_TICKS)
    fits: Flags = (ticks > 0) & ~is_off.any(axis=0)
    return fits


def _whole_unit(values: Floats, is_time: Flags) -> Floats:
    """The unit in which every value is a whole number. A value of exactly 1 says too little of how it was rounded."""
    ticks = np.zeros(values.shape[1])
    least = np.fmin.reduce(values, axis=0)
    for unit in (*reversed(WHOLE_TIMES), 1.0):
        may_be = (is_time == (unit != 1)) & ((least > 1.5 * unit) | (unit == WHOLE_TIMES[-1]))
        ticks[may_be & are_multiples(values, np.full(len(ticks), unit), DIGIT_TOLERANCE)] = unit
    return ticks


def _flicker(trunk: Floats, head: Floats) -> Floats:
    """The smallest move that trunk has made and soon taken back, if all values are multiples of it."""
    residuals = np.abs(trunk - nanstats.running_median(trunk, MEDIAN_RADIUS))[:-1]
    values = np.sort(np.vstack([trunk, head]), axis=0)
    gaps, most = np.diff(values, axis=0), np.fmax.reduce(values, axis=0)
    gap = np.fmin.reduce(np.where(gaps > most / MAX_TICKS / 2, gaps, np.nan), axis=0, initial=np.nan)
    with np.errstate(all="ignore"):
        ticks = nanstats.as_zeros(most / np.round(most / gap))  # The largest value holds the tick most precisely.
    was_seen = ((residuals > ticks / 4) & (residuals < 1.25 * ticks)).any(axis=0)
    return np.where(was_seen & (nanstats.count(trunk) > MEDIAN_RADIUS) & are_multiples(values, ticks), ticks, 0)
