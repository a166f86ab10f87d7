"""Grades for series whose noise trunk has shown."""

import numpy as np

from paceline.stats import budget, gaps, hosts
from paceline.stats.gaps import Floats
from paceline.stats.moves import Basis, Floors, Grade, Moves
from paceline.stats.noise import LEAST_NOISE, Trunk
from paceline.stats.shift import Shift

MARGIN = 2.2  # Noises that hold 95% of real runs.
LEVEL_VARIANCE = 0.25  # The share of a run's error that lies in the level, and that repeats do not average out.
YOUNG = 20  # Runs under which a history says little about its tail.
BEYOND_ANY_TAIL = {"young": 0.6, "old": 1.4}  # Costs: 1.8 and 4 times.
PRECEDENT = 0.75  # A run on trunk that went this much of the way is a precedent.
PRECEDENTS = 2


def grade(trunk: Trunk, head: Floats, floors: Floors, suites: int) -> Moves:
    """`head` is runs by series. `suites` is how many testbeds and suites share the false-alarm budget."""
    each_run = trunk.rises(head)
    pooled = gaps.mean(each_run)  # Unlike a median, a mean lets no re-run outvote an earlier one.
    one_noise = trunk.noise_given(pooled)
    noise = one_noise * np.sqrt(LEVEL_VARIANCE + (1 - LEVEL_VARIANCE) / gaps.count(head))
    low, high = trunk.plausible_levels()
    rise = pooled - np.clip(pooled, low, high)

    def needed(direction: int, floor: Floats, standard: budget.Standard) -> Floats:
        scores = np.where(direction * rise > floor, direction * rise / noise, 0)
        bar = budget.bar(scores, direction * trunk.scores, standard, suites)
        beyond = np.where(gaps.count(trunk.residuals) < YOUNG, BEYOND_ANY_TAIL["young"], BEYOND_ANY_TAIL["old"])
        sizes: Floats = np.maximum(floor, np.minimum(bar * noise, np.hypot(beyond, standard.least * noise)))
        return sizes

    proof = needed(1, floors.worse, budget.PROOF)
    moves = Moves.blank(len(rise))
    moves.rise[:], moves.margin[:], moves.detectable[:] = rise, MARGIN * noise, proof
    moves.noise[:] = np.sqrt(np.maximum(trunk.noise**2 - LEAST_NOISE**2, 0))
    moves.grade[-rise > needed(-1, floors.better, budget.PROOF)] = Grade.BETTER
    moves.raise_to(Grade.SUSPECT, rise > needed(1, floors.worse, budget.DOUBT), Basis.TRUNK)
    moves.raise_to(Grade.WORSE, rise > proof, Basis.TRUNK)
    _mark_flaky(moves, trunk, floors)

    alone = np.maximum(floors.worse, budget.bar(np.zeros(len(rise)), trunk.scores, budget.PROOF, suites) * one_noise)
    moves.raise_to(Grade.SUSPECT, np.nanmax(each_run, axis=0) - high > alone, Basis.ONE_RUN)
    as_measured = gaps.mean(head) - trunk.level
    above_dip = np.minimum(as_measured, pooled) - trunk.rival
    undone = moves.raise_to(Grade.SUSPECT, (trunk.rival < 0) & (above_dip > alone), Basis.DIP)
    moves.rise[undone] = above_dip[undone]
    _grade_shift(moves, trunk, as_measured - np.clip(as_measured, low, high), floors, suites)
    return moves


def _mark_flaky(moves: Moves, trunk: Trunk, floors: Floors) -> None:
    """Series that are mostly quiet, but have strayed this far on trunk and come back."""
    strayed = np.flatnonzero(moves.rise > floors.worse)
    rise, residuals = moves.rise[strayed], trunk.residuals[:, strayed]
    quiet_noise = np.hypot(1.48 * gaps.median(np.abs(residuals)), LEAST_NOISE)
    precedents = np.count_nonzero(residuals > PRECEDENT * rise, axis=0)
    flaky = (precedents >= PRECEDENTS) & (rise > budget.PROOF.least * quiet_noise)
    moves.grade[strayed[flaky]] = Grade.FLAKY


def _grade_shift(moves: Moves, trunk: Trunk, rises: Floats, floors: Floors, suites: int) -> None:
    """Grade the series that moved with the whole run, by `rises` that leave the host in."""
    shared = trunk.sharing_a_host
    if shared.sum() < hosts.FEWEST_SERIES:
        return
    for direction, floor in ((-1, floors.better), (1, floors.worse)):
        shift = Shift.of(direction * rises[shared], direction * trunk.deviations[:, shared])
        along = shared & (direction * rises > np.maximum(np.maximum(floor, shift.size / 2), 3 * trunk.noise))
        if shift.size > shift.far * suites**budget.TAIL_GROWTH:
            verdict = Grade.WORSE if direction > 0 else Grade.BETTER
        elif shift.size > shift.unusual and direction > 0:
            verdict = Grade.SUSPECT
        else:
            continue
        along &= moves.grade <= (verdict if direction > 0 else Grade.SAME)
        moves.grade[along], moves.basis[along], moves.rise[along] = verdict, Basis.SHIFT, rises[along]
        if verdict == Grade.WORSE:
            moves.detectable[along] = np.minimum(moves.detectable, np.maximum(floor, 3 * trunk.noise))[along]
