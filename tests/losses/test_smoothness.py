import numpy as np
import pytest

import boostloss as bl
from boostloss.losses import smoothness


@pytest.mark.parametrize("y", [1e-3, 1.0, 50.0, 1e6])
def test_kink_and_minima_detection(y):
    for loss in bl.MAAPE(), bl.MAPE(1), bl.Pinball(0.9, scale=1), bl.MAAPE() + bl.Squared(y):
        assert smoothness.has_kink(loss, y)
    for loss in bl.Squared(1), bl.ScaledSquared(1), bl.Tweedie(), bl.SquaredLog(), bl.Huber(y):
        assert not smoothness.has_kink(loss, y)
        assert not smoothness.has_two_minima(loss, y)
    assert smoothness.has_two_minima(bl.MAAPE(y / 10), y)


@pytest.mark.parametrize("offset", [-100, -9, 0, 100])
def test_minima_detection_ignores_loss_offset(offset):
    square = bl.from_function(lambda y, p: (y - p) ** 2 + offset)
    bounded = bl.from_function(lambda y, p: offset - np.exp(-((y - p) ** 2)))
    assert not smoothness.has_two_minima(square, 6.0)
    assert smoothness.has_two_minima(bounded, 6.0)
