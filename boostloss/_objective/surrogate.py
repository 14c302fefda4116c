"""The gradient and the Hessian of one row, from the gradient of any loss.

The method is iteratively reweighted least squares. With the error ``e = p - y``, and with ``s(d)``
for the loss's absolute gradient at a distance ``d`` from the label, on the row's side,

    gradient = s(max(|e|, w)) * e / max(|e|, w)
    hessian = s(max(|e|, t)) / max(|e|, t)

The Hessian is the secant of the gradient. It is positive, exact for a square, and its parabola
majorizes any loss that grows no faster than a square, so a step does not overshoot.

Two lengths regularize a kink. Both are proportional to the residual scale of rows with a similar
magnitude. The step ``t`` keeps a row with a tiny error from dominating its leaf's Hessian. Within
the smoothing bandwidth ``w``, the kink becomes a parabola. A fixed ``w`` would turn a quantile into
an expectile once the errors are small. Outside it, the gradient is exact.

docs/mathematics.md has the remaining terms, and the references.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from boostloss._jit.binning import compute_binned_mean
from boostloss._objective.config import BackendConfig
from boostloss._objective.mean_loss import BOUNDARY_OFFSET
from boostloss._objective.properties import LossProperties
from boostloss._objective.step_control import StepControl
from boostloss._typing import Array, Namespace
from boostloss.losses.loss import Loss

# These were tuned on the validation splits of the development tables, and on synthetic problems.
_RESIDUAL_SCALE_PER_RMS = 1.3
_BANDWIDTH_PER_RESIDUAL_SCALE = 0.25
_MAX_ERROR_PER_ROBUST_MEAN = 6.0
"""In the residual scale, errors are winsorized at this multiple of a robust mean."""
_MIN_RELATIVE_HESSIAN = 1 / 64
"""As a fraction of the gradient near the label, divided by the magnitude. With the identity link's
``huber_weight`` of 0.2, a distant row's step is then at most about 13 times its magnitude."""
_MAX_REDUCTION_PER_ROUND = 0.5
"""Within the bandwidth, a round that removes a larger fraction of an error overfits."""
_REFERENCE_LEARNING_RATE = 0.1
"""The learning rate at which the step near a kink equals the residual scale."""
_MAX_RELAXATION = 2.0
"""Below the reference rate, steps near a kink grow by up to this factor. They are at most a small
fraction of the prediction, so a few hundred rounds would otherwise not reach the labels."""
_MAX_ASYMMETRY = 1e4
"""A side without a gradient is treated as having this many times less than the other side."""
DAMPING_EXPONENT = 0.2
"""Shortens the steps under very unequal costs, unless the fit uses early stopping.

Few rows determine an extreme quantile, so it overfits easily. This value was tuned on levels from
0.05 to 0.99. A smaller one overfits noisy labels, and a larger one underfits skewed labels.
"""
_MIN_INFLUENCE_PER_RESIDUAL_SCALE = 2.5
"""A loss whose gradient ends within this multiple of the residual scale is blended with absolute
error. Too few rows would have a gradient, and the rest would never be fitted."""
_MIN_DISPLACEMENT_PER_SPREAD = 1 / 16
"""Rows that have moved less than this fraction of the labels' spread form one group."""


class Schedule(NamedTuple):
    """The scalars that depend on the booster's parameters and on the round."""

    scale: Array = 1.0
    """The factor on both derivatives of all rows."""
    warm_up_weight: Array = 0.0
    """The weight of a robust loss on logarithms. It decays, as in graduated non-convexity."""
    relaxation: Array = 1.0
    """The step near a kink, divided by the residual scale."""
    min_residual_scale: Array = 0.0
    """A lower bound that decays during training."""


def compute_relaxation(learning_rate: float | None) -> float:
    """Lengthen the steps near a kink at a low learning rate, and shorten them at a high one."""
    if not learning_rate:
        return 1.0
    if learning_rate < _REFERENCE_LEARNING_RATE:
        return min(_REFERENCE_LEARNING_RATE / learning_rate, _MAX_RELAXATION)
    max_step_per_bandwidth = max(_MAX_REDUCTION_PER_ROUND / learning_rate, 1)
    return min(_BANDWIDTH_PER_RESIDUAL_SCALE * max_step_per_bandwidth, 1.0)


@dataclass(frozen=True)
class Surrogate:
    """The derivatives with respect to the margin, up to a constant factor."""

    loss: Loss
    properties: LossProperties
    step_control: StepControl
    config: BackendConfig
    initial_prediction: float
    label_spread: float
    damping_exponent: float

    def __call__(
        self, y: Array, p: Array, weight: Array, schedule: Schedule, xp: Namespace
    ) -> tuple[Array, Array]:
        residual_scale = self._estimate_residual_scale(y, p, weight, xp)
        residual_scale = xp.maximum(residual_scale, schedule.min_residual_scale)
        return self.compute_derivatives(y, p, weight, residual_scale, schedule, xp)

    def compute_derivatives(
        self,
        y: Array,
        p: Array,
        weight: Array,
        residual_scale: Array,
        schedule: Schedule,
        xp: Namespace,
    ) -> tuple[Array, Array]:
        """Return the gradient and the Hessian. ``residual_scale`` is relative to the magnitude.

        In the module's equations, ``w`` is ``bandwidth``, ``t`` is ``step * magnitude``, and
        ``s(max(|e|, d))`` is ``compute_clipped_gradient(d)``.
        """
        properties, control = self.properties, self.step_control
        error = p - y
        side = xp.copysign(1.0, error)
        abs_error = xp.abs(error)
        magnitude = properties.compute_magnitude(p, xp)
        margin_unit = control.get_margin_unit(magnitude)
        residual = control.compute_residual(y, p, xp, properties.is_steep)
        label = xp.where(y == 0, properties.min_magnitude, y) if properties.is_flat_at_zero else y

        compute_abs_gradient = self._blend_gradient(p, magnitude, residual_scale, xp)

        step = schedule.relaxation * residual_scale
        bandwidth = _BANDWIDTH_PER_RESIDUAL_SCALE * residual_scale * magnitude
        if properties.is_asymmetric:
            same_side = compute_abs_gradient(label, side * step * magnitude)
            opposite_side = compute_abs_gradient(label, -side * step * magnitude)
            # The steeper side gets a narrower bandwidth, so that smoothing shifts no quantile.
            bandwidth = bandwidth * xp.minimum(_compute_ratio(opposite_side, same_side, xp), 1.0)

        # The absolute gradient that this row would have if its label were close to its prediction.
        probe_error = (
            self._compute_probe_error(magnitude, xp) if properties.is_redescending else bandwidth
        )
        probe_label = self._compute_probe_label(p, magnitude, xp)
        local_gradient = compute_abs_gradient(probe_label, side * probe_error)

        def compute_clipped_gradient(min_error: Array) -> Array:
            abs_gradient = compute_abs_gradient(label, side * xp.maximum(abs_error, min_error))
            if not properties.is_redescending:
                return abs_gradient
            # A Huber term gives a gradient to distant rows, where that of the loss has vanished.
            relative_error = xp.maximum(
                xp.abs(residual) * (1 / margin_unit), min_error * (1 / magnitude)
            )
            huber_gradient = xp.minimum(relative_error * (1 / control.huber_delta), 1.0)
            return abs_gradient + control.huber_weight * local_gradient * huber_gradient

        gradient = compute_clipped_gradient(bandwidth) * (error / xp.maximum(abs_error, bandwidth))
        numerator = compute_clipped_gradient(step * magnitude)
        if properties.is_asymmetric:
            imbalance = self._compute_imbalance(p, side, same_side, weight, xp)
            ratio = _compute_ratio(opposite_side, xp.maximum(same_side, numerator), xp)
            numerator = xp.maximum(numerator, opposite_side * (1 / _MAX_ASYMMETRY))
            numerator = numerator / _compute_step_multiplier(
                ratio, imbalance, self.damping_exponent, schedule.relaxation, xp
            )
        hessian = numerator / xp.maximum(xp.abs(residual), step * margin_unit)

        # Bound the Hessian from below, and add the log link's warm-up, which needs the round index.
        local_hessian = local_gradient * (1 / margin_unit)
        if not properties.is_least_squares:
            hessian = xp.maximum(hessian, _MIN_RELATIVE_HESSIAN * local_hessian)
        if control.link.is_multiplicative and not self.config.is_batched:
            gradient = gradient + schedule.warm_up_weight * local_hessian * residual
            hessian = hessian + schedule.warm_up_weight * local_hessian
        exponent = self.config.preconditioner_exponent
        factor = control.compute_preconditioner(p, properties, exponent, xp)
        return gradient * factor, hessian * factor

    def _estimate_residual_scale(self, y: Array, p: Array, weight: Array, xp: Namespace) -> Array:
        """Return a robust RMS of the relative errors, within each log2 bin of the magnitude."""
        magnitude = self.properties.compute_magnitude(p, xp)
        group = self.properties.compute_relative_magnitude(p, xp)
        errors = xp.minimum(xp.abs(p - y) * (1 / magnitude), 1.0)
        mean_root = compute_binned_mean(xp.sqrt(errors), weight, group)
        errors = xp.minimum(errors, _MAX_ERROR_PER_ROBUST_MEAN * mean_root * mean_root)
        rms = xp.sqrt(compute_binned_mean(errors * errors, weight, group))
        scale = xp.maximum(_RESIDUAL_SCALE_PER_RMS * rms, self.properties.resolution)
        return xp.minimum(scale, self.config.max_relative_error)

    def _compute_imbalance(
        self, p: Array, side: Array, abs_gradient: Array, weight: Array, xp: Namespace
    ) -> Array:
        """Return 1 if all gradients of a group have this row's sign, and 0 if their sum does not.

        A group is the rows with a similar displacement from the initial prediction.
        """
        initial_magnitude = max(abs(self.initial_prediction), self.properties.min_magnitude)
        relative_spread = min(self.label_spread / initial_magnitude, 1.0) or 1.0
        displacement = xp.abs(p - self.initial_prediction) / xp.minimum(
            self.properties.compute_magnitude(p, xp), initial_magnitude
        )
        min_displacement = _MIN_DISPLACEMENT_PER_SPREAD * relative_spread
        group = xp.maximum(displacement * (1 / min_displacement), 1.0)
        positive = compute_binned_mean(xp.where(side > 0, abs_gradient, 0.0), weight, group)
        negative = compute_binned_mean(xp.where(side > 0, 0.0, abs_gradient), weight, group)
        return xp.maximum(side * (positive - negative) / (positive + negative), 0.0)

    def _blend_gradient(
        self, p: Array, magnitude: Array, residual_scale: Array, xp: Namespace
    ) -> Callable[[Array, Array], Array]:
        """Return the absolute gradient as a function of the label and the error.

        While the residual scale exceeds the loss's influence range, absolute error replaces most
        of the loss. The weights of both depend on ``p`` alone.
        """
        influence = self.properties.influence_range
        max_width = _MIN_INFLUENCE_PER_RESIDUAL_SCALE * self.config.max_relative_error
        if influence is None or influence.max_relative >= max_width:
            return lambda y, error: self._compute_abs_gradient(y, error, xp)

        width = _MIN_INFLUENCE_PER_RESIDUAL_SCALE * residual_scale * magnitude
        loss_weight = xp.minimum(influence.compute_max_error(magnitude, xp) / width, 1.0) ** 2
        probe_label = self._compute_probe_label(p, magnitude, xp)
        probe_error = self._compute_probe_error(magnitude, xp)
        over, under = (
            self._compute_abs_gradient(probe_label, sign * probe_error, xp) for sign in (1, -1)
        )
        absolute_term = (1 - loss_weight) * (over + under) / 2
        return lambda y, error: (
            loss_weight * self._compute_abs_gradient(y, error, xp) + absolute_term
        )

    def _compute_probe_label(self, p: Array, magnitude: Array, xp: Namespace) -> Array:
        """Return a label near ``p`` that lies in the loss's domain."""
        is_bounded = self.loss.domain.min_label > -math.inf
        return magnitude if is_bounded else xp.copysign(magnitude, p)

    def _compute_probe_error(self, magnitude: Array, xp: Namespace) -> Array:
        """Return a moderate error at which a redescending loss still has a gradient."""
        error = self.config.max_relative_error * magnitude
        influence = self.properties.influence_range
        return error if influence is None else influence.clip_error(error, magnitude, xp)

    def _compute_abs_gradient(self, y: Array, error: Array, xp: Namespace) -> Array:
        """Evaluate the loss's gradient at this error, or just inside the loss's domain."""
        p = y + error
        bound = self.loss.domain.min_prediction
        if bound > -math.inf:
            p = xp.maximum(p, bound + BOUNDARY_OFFSET * self.properties.min_magnitude)
        return xp.abs(self.loss.evaluate(y, p, xp, 1))


def _compute_ratio(opposite_side: Array, same_side: Array, xp: Namespace) -> Array:
    """Return ``opposite_side / same_side`` within ``_MAX_ASYMMETRY``, or 1 if both are zero."""
    bound = xp.maximum(same_side, opposite_side) * (1 / _MAX_ASYMMETRY)
    return xp.where(bound > 0, xp.maximum(opposite_side, bound) / xp.maximum(same_side, bound), 1.0)


def _compute_step_multiplier(
    ratio: Array, imbalance: Array, damping_exponent: float, relaxation: Array, xp: Namespace
) -> Array:
    """Return the factor on a row's step, from ``_compute_ratio``. It is 1 for a symmetric loss.

    A loss is the sum of a symmetric and an antisymmetric part. ``k = (1 + ratio) / 2`` is the
    symmetric part's gradient over that of the flatter side. For a row on that side, with
    ``c = k ** -damping_exponent``,

        multiplier = c * (c / k + (1 - c / k) * imbalance)

    If the gradients balance, ``1 / k`` gives both sides the symmetric part's Hessian. With its own
    secant, the flatter side would converge to the labels in every leaf without a row on the steeper
    side, which overfits. A group that is entirely on the flatter side is far from its minimum, and
    needs about its full step.
    """
    inverse_k = xp.minimum(2 / (1 + ratio), 1.0)
    # A side without a gradient, as above a censored label, cannot overfit.
    damping = xp.where(ratio < _MAX_ASYMMETRY / 2, inverse_k**damping_exponent, 1.0)
    if_balanced = inverse_k * damping
    multiplier = (if_balanced + (1 - if_balanced) * imbalance) * damping
    # A high learning rate shortens the steps of both sides, in proportion to the asymmetry.
    asymmetry = xp.abs(1 - ratio) / (1 + ratio)
    return multiplier * (1 - asymmetry * (1 - xp.minimum(relaxation, 1.0)))
