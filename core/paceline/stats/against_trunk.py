"""Grades for series whose noise trunk has shown."""

import numpy as np

from paceline.stats import budget, gaps, hosts
from paceline.stats.gaps import Floats
from paceline.stats.moves import Basis, Floors, Grade, Moves
from paceline.stats.noise import LEAST_NOISE, Trunk, difference_noise, has_precedents
from paceline.stats.shift import Shift, calmest

MARGIN = 2.2  # Noises that hold 95% of real runs.
LEVEL_VARIANCE = 0.25  # The share of a run's error that lies in the level, and that repeats do not average out.
YOUNG = 20  # Runs under which a history says little about its tail.
YOUTH = 0.7  # Bars grow with this power of how far a history falls short of that.
BEYOND_YOUNG_TAIL, BEYOND_OLD_TAIL = 0.6, 1.4  # As costs: 1.8 and 4 times.
BLATANT = 3.5  # Standard deviations of the difference between two runs.
BROAD = 0.3  # Of the series quiet enough to show a shift, the share that must, for it to be the whole run's.
STRAY = 5.0  # Times the noise of its quiet runs, for a series to have strayed at all.


def grade(trunk: Trunk, head: Floats, floors: Floors, suites: int) -> Moves:
    """`head` is runs by series. `suites` is how many testbeds and suites share the false-alarm budget."""
    each_run = trunk.rises(head)
    pooled = gaps.mean(each_run)  # Unlike a median, a mean lets no re-run outvote an earlier one.
    one_noise = trunk.noise_given(pooled)
    noise = one_noise * np.sqrt(LEVEL_VARIANCE + (1 - LEVEL_VARIANCE) / gaps.count(head))
    low, high = trunk.plausible_levels()
    rise = pooled - np.clip(pooled, low, high)
    as_measured = gaps.mean(head) - trunk.level
    with_host = as_measured - np.clip(as_measured, low, high)
    caution, tails = _caution(trunk), budget.Tails(trunk.scores, suites)

    def needed(direction: int, floor: Floats, standard: budget.Standard) -> Floats:
        scores = np.where(direction * rise > floor, direction * rise / noise / caution, 0)
        return np.maximum(floor, tails.bar(scores, direction, standard) * caution * noise)

    # Where trunk's tail is wild or barely known, the bars are high. A move that needs no subtlety skips them.
    beyond = np.where(gaps.count(trunk.residuals) < YOUNG, BEYOND_YOUNG_TAIL, BEYOND_OLD_TAIL)
    blatant = np.hypot(beyond, BLATANT * difference_noise(trunk.deviations))

    proof = needed(1, floors.worse, budget.PROOF)
    moves = Moves.blank(len(rise))
    moves.rise[:], moves.margin[:] = rise, MARGIN * noise
    moves.detectable[:] = np.clip(blatant, floors.worse, proof)
    moves.noise[:] = np.sqrt(np.maximum(trunk.noise**2 - LEAST_NOISE**2, 0))
    moves.grade[-rise > needed(-1, floors.better, budget.PROOF)] = Grade.BETTER
    moves.grade[-with_host > np.maximum(floors.better, blatant)] = Grade.BETTER
    moves.grade[rise > needed(1, floors.worse, budget.DOUBT)] = Grade.SUSPECT
    moves.grade[rise > proof] = Grade.WORSE
    for verdict, size in ((Grade.SUSPECT, blatant / 2), (Grade.WORSE, blatant)):
        raised = moves.raise_to(verdict, with_host > np.maximum(floors.worse, size), Basis.TRUNK)
        moves.rise[raised] = with_host[raised]
    _mark_flaky(moves, trunk, floors)

    lone_bar = tails.bar(np.zeros(len(rise)), 1, budget.PROOF)
    alone = np.maximum(floors.worse, lone_bar * caution * one_noise)
    moves.raise_to(Grade.SUSPECT, np.nanmax(each_run, axis=0) - high > alone, Basis.ONE_RUN)
    above_dip = np.minimum(as_measured, pooled) - trunk.rival
    undone = moves.raise_to(Grade.SUSPECT, (trunk.rival < 0) & (above_dip > alone), Basis.DIP)
    moves.rise[undone] = above_dip[undone]
    _grade_shift(moves, trunk, with_host, floors, suites)
    return moves


def _caution(trunk: Trunk) -> Floats:
    caution: Floats = np.maximum(1, YOUNG / gaps.count(trunk.residuals)) ** YOUTH
    return caution


def _mark_flaky(moves: Moves, trunk: Trunk, floors: Floors) -> None:
    """Series that are mostly quiet, but stray on trunk and come back, unless this rise is clearly more."""
    rose = np.flatnonzero(moves.rise > floors.worse)
    rise, residuals = moves.rise[rose], trunk.residuals[:, rose]
    stray = STRAY * np.hypot(1.48 * gaps.median(np.abs(residuals)), LEAST_NOISE)
    to_explain = np.where(moves.grade[rose] == Grade.SAME, stray, rise)
    moves.grade[rose[(rise > stray) & has_precedents(to_explain, residuals)]] = Grade.FLAKY


def _grade_shift(moves: Moves, trunk: Trunk, rises: Floats, floors: Floors, suites: int) -> None:
    """Grade the series that moved with the whole run, by `rises` that leave the host in."""
    shared = trunk.sharing_a_host
    if shared.sum() < hosts.FEWEST_SERIES:
        return
    caution = float(np.median(_caution(trunk)))
    calm = np.flatnonzero(shared)[calmest(gaps.columns(trunk.deviations, shared))]
    for direction, floor in ((-1, floors.better), (1, floors.worse)):
        shift = Shift.of(direction * rises[calm], direction * gaps.columns(trunk.deviations, calm))
        along = shared & (direction * rises > np.maximum(np.maximum(floor, shift.size / 2), 3 * trunk.noise))
        if along.sum() < BROAD * np.count_nonzero(shared & (shift.size > 3 * trunk.noise)):
            continue
        if shift.size > shift.far * caution * suites**budget.SHARING:
            verdict = Grade.WORSE if direction > 0 else Grade.BETTER
        elif shift.size > shift.unusual * caution and direction > 0:
            verdict = Grade.SUSPECT
        else:
            continue
        along &= moves.grade <= (verdict if direction > 0 else Grade.SAME)
        moves.grade[along], moves.basis[along], moves.rise[along] = verdict, Basis.SHIFT, rises[along]
        if verdict == Grade.WORSE:
            moves.detectable[along] = np.minimum(moves.detectable, np.maximum(floor, 3 * trunk.noise))[along]
