"""The losses and formulas that the property tests are parametrised with."""

import numpy as np
from scipy import special

import boostloss as bl


class Huber(bl.RelativeLoss):
    """A user-defined loss with an extra parameter and explicit derivatives."""

    delta: float = 0.5

    def shape(self, r, xp):
        inner = xp.minimum(xp.abs(r), self.delta)
        return inner * (xp.abs(r) - inner / 2)

    def slope(self, r, xp):
        return xp.clip(r, -self.delta, self.delta)

    def curvature(self, r, xp):
        return xp.where(xp.abs(r) < self.delta, 1.0, 0.0)

    @property
    def kinks(self):
        return (-self.delta, self.delta)


class LogCosh(bl.AbsoluteLoss):
    """A user-defined loss that calls transcendental functions."""

    def shape(self, r, xp):
        return xp.abs(r) + xp.log1p(xp.expm1(-2 * xp.abs(r)) / 2)

    def slope(self, r, xp):
        return xp.tanh(r)

    def curvature(self, r, xp):
        return 1 - xp.tanh(r) ** 2


LOSSES = [
    bl.MAAPE(),
    bl.MAAPE(threshold="auto"),
    bl.MAPE(),
    bl.MAPE(threshold=1),
    bl.ScaledSquared(),
    bl.Squared(),
    0.7 * bl.MAAPE() + 0.3 * bl.Squared(),
    bl.MAAPE().asymmetric(under=3),
    (bl.ScaledSquared() + 2 * Huber(delta=0.2)).asymmetric(over=2),
    Huber(),
    LogCosh(),
]


class Cauchy(bl.RelativeLoss):
    """A user-defined loss with no explicit derivatives."""

    width: float = 0.5

    def shape(self, r, xp):
        return self.width**2 / 2 * xp.log1p((r / self.width) ** 2)


class AsymmetricRoot(bl.AbsoluteLoss):
    """A loss with a kink at 0, and a root that is NaN in the unselected branch."""

    def shape(self, r, xp):
        return xp.where(r > 1, 2 * xp.sqrt(r) - 1, xp.maximum(r, -3 * r))


def compute_fair_loss(y, p):
    return np.abs(p - y) - np.log1p(np.abs(p - y))


NAMED = [
    bl.SMAPE(),
    bl.SMAPE(threshold="auto"),
    bl.Absolute(),
    bl.Pinball(0.9),
    bl.Huber(),
    bl.LogCosh(),
    bl.SquaredLog(),
    bl.Tweedie(1),
    bl.Tweedie(),
    bl.Tweedie(2),
    bl.Tweedie(2.3),
    (bl.Tweedie(1.2) + 2 * bl.Absolute()).asymmetric(under=2),
]
AUTODIFF_LOSSES = [Cauchy(), AsymmetricRoot()]
FUNCTIONS = [
    bl.from_function(compute_fair_loss, name="fair"),
    bl.from_function(lambda y, p: np.exp(p - y) - (p - y) - 1, name="linex"),
    bl.from_function(lambda y, p: np.where(p < y, 5 * (y - p), (p - y) ** 2), name="shortage"),
    bl.from_function(lambda y, p: np.log(p / y) ** 2, name="log_ratio"),
    (bl.from_function(compute_fair_loss, name="fair") + bl.MAAPE()).asymmetric(over=3),
]


def compute_cost_in_place(y, p):
    cost, is_under = np.zeros_like(y), p < y
    cost[is_under] = 3 * (y[is_under] - p[is_under])
    cost[~is_under] += (p - y)[~is_under] ** 2
    cost *= 2
    return cost


# Not valid losses: they cover the NumPy idioms that the tracer decomposes.
COMPOSITE_FORMULAS = [
    compute_cost_in_place,
    lambda y, p: (p > y) * 2.5 * p + (p <= y).astype(float) * p**3 + (1 - (y > 2)) * p,
    lambda y, p: ((p > 1) + (y > 1)) * p + ((p > 1) * (y > 1)).astype(int) + (p > y) / 4,
    lambda y, p: np.where(np.logical_and(p > 1, ~(y >= 2)) | ((p < 3) ^ (y < 1)), p * p, 1),
    lambda y, p: np.where(np.floor(y), p, -p) + np.where(np.isclose(y, y), p, 0) + (y > 1) * True,
    lambda y, p: np.select([p < y, p < 2 * y], [y - p, np.square(p)], default=np.reciprocal(p)),
    lambda y, p: np.clip(p, 1, None) * p.clip(max=3) + np.clip(y, a_min=0.5, a_max=p),
    lambda y, p: np.divide(y, p, out=np.ones_like(p), where=y > 2) + np.full_like(y, 2) * p,
    lambda y, p: np.float64(2) * p + np.array(3.0) / p - np.float32(0.5) ** p + np.int64(1) * +p,
    lambda y, p: p**y + 2**p + np.exp2(p) + np.cbrt(p - 5) + np.float_power(p, 1.3),
    lambda y, p: p**-2 + p**3 + p**-0.5 + p**2.5 + p**1 + p**0 + (y - p) ** 4,
    lambda y, p: np.fmax(p, y) * np.fmin(2, p) + np.fabs(p - y) + np.heaviside(p - y, 0.5) * p,
    lambda y, p: np.ceil(y) * p + np.trunc(p - y) + p // 2 + p % 1.5 + np.round(y, 1) * p,
    lambda y, p: np.nan_to_num(np.where(y > 2, np.nan, p)) + np.isfinite(y) * p + np.signbit(y - 2),
    lambda y, p: special.xlogy(y, p) + special.expit(p - y) + np.logaddexp(0, p) + np.sign(y) * p,
]
