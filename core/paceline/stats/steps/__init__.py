"""Change-point detection on trunk: lasting steps and slow drifts. docs/trunk.md explains the method.

Binary segmentation proposes cuts generously (`search`), and backward elimination keeps those that pass every test
(`significance`). Noise is Student's t, and what series share, such as a slow host, is regressed out (`noise`).
A false report costs a maintainer more than a late one, so the thresholds favour precision over recall.

All series of a group lie end to end in flat arrays (`points`, `spans`), so that no Python loop runs over them.
"""

from paceline.stats.steps.change import Change
from paceline.stats.steps.search import find_changes

__all__ = ["Change", "find_changes"]
