"""Setting what was measured in turn against the changes that trunk's points show. Where they differ, the pairs win."""

from collections import defaultdict
from collections.abc import Sequence

from paceline_app.analysis.find_changes import TrunkHistory
from paceline_app.analysis.trunk_ratios import TrunkRatios
from paceline_app.store.changes import Proof, StoredChange, is_much_larger
from paceline_app.store.ratios import Ratio

_CONFIDENCE = 0.99
_FEWEST_PAIRS = 4  # To rule a step out. Fewer agree by luck too often.


def reconciled(
    history: TrunkHistory, ratios: TrunkRatios, detected: Sequence[StoredChange], bisected: Sequence[StoredChange]
) -> list[StoredChange]:
    """The proven steps, and those of the `detected` changes that they neither account for nor rule out."""
    if not ratios.previous:
        return list(detected)
    proven, of_slot = defaultdict(list), defaultdict(list)
    for ratio in ratios.proven():
        proven[ratio.slot].append(_step(history, ratio, ratios.previous[ratio.sha]))
    for change in detected:
        of_slot[change.slot].append(change)
    narrowed = defaultdict(list)
    for change in bisected:
        if change.in_turn:
            narrowed[history.column_of(change.slot)].append(change)
    found = []
    for slot in sorted(proven.keys() | of_slot.keys()):
        found += [_with_bisection(step, [*narrowed[slot], *of_slot[slot]]) for step in proven[slot]]
        found += [
            change
            for change in _unexplained(history, of_slot[slot], proven[slot])
            if change.kind != "step" or not _is_ruled_out(change, ratios.between(slot, *change.ends))
        ]
    return found


def _step(history: TrunkHistory, ratio: Ratio, previous: str) -> StoredChange:
    proof = Proof(interval=ratio.interval, pairs=ratio.pairs, evidence=ratio.proof or "")
    return StoredChange(
        slot=ratio.slot,
        sha=ratio.sha,
        kind="step",
        previous_sha=previous,
        before=ratio.base,
        after=ratio.head,
        regression=history.counts_as_worse(ratio.slot, ratio.base, ratio.head),
        confidence=_CONFIDENCE,
        facts_changed={},
        in_turn=proof.model_dump(mode="json"),
    )


def _with_bisection(step: StoredChange, others: Sequence[StoredChange]) -> StoredChange:
    """A bisection that named the same commit stays on record, and so does one of the step's own range."""
    agreeing = (
        change.bisection
        for change in others
        if change.bisection and step.ends in (change.ends, (change.previous_sha, change.sha))
    )
    return step._replace(bisection=next(agreeing, None))


def _unexplained(
    history: TrunkHistory, detected: Sequence[StoredChange], proven: Sequence[StoredChange]
) -> list[StoredChange]:
    """Of one series' detected changes, those that are not proven steps seen again.

    A proven step accounts for one change, the nearest, and several may add up to one. So neither a second step nor a
    much larger one is hidden by being close to it.
    """
    sizes: dict[int, float] = defaultdict(float)
    settled = set()
    for step in proven:
        if exact := {i for i, each in enumerate(detected) if step.ends in (each.ends, (each.previous_sha, each.sha))}:
            settled |= exact
        elif near := [
            i for i, each in enumerate(detected) if history.is_same(each, step) and not _is_pinned(each, step)
        ]:
            nearest = min(near, key=lambda i: (history.gap(detected[i], step), history.shift(detected[i], step)))
            sizes[nearest] += step.size
    settled |= {index for index, size in sizes.items() if not is_much_larger(detected[index].size, size)}
    return [change for index, change in enumerate(detected) if index not in settled]


def _is_pinned(change: StoredChange, step: StoredChange) -> bool:
    """Whether pairs put this change at another commit than `step`'s."""
    is_found = change.in_turn or (change.bisection or {}).get("outcome") == "found"
    return bool(is_found) and change.ends != step.ends


def _is_ruled_out(change: StoredChange, ratios: Sequence[Ratio] | None) -> bool:
    """Whether no commit of the step's range can have made half of it, and all together did not.

    Half, since the points give a step's size only roughly.
    """
    if not ratios or not change.before:
        return False
    half = (change.after / change.before - 1) / 2
    total = 1.0
    for ratio in ratios:
        if ratio.has_failures or ratio.pairs < _FEWEST_PAIRS or not ratio.interval:
            return False
        if any(end / half >= 1 for end in ratio.interval):
            return False
        total *= 1 + (ratio.change or 0)
    return (total - 1) / half < 1
