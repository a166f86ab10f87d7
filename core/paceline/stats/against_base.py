"""Grades from the base and the head alone: for exact metrics, and for series with too little history."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from paceline.stats import gaps
from paceline.stats.gaps import Flags, Floats
from paceline.stats.moves import Basis, Floors, Grade, Moves
from paceline.stats.noise import FEWEST_RUNS, REACH, has_precedents

# How far one run strays from the one before it in the CI histories of docs/verdicts.md, as costs.
USUAL_MARGIN = 0.3  # About 95% of rows stay within this.
DOUBT, DOUBT_GROWTH = 0.09, 0.03  # For one row, and what each factor of e in the number of rows adds.
PROOF, PROOF_GROWTH = 0.3, 0.08
MOST_PROOF = 0.6  # A clean doubling is a regression among any number of rows.
ERRORS = 4.0  # Standard errors that a move must also exceed.
EXACT_ERRORS = 6.0  # More for exact metrics, which have no prior to add.
ROUNDING = 1e-12


def by_prior(rise: Floats, error: Floats, repeated: Flags, floors: Floors, rows: int) -> Moves:
    """`error` is the standard error that the data show. Without `repeated` measurements nothing is proved worse."""
    proof = np.hypot(min(PROOF + PROOF_GROWTH * math.log(rows), MOST_PROOF), ERRORS * error)
    # A move that its own samples bear out is worth a second look, however many rows there are.
    doubt = np.hypot(DOUBT + DOUBT_GROWTH * math.log(rows) * ~repeated, ERRORS / 2 * error)
    moves = Moves.blank(len(rise))
    moves.rise[:], moves.margin[:], moves.basis[:] = rise, np.hypot(USUAL_MARGIN, 2 * error), Basis.PRIOR
    moves.detectable[repeated] = np.maximum(floors.worse, proof)[repeated]
    moves.grade[-rise > np.maximum(floors.better, proof)] = Grade.BETTER
    moves.grade[rise > np.maximum(floors.worse, doubt)] = Grade.SUSPECT
    moves.grade[rise > moves.detectable] = Grade.WORSE
    return moves


def exactly(rise: Floats, error: Floats, history: Floats, floors: Floors) -> Moves:
    """An exact metric needs no history, but where its history shows noise, that counts."""
    shown = gaps.count(history) >= FEWEST_RUNS
    # Commits move a count and leave it there. Noise is what the next run takes back.
    values = gaps.packed(history)
    before, after = np.diff(values[:-1], axis=0), np.diff(values[1:], axis=0)
    taken_back = np.minimum(np.abs(before), np.abs(after)) * (before * after < 0)
    noise = np.where(shown, 1.8 * gaps.quantile(taken_back, 0.75), 0)  # Of a difference, if noise is normal.
    error = np.maximum(error, noise)
    moves = Moves.blank(len(rise))
    moves.rise[:], moves.margin[:], moves.basis[:] = rise, 2 * error, Basis.EXACT
    moves.noise[shown] = noise[shown] / math.sqrt(2)
    moves.detectable[:] = np.maximum(floors.worse, EXACT_ERRORS * error)
    moves.grade[-rise > np.maximum(floors.better, EXACT_ERRORS * error) + ROUNDING] = Grade.BETTER
    moves.grade[rise > np.maximum(floors.worse, ERRORS * error) + ROUNDING] = Grade.SUSPECT
    moves.grade[rise > moves.detectable + ROUNDING] = Grade.WORSE
    rose = np.flatnonzero(moves.grade > Grade.SAME)
    residuals = history[:, rose] - gaps.running_median(history[:, rose], REACH)
    moves.grade[rose[has_precedents(rise[rose], residuals[:-REACH])]] = Grade.FLAKY
    return moves


def standard_error(processes: Sequence[Sequence[float]]) -> float:
    """Of one side's value, in its own unit, from the samples of each process. Samples of one process are not
    independent, so they count as four at most."""
    several = len(processes) > 1
    values = [statistics.median(samples) for samples in processes] if several else processes[0]
    middle = statistics.median(values)
    spread = 1.48 * statistics.median(abs(value - middle) for value in values)
    return spread / math.sqrt(len(values) if several else min(len(values), 4))
