import math

import numpy as np

import boostloss as bl


def test_sum_domain_is_intersection():
    assert bl.Huber().domain == (-math.inf, -math.inf)
    assert (bl.SquaredLog() + bl.Huber()).domain == bl.SquaredLog().domain
    assert (bl.SquaredLog() + bl.Tweedie().asymmetric(2)).domain == (0, 0)


def test_boundary_values_are_accepted():
    assert bl.Tweedie(1).value([0, 0], [0, 2]).tolist() == [0, 4]
    assert bl.Tweedie().value([0], [0]) == 0
    assert bl.Tweedie().resolve([-1, 2], [0, 1]) == bl.Tweedie()
    assert np.isfinite(bl.SquaredLog().value([-0.5], [-0.9]))
    assert not bl.SMAPE().gradient([0, 0], [0, 3]).any()
