import numpy as np

from paceline.stats.steps import find_changes


def test_a_step_is_found_at_its_first_commit():
    values = np.exp(np.random.default_rng(0).normal(0, 0.01, (40, 3)))
    values[25:, 1] *= 1.3
    assert [(c.column, c.previous, c.at) for c in find_changes(values)] == [(1, 24, 25)]
