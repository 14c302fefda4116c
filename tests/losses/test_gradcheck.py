import pytest

import boostloss as bl
from tests.sample_losses import Huber


def test_wrong_derivative_sign_raises():
    class WrongSlope(Huber):
        def slope(self, r, xp):
            return -super().slope(r, xp)

    class WrongCurvature(bl.MAAPE):
        def curvature(self, r, xp):
            return -super().curvature(r, xp)

    with pytest.raises(AssertionError, match=r"gradient of WrongSlope"):
        bl.check_gradients(WrongSlope())
    with pytest.raises(AssertionError, match=r"Hessian of WrongCurvature"):
        bl.check_gradients(bl.Squared() + WrongCurvature())


def test_decreasing_loss_raises():
    class Reward(bl.RelativeLoss):
        def shape(self, r, xp):
            return -r * r

        def slope(self, r, xp):
            return -2 * r

        def curvature(self, r, xp):
            return -2.0

    with pytest.raises(AssertionError, match="minimum at p = y"):
        bl.check_gradients(Reward())
