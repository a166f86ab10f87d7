"""Whether trunk has, since the base, taken the step that the head shows. Only its present level excuses the head."""

from typing import NamedTuple

import numpy as np

from paceline.stats import nanstats
from paceline.stats.effects import Effects, Floors
from paceline.stats.nanstats import Flags, Floats
from paceline.verdicts.cost_matrices import GAP_RUNS

ALIKE_SHARE, MAX_ALIKE = 0.2, 0.15  # Steps are the same if they differ by this share, or this cost if that is less.
SETTLED_RUNS = 3


class Followed(NamedTuple):
    """An entry for each series."""

    now: Flags
    long_ago: Flags  # When trunk last measured the series, which it has not done lately.
    beyond: Floats  # How much worse the head is than trunk's newest value.


def trunk_followed(effects: Effects, later: Floats, floors: Floors, is_current: bool) -> Followed:
    """`later` is trunk's runs since the base by series, as effects. Unless `is_current`, they all are long ago."""
    if not len(later):
        nowhere = np.zeros(later.shape[1], bool)
        return Followed(nowhere, nowhere, np.full(later.shape[1], np.nan))
    size = np.abs(effects.size)
    close = np.maximum(floors.worse, np.minimum(ALIKE_SHARE * size, MAX_ALIKE))
    tolerance = np.minimum(size / 2, np.maximum(close, 2 * effects.margin))
    offsets = (nanstats.packed(later) - effects.size) * np.sign(effects.size)
    alike = np.abs(offsets) < tolerance
    # Trunk may have taken another step on top of this one, as long as it never came back.
    never_back = np.logical_and.accumulate(offsets[::-1] > -tolerance)[::-1]
    followed = alike[-1] | (np.count_nonzero(alike & never_back, axis=0) >= SETTLED_RUNS)
    is_recent = is_current & (nanstats.count(later[-GAP_RUNS:]) > 0)
    return Followed(followed & is_recent, followed & ~is_recent, -offsets[-1] * np.sign(effects.size))
