"""Telling which commits have left trunk, by a force-push or a reset.

It takes a fork in the known ancestry to drop a commit, so a gap never does. At a fork the forge's tip decides, and
among the uploads since it was read, the newest commit.
"""

import functools
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from paceline_app.store.ancestry import Ancestry

_OUTRUN = 5  # A side is the older for certain once the other has more measured commits than this after its date.
_MOST_UNDONE = 20  # The measured commits that a single upload may drop, beyond as many as it brings.

Stood = dict[str, tuple[datetime, int]]


def dropped(graph: Ancestry) -> set[str]:
    """The commits that trunk once held, and that its tip no longer descends from."""
    stood = _stood_at(graph)
    claims = _claims(graph, stood)
    passed = graph.ancestors(claims)
    by_tree = defaultdict(list)
    for sha in sorted(claims - passed, key=stood.__getitem__):
        by_tree[graph.root[sha]].append(sha)
    newer = functools.partial(_newer, graph, stood)
    tips = {root: functools.reduce(newer, ends) for root, ends in by_tree.items()}
    kept = graph.ancestors(tips.values()) | set(tips.values())
    merged = {commit for tip in tips.values() for commit in _forks_perhaps_merged(graph, stood, tip)}
    lost = stood.keys() - kept
    lost |= graph.ancestors(lost) - kept
    forks: dict[str, str | None] = {}  # Where the first parents of each lead back to trunk.
    for sha, root in graph.root.items():
        if sha in lost and root in tips:
            parent = graph.commits[sha].parent
            forks[sha] = forks.get(parent or "", parent)
    return {sha for sha, fork in forks.items() if fork not in merged}


def _stood_at(graph: Ancestry) -> Stood:
    """The commits that trunk is known to have stood at, with keys that sort them by when that was first seen."""
    stood = {sha: (commit.tip_at, 0) for sha, commit in graph.commits.items() if commit.tip_at}
    for sha, seen in graph.sightings.items():
        if seen.started_on_trunk and seen.received_on_trunk:
            stood[sha] = min(seen.started_on_trunk, seen.received_on_trunk), seen.first_run
    return stood


def _claims(graph: Ancestry, stood: Stood) -> set[str]:
    """Those that trunk may stand at now: not what had arrived when the forge last named its tip."""
    readings = [(commit.tip_at, sha) for sha, commit in graph.commits.items() if commit.tip_at]
    if not readings:
        return set(stood)
    read, tip = max(readings)
    arrived = {sha: seen.received_on_trunk for sha, seen in graph.sightings.items() if seen.received_on_trunk}
    return {tip} | {sha for sha, time in arrived.items() if time > read or graph.root[sha] != graph.root[tip]}


def _newer(graph: Ancestry, stood: Stood, tip: str, rival: str) -> str:
    """Which of two ends of a fork is trunk's. `rival` was seen later, and wins unless its upload was evidently late."""
    ours, theirs = graph.sides(tip, rival)
    our_measured, their_measured = ([sha for sha in side if sha in stood] for side in (ours, theirs))
    if len(their_measured) == 1 and len(our_measured) > len(theirs) + _MOST_UNDONE:
        return tip  # More likely somebody's stale clone. If not, the next upload will say the same.
    their_dates = [graph.dates[sha] for sha in their_measured if sha in graph.dates]
    if rival not in graph.dates:
        return rival
    is_later = [graph.dates[sha] > max(their_dates) for sha in our_measured if sha in graph.dates]
    was_replaced = stood[their_measured[-1]] < stood[tip]
    is_late = any(is_later) and (was_replaced or all(is_later) or sum(is_later) > _OUTRUN)
    return tip if is_late else rival


def _forks_perhaps_merged(graph: Ancestry, stood: Stood, tip: str) -> list[str]:
    """The ancestors of `tip` whose other branches may have come back as the second parent of a merge.

    After `git pull` and `git push`, trunk's first parents are commits that it never stood at, and its old tip lies
    behind the second parent. If that one is unknown, so is what lies behind it.
    """
    found, is_open = [], False
    for commit in graph.first_parents(tip):
        if is_open:
            found.append(commit.sha)
        is_open &= commit.sha not in stood
        if commit.pull_number is None and commit.parent not in stood:
            is_open |= _leads_elsewhere(graph, commit.sha, commit.other_parents or ())
    return found


def _leads_elsewhere(graph: Ancestry, sha: str, parents: Sequence[str]) -> bool:
    return any(graph.root.get(parent) != graph.root[sha] for parent in parents)
