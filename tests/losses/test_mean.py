import numpy as np
import pytest

import boostloss as bl
from boostloss._jit.threads import BLOCK_SIZE
from boostloss.losses.mean import compute_weighted_mean


@pytest.mark.parametrize("is_weighted", [False, True])
def test_mean_matches_numpy(is_weighted):
    y, p, weights = np.random.default_rng(0).uniform(1, 9, (3, 5 * BLOCK_SIZE + 7))
    weights = weights if is_weighted else None
    expected = np.average(abs(p - y) / y, weights=weights)
    assert compute_weighted_mean(bl.MAPE(), y, p, weights) == pytest.approx(expected, rel=1e-12)
