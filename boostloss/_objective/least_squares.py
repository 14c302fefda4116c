"""Losses that are weighted sums of squares, which the built-in squared error minimizes exactly."""

import numpy as np

from boostloss._typing import Floats
from boostloss.losses.formulas import ScaledSquared, Squared
from boostloss.losses.loss import Loss

_LARGE_LABEL_QUANTILE = 0.9
"""The labels above this quantile of abs(y) must have a total weight of one average row."""


def is_least_squares(loss: Loss, y: Floats) -> bool:
    """Return whether the loss is such a sum, and the large labels have enough weight for a leaf."""
    is_squared = all(
        type(term.shape) in (Squared, ScaledSquared) and term.under == term.over
        for term in loss.terms
    )
    if not is_squared or not np.ptp(y):
        return False
    abs_y = np.abs(y)
    is_large = abs_y >= np.quantile(abs_y, _LARGE_LABEL_QUANTILE)
    return bool(compute_weights(loss, y, None)[is_large].sum() >= 1)


def compute_weights(loss: Loss, y: Floats, sample_weight: Floats | None) -> Floats:
    """Return the weights, of mean 1, under which squared error is a multiple of the loss."""
    weights = _compute_hessian(loss, y) * (1.0 if sample_weight is None else sample_weight)
    return np.asarray(weights / weights[weights > 0].mean())


def recover_sample_weight(loss: Loss, y: Floats, weights: Floats | None) -> Floats:
    """Invert :func:`compute_weights`, up to a constant factor."""
    hessian = _compute_hessian(loss, y)  # It is 0 only where the weight is.
    sample_weight = (1.0 if weights is None else weights) / np.where(hessian > 0, hessian, np.inf)
    return np.asarray(sample_weight / sample_weight.mean())


def compute_intercept(loss: Loss, y: Floats, sample_weight: Floats | None) -> float:
    """Return the constant of minimum loss, rounded to float32."""
    return float(np.float32(np.average(y, weights=compute_weights(loss, y, sample_weight))))


def _compute_hessian(loss: Loss, y: Floats) -> Floats:
    y = np.asarray(y, np.float64)
    return np.asarray(loss.evaluate(y, y, np, 2))
