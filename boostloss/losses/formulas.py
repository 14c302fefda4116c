"""The built-in losses."""

import math
from dataclasses import field
from typing import Literal

from boostloss._autodiff.decompositions import compute_log_cosh
from boostloss._typing import Array, Namespace
from boostloss._validation import check_non_negative
from boostloss.losses.domain import Domain
from boostloss.losses.loss import Shape
from boostloss.losses.naming import format_name
from boostloss.losses.scaled import AbsoluteLoss, RelativeLoss


class MAAPE(RelativeLoss):
    """The arctangent absolute percentage error, ``atan(|y - p| / max(|y|, threshold))``.

    It lies between 0 and pi/2, so no single row can dominate. The default threshold of 0 gives
    the published formula, in which a zero label scores 0 for a forecast of exactly 0 and pi/2
    for any other. Kim and Kim (2016).

    >>> MAAPE().value([0, 0, 2], [0, 1, 1]).round(3)
    array([0.   , 1.571, 0.464])
    """

    threshold: float | Literal["auto"] = 0.0
    estimates = "local median"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return xp.arctan(xp.abs(r))

    def curvature(self, r: Array, xp: Namespace) -> Array:
        r = xp.minimum(xp.abs(r), 1e300)  # An overflowed r would give inf / inf.
        return -2 * r / (1 + r * r) / (1 + r * r)

    @property
    def name(self) -> str:
        return super().name.replace("MAAPE", "maape")


class MAPE(RelativeLoss):
    """The absolute percentage error, ``|y - p| / max(|y|, threshold)``.

    With a threshold it is the scaled absolute error. Without one, a zero label raises.

    >>> MAPE(threshold=1).value([0, 4], [0.5, 3])
    array([0.5 , 0.25])
    """

    threshold: float | Literal["auto"] = 0.0
    estimates = "weighted median"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return xp.abs(r)

    @property
    def name(self) -> str:
        return super().name.replace("MAPE", "scaled_mae" if self.threshold else "mape")


class ScaledSquared(RelativeLoss):
    """The squared relative error, ``((y - p) / max(|y|, threshold)) ** 2``.

    >>> ScaledSquared(threshold=1).value([0, 4], [0.5, 3])
    array([0.25  , 0.0625])
    """

    estimates = "weighted mean"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return r * r

    @property
    def name(self) -> str:
        return super().name.replace("ScaledSquared", "scaled_mse")


class Squared(AbsoluteLoss):
    """The squared error in units of ``scale``, ``((y - p) / scale) ** 2``.

    It estimates the mean, so adding it to a relative loss raises the forecasts. The
    automatic scale keeps its weight in the sum independent of the labels' unit. ``scale=1`` is
    plain MSE.

    >>> Squared(scale=2).value([0, 4], [1, 0])
    array([0.25, 4.  ])
    """

    estimates = "mean"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return r * r

    @property
    def name(self) -> str:
        return super().name.replace("Squared", "squared")


class SMAPE(Shape):
    """The symmetric percentage error, ``2 |y - p| / max(|y| + |p|, 2 threshold)``.

    It lies between 0 and 2. The default threshold of 0 gives the formula of the M4 competition
    (Makridakis, Spiliotis and Assimakopoulos, 2020) as a fraction, with 0 for ``0 / 0``.

    >>> SMAPE().value([0, 0, 3], [0, 1, 1])
    array([0., 2., 1.])
    """

    threshold: float | Literal["auto"] = 0.0
    _denominator_field = "threshold"
    estimates = "local median"

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        abs_sum = xp.abs(y) + xp.abs(p)
        if self.threshold:
            return 2 * xp.abs(p - y) / xp.maximum(abs_sum, 2 * self.threshold)
        return 2 * xp.abs(p - y) / xp.where(abs_sum == 0, 1.0, abs_sum)

    @property
    def name(self) -> str:
        return super().name.replace("SMAPE", "smape")


class Absolute(AbsoluteLoss):
    """The absolute error in units of ``scale``, ``|y - p| / scale``. ``scale=1`` is plain MAE.

    >>> Absolute(scale=2).value([0, 4], [1, 0])
    array([0.5, 2. ])
    """

    estimates = "median"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return xp.abs(r)

    @property
    def name(self) -> str:
        return super().name.replace("Absolute", "absolute")


class Pinball(AbsoluteLoss):
    """The quantile loss of Koenker and Bassett (1978), in units of ``scale``.

    A unit of under-forecast costs ``quantile``, and one of over-forecast ``1 - quantile``.

    >>> Pinball(0.9, scale=1).value([10, 10], [9, 11]).round(2)
    array([0.9, 0.1])
    """

    quantile: float = 0.5
    scale: float | Literal["auto"] = field(default="auto", kw_only=True)
    estimates = "quantile"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return xp.maximum(-self.quantile * r, (1 - self.quantile) * r)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "quantile", check_non_negative(self.quantile, "quantile"))
        if not 0 < self.quantile < 1:
            raise ValueError(
                f"quantile must lie between 0 and 1, such as 0.9, but is {self.quantile}."
            )

    @property
    def name(self) -> str:
        # The published metric has a scale of 1, so a name without the scale would mislead.
        return format_name("pinball", quantile=self.quantile, scale=self.scale)


class Huber(AbsoluteLoss):
    """Huber's loss (1964) of ``r = (p - y) / scale``: ``r ** 2 / 2`` up to 1, then ``|r| - 1 / 2``.

    The scale is the error at which the loss changes from quadratic to linear, often called delta.

    >>> Huber(scale=1).value([0, 0], [0.5, 3])
    array([0.125, 2.5  ])
    """

    estimates = "robust mean"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return xp.where(xp.abs(r) <= 1, 0.5 * (r * r), xp.abs(r) - 0.5)

    @property
    def name(self) -> str:
        return format_name("huber", scale=self.scale)


class LogCosh(AbsoluteLoss):
    """``log(cosh((p - y) / scale))``, a smooth form of Huber's loss (Saleh and Saleh, 2022).

    >>> LogCosh(scale=1).value([0, 0], [1, 1000]).round(3).tolist()
    [0.434, 999.307]
    """

    estimates = "robust mean"

    def shape(self, r: Array, xp: Namespace) -> Array:
        return compute_log_cosh(r, xp)

    def slope(self, r: Array, xp: Namespace) -> Array:
        return xp.tanh(r)  # The automatic derivative would lose precision near 0.

    @property
    def name(self) -> str:
        return format_name("log_cosh", scale=self.scale)


class SquaredLog(Shape):
    """``(log1p(p) - log1p(y)) ** 2``, for values above -1. The root of its mean is the RMSLE.

    >>> SquaredLog().value([0, 3], [1, 3]).round(3)
    array([0.48, 0.  ])
    """

    domain = Domain(min_label=math.nextafter(-1, 0), min_prediction=-1.0)
    estimates = "geometric mean"

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        return (xp.log1p(p) - xp.log1p(y)) ** 2

    @property
    def name(self) -> str:
        return super().name.replace("SquaredLog", "msle")


class Tweedie(Shape):
    """The deviance of a variance that grows as the mean to this ``power`` (Jorgensen, 1987).

    1 is Poisson and 2 is gamma. Predictions must be positive. Labels may be 0 below a power of 2.

    >>> Tweedie(power=1.5).value([0, 4], [1, 1])
    array([4., 4.])
    """

    power: float = 1.5
    estimates = "mean"

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        # The deviance is 2 * (y * I(1 - power) - I(2 - power)), where I is _integrate_power.
        # At a zero label the first term is 0. Ones in place of y and p avoid 0 * inf there.
        safe_y = xp.where(y == 0, 1.0, y)
        safe_p = xp.where(y == 0, 1.0, p)
        first = _integrate_power(safe_y, safe_p, 1 - self.power, xp)
        deviance = 2 * (y * first - _integrate_power(y, p, 2 - self.power, xp))
        # A negative value is outside the domain, but an integer power of it would not give NaN.
        return xp.where((y < 0) | (p < 0), math.nan, deviance)

    def compute_gradient(self, y: Array, p: Array, xp: Namespace) -> Array:
        # The automatic derivative would lose precision near p == y.
        return 2 * (p - y) * xp.power(p, -self.power)

    def compute_hessian(self, y: Array, p: Array, xp: Namespace) -> Array:
        return 2 * (self.power * y / p + 1 - self.power) * xp.power(p, -self.power)

    def __post_init__(self) -> None:
        object.__setattr__(self, "power", check_non_negative(self.power, "power"))
        if self.power < 1:
            raise ValueError(f"power must be at least 1, but is {self.power}. For 0, use Squared.")

    @property
    def domain(self) -> Domain:
        min_label = 0.0 if self.power < 2 else math.nextafter(0, 1)
        return Domain(min_label, min_prediction=0.0)

    @property
    def name(self) -> str:
        return format_name("tweedie_deviance", power=self.power)


def _integrate_power(y: Array, p: Array, n: float, xp: Namespace) -> Array:
    """Return the integral of ``x ** (n - 1)`` from ``p`` to ``y``."""
    if n == 0:
        return xp.log(y) - xp.log(p)
    return (xp.power(y, n) - xp.power(p, n)) / n
