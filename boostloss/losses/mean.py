"""The mean of a loss over many rows, in one compiled pass."""

import numpy as np

from boostloss._jit.kernels import SumKernel
from boostloss._typing import Floats
from boostloss.losses.loss import Loss


def compute_weighted_mean(loss: Loss, y: Floats, p: Floats, weights: Floats | None) -> float:
    """Return the mean of a resolved loss over one-dimensional arrays, with no input checks."""
    if weights is None:
        sum_kernel = SumKernel(lambda y, p, xp: (loss.evaluate(y, p, xp),))
        return sum_kernel(y, p) / len(y)
    sum_kernel = SumKernel(lambda y, p, weight, xp: (weight * loss.evaluate(y, p, xp),))
    return sum_kernel(y, p, weights) / float(weights.sum(dtype=np.float64))
