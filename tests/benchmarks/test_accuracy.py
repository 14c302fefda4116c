import numpy as np
import pytest

from benchmarks.accuracy import simulate_early_stopping


@pytest.mark.parametrize(("early_stopping_rounds", "expected"), [(1, 4), (2, 3), (3, 1)])
def test_simulated_early_stopping_ends_at_first_plateau(early_stopping_rounds, expected):
    losses = np.array([5, 4, 6, 3, 7, 8, 1])
    assert simulate_early_stopping(losses, early_stopping_rounds) == expected
