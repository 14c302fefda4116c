"""Fit one constant to a loss: the bias correction of the margins, and the baseline of D^2.

In-sample residuals underestimate the noise. Under an asymmetric loss, that biases all predictions
in one direction: a high quantile is too low, and ``ScaledSquared`` too high. An offset of the
margin removes the bias. Under the log link, it is the logarithm of a factor.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from boostloss._objective.link import Link
from boostloss._typing import Floats
from boostloss._validation import check_labels_and_predictions, check_sample_weight
from boostloss.estimator.cross_fitting import OutOfFold
from boostloss.losses.loss import Loss
from boostloss.losses.smoothness import compute_loss_or_inf

_RELATIVE_OFFSETS = np.r_[-np.geomspace(1, 1e-4, 14), 0, np.geomspace(1e-4, 1, 14)]
_OFFSET_PENALTY = 1e-6
"""A quantile's loss is flat between two labels. This L1 penalty selects the smallest offset."""
_BASELINE_QUANTILES = np.linspace(0, 1, 33)
_MAX_CORRECTION_FACTOR = 1000.0
"""Under the log link, the bias correction changes predictions by at most this factor."""


def is_bias_correction_required(loss: Loss, link: Link) -> bool:
    """Return whether early stopping alone leaves a bias that justifies further fits.

    The exponential turns noise in the margin into a factor, which only a bounded loss tolerates.
    """
    return link.is_multiplicative and not all(term.shape.is_bounded for term in loss.terms)


def fit_margin_offset(loss: Loss, link: Link, out_of_fold: OutOfFold) -> float:
    """Return the offset of the margins that minimizes the held-out loss."""
    held_out, margins = out_of_fold
    if loss.estimates == "mean" and not link.is_multiplicative:
        # On rare large labels, a search would prefer an offset that clips every prediction to 0.
        return held_out.compute_mean(held_out.y - margins)

    def compute_mean_loss(offset: float) -> float:
        p = link.with_offset(offset).compute_prediction(margins + offset)
        return held_out.compute_mean(compute_loss_or_inf(loss, held_out.y.astype(np.float64), p))

    max_residual = float(np.abs(held_out.y - margins).max())
    max_offset = math.log(_MAX_CORRECTION_FACTOR) if link.is_multiplicative else max_residual
    penalty = _OFFSET_PENALTY * abs(compute_mean_loss(0.0)) / (max_offset or 1.0)
    return find_minimum(
        lambda offset: compute_mean_loss(offset) + penalty * abs(offset),
        max_offset * _RELATIVE_OFFSETS,
    )


def compute_d2_score(
    loss: Loss, y: ArrayLike, p: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Return one minus the loss of ``p`` over that of the best constant, each less that of ``y``.

    >>> from boostloss import Squared
    >>> round(compute_d2_score(Squared(), [1, 2, 6], [1, 3, 6]), 3)
    0.929
    >>> from boostloss import from_function
    >>> poisson = from_function(lambda y, p: p - y * np.log(p))
    >>> compute_d2_score(poisson, [10, 20, 30], [10, 20, 30])
    1.0
    """
    y, p = check_labels_and_predictions(y, p)
    weights = check_sample_weight(sample_weight, len(y))
    loss = loss.resolve(y, weights)
    model_loss = float(np.average(loss.value(y, p), weights=weights))
    baseline_loss = _compute_baseline_loss(loss, y.astype(np.float64), weights)
    # A user's function need not be 0 at a perfect prediction.
    perfect = np.maximum(y, np.nextafter(loss.domain.min_prediction, np.inf), dtype=np.float64)
    min_loss = float(np.average(loss.value(y, perfect), weights=weights))
    deviance, null_deviance = model_loss - min_loss, baseline_loss - min_loss
    return 1 - deviance / null_deviance if null_deviance > 0 else float(deviance <= 0)


def find_minimum(function: Callable[[float], float], grid: Floats) -> float:
    """Minimize a function that may be multimodal or discontinuous.

    The best point of the ascending ``grid`` is refined between its neighbors. Of tied points, the
    one nearest 0 is selected.

    >>> round(find_minimum(lambda x: abs(x - 1.3), np.arange(5.0)), 3)
    1.3
    """
    values = np.array([function(point) for point in grid])
    best = int(np.lexsort([np.abs(grid), values])[0])
    low = grid[max(best - 1, 0)]
    high = grid[min(best + 1, len(grid) - 1)]
    with np.errstate(invalid="ignore"):  # The function may be infinite at a neighbor.
        refined = minimize_scalar(
            lambda fraction: function(low + fraction * (high - low)),
            bounds=(0, 1),
            options={"xatol": 1e-9},
        )
    return float(low + refined.x * (high - low) if refined.fun < values[best] else grid[best])


def _compute_baseline_loss(loss: Loss, y: Floats, weights: Floats | None) -> float:
    """Return the mean loss of the best constant."""

    def compute_mean_loss(constant: float) -> float:
        with np.errstate(all="ignore"):  # A label may lie on the boundary of the loss's domain.
            mean = np.average(loss.evaluate(y, np.full(len(y), constant), np), weights=weights)
        return float(np.inf if np.isnan(mean) else mean)

    labels = y if weights is None else y[weights > 0]
    grid = np.unique(np.quantile(labels, _BASELINE_QUANTILES, method="nearest"))
    return compute_mean_loss(find_minimum(compute_mean_loss, grid))
