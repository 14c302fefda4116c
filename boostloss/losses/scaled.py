"""Base classes for losses of the scaled error ``r = (p - y) / d``, which most losses are.

A subclass defines ``shape(r)``. The denominator ``d`` does not depend on ``p``, so by the chain
rule the gradient is ``slope(r) / d`` and the Hessian is ``curvature(r) / d ** 2``.
"""

import math
from abc import abstractmethod
from typing import Literal

import numpy as np

from boostloss._autodiff.graph import Graph
from boostloss._autodiff.tracer import trace
from boostloss._typing import Array, Namespace
from boostloss._validation import Labels
from boostloss.losses.loss import HUGE_ERROR, Shape, trace_derivative

_DIFFERENCE_STEP = 1e-5
"""About the cube root of float64's precision, which is the best step for central differences."""
_ROUNDING_ERROR = 1e-12


class ScaledShape(Shape):
    """A function of the scaled error ``r = (p - y) / d``, where ``d`` depends on ``y`` alone."""

    @abstractmethod
    def denominator(self, y: Array, xp: Namespace) -> Array:
        """Return the ``d`` by which the error is divided."""

    @abstractmethod
    def shape(self, r: Array, xp: Namespace) -> Array:
        """Return the loss at scaled error ``r``."""

    def slope(self, r: Array, xp: Namespace) -> Array:
        """Return the first derivative of :meth:`shape`. By default it is derived."""
        return self._get_graph(1).evaluate(xp, r)[0]

    def curvature(self, r: Array, xp: Namespace) -> Array:
        """Return the second derivative of :meth:`shape`. By default it is derived."""
        try:
            graph = self._get_graph(2)
        except Exception:  # A user's slope may raise any error when it is given a tracer.
            step = _DIFFERENCE_STEP * xp.maximum(xp.abs(r), 1e-2)
            return (self.slope(r + step, xp) - self.slope(r - step, xp)) / (2 * step)
        return graph.evaluate(xp, r)[0]

    def _build_graph(self, order: int) -> Graph:
        """Differentiate in ``r``, which is the only input of these graphs."""
        if order == 2 and type(self).slope is not ScaledShape.slope:
            return trace_derivative(self.slope, 1, order=1)
        graph = trace_derivative(self.shape, 1, order)
        with np.errstate(all="ignore"):
            if order == 2 or graph.evaluate(np, 0.0) == [0]:
                return graph
        # The loss has a kink at its minimum, where the gradient must be 0.
        return trace(lambda r: [np.where(r == 0, 0.0, *graph.evaluate(np, r))], 1)

    def compute_value(self, y: Array, p: Array, xp: Namespace) -> Array:
        r, _ = self._scale_error(y, p, xp)
        return self.shape(r, xp)

    def compute_gradient(self, y: Array, p: Array, xp: Namespace) -> Array:
        r, d = self._scale_error(y, p, xp)
        return self.slope(r, xp) / d

    def compute_hessian(self, y: Array, p: Array, xp: Namespace) -> Array:
        r, d = self._scale_error(y, p, xp)
        return self.curvature(r, xp) / d / d

    def _scale_error(self, y: Array, p: Array, xp: Namespace) -> tuple[Array, Array]:
        """Return the scaled error ``r`` and its denominator ``d``."""
        error = p - y
        d = self.denominator(y, xp)
        if self.min_denominator != 0:
            return error / d, d
        # With no threshold, a zero label makes any error infinitely large, so that no small step
        # changes the loss. An infinite denominator gives those rows derivatives of 0.
        is_zero = d == 0
        d = xp.where(is_zero, math.inf, d)
        return xp.where(is_zero, xp.sign(error) * HUGE_ERROR, error / d), d

    @property
    def allows_zero_labels(self) -> bool:
        return self.min_denominator != 0 or self.is_bounded

    def check_validity(self, labels: Labels) -> None:
        if type(self).__module__ == "boostloss":
            # The built-in losses are covered by tests, and this check would take longer than
            # a metric on a short series does.
            return
        r = np.array([0, -1e-3, 1e-3, -0.1, 0.1, -1, 1])
        with np.errstate(all="ignore"):
            self.slope(r, np)  # This raises if the slope is neither defined nor traceable.
            values = self.shape(r, np) + np.zeros_like(r)
        is_invalid = ~(values >= values[0] - _ROUNDING_ERROR)  # NaN counts as invalid.
        if is_invalid.any():
            index = is_invalid.argmax()
            raise ValueError(
                f"{self!r} must be a number for every r, and minimal at r = 0, where p == y. It "
                f"is {values[0]:.6g} there, and {values[index]:.6g} at r = {r[index]:g}. "
                "Correct its shape() method."
            )


class RelativeLoss(ScaledShape):
    """Base of losses of the relative error ``r = (p - y) / max(|y|, threshold)``.

    Define ``shape``, and it is differentiated automatically. The subclass becomes a frozen
    dataclass, and its annotated attributes become parameters.

    A shape that calls functions which :func:`from_function` does not allow needs its own ``slope``,
    and then runs in NumPy on the CPU. If that slope calls such functions too, and there is no
    ``curvature``, the second derivative comes from finite differences.
    """

    threshold: float | Literal["auto"] = "auto"
    _denominator_field = "threshold"

    def denominator(self, y: Array, xp: Namespace) -> Array:
        return xp.maximum(xp.abs(y), self.threshold)


class AbsoluteLoss(ScaledShape):
    """Base of losses of ``r = (p - y) / scale``, with one scale for all rows.

    Subclass it as you would :class:`RelativeLoss`.
    """

    scale: float | Literal["auto"] = "auto"
    _denominator_field = "scale"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale == 0:
            raise ValueError(
                "scale must be positive, but is 0. Use scale=1 for the unscaled error."
            )

    def denominator(self, y: Array, xp: Namespace) -> Array:
        return self.scale
