"""The terms of the surrogate that depend on the link: residual, preconditioner and warm-up."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from boostloss._objective import label_histogram as ranges
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.link import Link
from boostloss._objective.properties import LossProperties
from boostloss._typing import Array, Namespace

_INITIAL_WARM_UP_WEIGHT = 8.0
"""Relative to the loss. It decays as ``exp(-cumulative_learning_rate)``, to 1 at about 2."""
_MAX_WARM_UP_EXTENSION = 6.0
"""Labels far from the intercept extend the warm-up by at most this cumulative learning rate."""


@dataclass(frozen=True)
class StepControl(ABC):
    link: Link

    huber_weight: ClassVar[float]
    huber_delta: ClassVar[float]
    """The weight and the delta of the Huber loss that is added to a redescending loss."""

    @abstractmethod
    def adapt_properties(self, properties: LossProperties) -> LossProperties:
        """Clear the properties that need no special treatment under this link."""

    @abstractmethod
    def compute_residual(self, y: Array, p: Array, xp: Namespace, is_steep: bool) -> Array:
        """Return ``p - y`` in units of the margin."""

    @abstractmethod
    def get_margin_unit(self, magnitude: Array) -> Array:
        """Return the change of the margin that changes a prediction of this magnitude by 100%."""

    @abstractmethod
    def compute_preconditioner(
        self, p: Array, properties: LossProperties, exponent: float, xp: Namespace
    ) -> Array:
        """Return a factor on both derivatives. It depends on ``p`` alone, so the optimum stays."""

    def compute_warm_up_weight(
        self, histogram: LabelHistogram, properties: LossProperties
    ) -> float:
        """Return the weight of the warm-up loss in the first round."""
        return 0.0


class IdentityStepControl(StepControl):
    huber_weight = 0.2
    huber_delta = 0.2

    def adapt_properties(self, properties: LossProperties) -> LossProperties:
        if properties.is_least_squares:
            return properties._replace(is_redescending=False)
        return properties

    def compute_residual(self, y: Array, p: Array, xp: Namespace, is_steep: bool) -> Array:
        return p - y

    def get_margin_unit(self, magnitude: Array) -> Array:
        return magnitude

    def compute_preconditioner(
        self, p: Array, properties: LossProperties, exponent: float, xp: Namespace
    ) -> Array:
        """Give rows of all magnitudes the same weight in a split."""
        low, high = properties.decay_start, properties.decay_end
        if (
            high == low
        ):  # The gradient does not decay with the magnitude, but a kink's Hessian does.
            if properties.has_kink:
                return xp.sqrt(properties.compute_relative_magnitude(p, xp))
            return 1.0
        if properties.is_weighted_square:
            return 1.0
        return (xp.minimum(xp.maximum(xp.abs(p), low), high) * (1 / low)) ** exponent


class LogStepControl(StepControl):
    huber_weight = 0.5  # On logarithms, Huber loss is close to a relative loss.
    huber_delta = 2.0

    def adapt_properties(self, properties: LossProperties) -> LossProperties:
        return properties._replace(is_weighted_square=False)

    def compute_residual(self, y: Array, p: Array, xp: Namespace, is_steep: bool) -> Array:
        """Return ``k * tanh(log(p / y) / k)``, which is finite even for a label of zero.

        ``k`` is 4, or 2 for a loss that is steep above the label.
        """
        p = p + self.link.shift
        y = xp.maximum(y + self.link.shift, 0.0)
        if is_steep:
            return 2 * (p - y) / (p + y)
        root_p, root_y = xp.sqrt(p), xp.sqrt(y)
        return 4 * (root_p - root_y) / (root_p + root_y)

    def get_margin_unit(self, magnitude: Array) -> Array:
        return 1.0

    def compute_preconditioner(
        self, p: Array, properties: LossProperties, exponent: float, xp: Namespace
    ) -> Array:
        return p + self.link.shift  # The chain rule.

    def compute_warm_up_weight(
        self, histogram: LabelHistogram, properties: LossProperties
    ) -> float:
        """Weight a robust loss on logarithms, which gives distant rows a gradient."""
        if properties.is_steep:  # The optimum can then be far from the median.
            return 0.0
        # Zero labels also move the optimum away from the median, so they reduce the weight.
        nonzero_fraction = float(histogram.fractions[histogram.values != 0].sum())
        tails = ranges.FIFTH_PERCENTILE, ranges.NINETY_FIFTH_PERCENTILE
        tail_labels = np.array([histogram.compute_geometric_mean(tail) for tail in tails])
        max_distance = np.abs(np.log(tail_labels + self.link.shift) - self.link.intercept).max()
        extension = min(max_distance / 2, _MAX_WARM_UP_EXTENSION)
        return _INITIAL_WARM_UP_WEIGHT * nonzero_fraction**2 * math.exp(extension)


@dataclass(frozen=True)
class BalancedLogStepControl(LogStepControl):
    """Gives rows of all magnitudes the same weight in a split, for a loss that is not relative."""

    gradient_exponent: float
    """At a fixed relative error, the loss's gradient grows as this power of ``p``."""

    def compute_preconditioner(
        self, p: Array, properties: LossProperties, exponent: float, xp: Namespace
    ) -> Array:
        return (p + self.link.shift) ** -self.gradient_exponent


def create_step_control(link: Link, gradient_exponent: float | None = None) -> StepControl:
    if not link.is_multiplicative:
        return IdentityStepControl(link)
    if gradient_exponent is None:
        return LogStepControl(link)
    return BalancedLogStepControl(link, gradient_exponent)
