import math

import numpy as np
import pytest
from scipy import special

import boostloss as bl
from tests.formula_checks import P, Y, assert_derivatives


def test_untraceable_shape_requires_only_slope():
    class SmoothLoss(bl.AbsoluteLoss):
        def shape(self, r, xp):
            return r * special.erf(r) + xp.expm1(-r * r) / math.sqrt(math.pi)

    class ExplicitSlopeLoss(SmoothLoss):
        def slope(self, r, xp):
            return special.erf(r)

    with pytest.raises(TypeError, match=r"erf.*slope"):
        SmoothLoss().resolve(Y)
    loss = ExplicitSlopeLoss(1).resolve(Y)
    assert_derivatives(loss.value, lambda order: loss.evaluate(Y, P, np, order))
    bl.check_gradients(loss)


def test_shifted_minimum_raises():
    class ShiftedLoss(bl.RelativeLoss):
        def shape(self, r, xp):
            return (r - 0.1) ** 2

    with pytest.raises(ValueError, match="minimal at r = 0"):
        ShiftedLoss().resolve(Y)


def test_resolve_skips_tracing_of_built_in_loss():
    assert "_graph_cache" not in vars(bl.MAAPE().resolve(Y))
