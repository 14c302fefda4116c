"""Select the initial prediction."""

import numpy as np

from boostloss._objective import label_histogram as ranges
from boostloss._objective.label_histogram import LabelHistogram
from boostloss._objective.properties import LossProperties
from boostloss.losses.loss import Loss

_BISECTION_COUNT = 64
_MAX_INTERCEPT_PER_LOW_LABEL = 3.0
"""A higher intercept costs accuracy on small labels, and a lower one in short fits."""
_NARROW_CAP_FRACTION = 0.25
"""A cap is narrow below this fraction of both the labels' spread and their median magnitude."""


def find_best_constant(loss: Loss, histogram: LabelHistogram) -> float:
    """Return the constant of minimum loss among the labels' quantiles and their mean."""
    y = histogram.quantiles
    candidates = np.append(y, y.mean())
    with np.errstate(all="ignore"):
        losses = loss.evaluate(y, candidates[:, None] + 0 * y, np).mean(axis=1)
    return float(candidates[np.nan_to_num(losses, nan=np.inf).argmin()])


def requires_low_intercept(histogram: LabelHistogram, properties: LossProperties) -> bool:
    """Return whether the loss is relative, and the labels differ too much to start among them."""
    is_preconditioned = properties.is_relative and not properties.is_weighted_square
    return is_preconditioned and histogram.has_multiple_scales(properties.min_magnitude)


def select_intercept(loss: Loss, histogram: LabelHistogram, properties: LossProperties) -> float:
    """Return the intercept for the identity link: the best constant, with a limit if relative.

    Under a relative loss, predictions can grow by a multiple of themselves in each round, but
    shrink by at most the learning rate. Rows far below the intercept would converge too slowly.
    """
    if properties.is_least_squares:
        return _find_stationary_constant(loss, histogram)
    intercept = find_best_constant(loss, histogram)
    if properties.influence_range is not None:
        # Under a narrow cap, the best constant is a mode of the labels, far from most rows.
        median = histogram.compute_mean(ranges.MEDIAN)
        magnitude = properties.compute_magnitude(median, np)
        max_error = properties.influence_range.compute_max_error(magnitude, np)
        if max_error < _NARROW_CAP_FRACTION * min(histogram.spread, magnitude):
            intercept = median
    if not properties.is_relative:
        return intercept
    factor = 1.0 if requires_low_intercept(histogram, properties) else _MAX_INTERCEPT_PER_LOW_LABEL
    limit = factor * histogram.compute_geometric_mean(ranges.LOWER_TAIL)
    return float(np.clip(intercept, -limit, limit))


def _find_stationary_constant(loss: Loss, histogram: LabelHistogram) -> float:
    """Bisect for the constant at which the mean gradient of a convex loss is zero."""
    y = histogram.values
    low, high = float(y[0]), float(y[-1])
    for _ in range(_BISECTION_COUNT):
        middle = (low + high) / 2
        with np.errstate(all="ignore"):
            gradient = histogram.fractions @ loss.evaluate(y, np.full_like(y, middle), np, 1)
        low, high = (middle, high) if gradient < 0 else (low, middle)
    return high
