"""Gives each unpaired series to the test that its evidence allows."""

import math
from collections.abc import Sequence

import numpy as np

from paceline.evidence import Evidence
from paceline.stats import against_base, against_trunk, gaps
from paceline.stats.gaps import Flags, Floats
from paceline.stats.moves import Basis, Floors, Moves
from paceline.stats.noise import FEWEST_RUNS, Trunk, difference_noise
from paceline.verdicts.finding import Budget
from paceline.verdicts.sides import Sides
from paceline.wire import Result

FEWEST_SAMPLES = 3  # On each side, for a move to be more than one number against another.
FEWEST_TRUNK_RUNS = 3  # Or this many runs on trunk.


def grade(evidence: Evidence, sides: Sides, floors: Floors, budget: Budget) -> tuple[Moves, Flags]:
    """Each series' move, and whether trunk has since made the same one."""
    moves = Moves.blank(len(sides.columns))
    rise = gaps.mean(sides.head) - sides.base
    runs = gaps.count(sides.history)
    later = sides.later - sides.base

    if (known := ~np.isnan(rise) & ~sides.exact & (runs >= FEWEST_RUNS)).any():
        # Costs are near zero, where single precision keeps far more digits than a measurement has, in half the time.
        trunk = Trunk.fit(
            gaps.columns(sides.history.astype(np.float32), known), sides.shards(known), sides.may_have_stepped[known]
        )
        moves.put(known, against_trunk.grade(trunk, sides.head[:, known], floors.at(known), budget.suites))
        as_measured = sides.later[:, known] - trunk.level
        by_shift = moves.basis[known] == Basis.SHIFT
        later[:, known] = np.where(by_shift, as_measured, trunk.rises(sides.later[:, known])) - trunk.rival

    if (thin := ~np.isnan(rise) & ~sides.exact & ~known).any():
        error, sampled = _sample_errors(evidence, sides, thin)
        error = np.maximum(error, difference_noise(sides.history[:, thin]))
        repeated = sampled | (runs[thin] >= FEWEST_TRUNK_RUNS)
        moves.put(thin, against_base.by_prior(rise[thin], error, repeated, floors.at(thin), budget.rows))

    if (exact := sides.exact).any():
        error = np.zeros(len(rise))
        moved = exact & (np.abs(rise) > np.minimum(*floors))
        error[moved], _ = _sample_errors(evidence, sides, moved)
        moves.put(exact, against_base.exactly(rise[exact], error[exact], sides.history[:, exact], floors.at(exact)))
    return moves, _followed(moves, later, floors)


def _sample_errors(evidence: Evidence, sides: Sides, among: Flags) -> tuple[Floats, Flags]:
    """The standard error that samples show for each difference, and whether both sides have enough of them."""
    columns = sides.columns[among].tolist()
    errors, sampled = np.zeros(len(columns)), np.ones(len(columns), bool)
    if not columns:
        return errors, sampled
    sizes = zip(sides.costs.logarithmic[among].tolist(), sides.costs.reference[among].tolist(), strict=True)
    bases, heads = evidence.base_results(columns), evidence.head_results(columns)
    for position, (column, (logarithmic, reference)) in enumerate(zip(columns, sizes, strict=True)):
        for side in (bases, heads):
            if results := [result for result in side.get(column, ()) if result.samples]:
                size = (logarithmic and max(result.value or 0 for result in results)) or reference
                errors[position] = math.hypot(errors[position], _error(results) / size)
            sampled[position] &= sum(map(_sample_count, results)) >= FEWEST_SAMPLES
    return errors, sampled


def _spread(result: Result) -> float | None:
    """The spread that a tool reports, where it kept no samples."""
    return result.summary.spread if result.summary and len(result.samples or ()) == 1 else None


def _sample_count(result: Result) -> int:
    kept = len(result.samples or ())
    return result.summary.count or kept if result.summary and _spread(result) is not None else kept


def _error(results: Sequence[Result]) -> float:
    """The largest of the runs' own errors. Their differences are left to the mean: a re-run must not add doubt."""
    return max(
        against_base.standard_error(list(result.by_process().values())) or abs(_spread(result) or 0) / 2
        for result in results
    )


def _followed(moves: Moves, later: Floats, floors: Floors) -> Flags:
    """Where trunk's newest run, or three in a row, made the head's move."""
    size = np.abs(moves.rise)
    tolerance = np.minimum(size / 2, np.maximum(np.maximum(floors.worse, size / 5), 2 * moves.margin))
    alike = np.abs(gaps.packed(later) - moves.rise) < tolerance
    return np.asarray(np.vstack([alike[-1:], alike[2:] & alike[1:-1] & alike[:-2]]).any(axis=0))
