"""The weighted mean of a loss in each round, for logging and early stopping."""

import math
from typing import Any

import numpy as np

from boostloss._jit.kernels import SumKernel
from boostloss._jit.threads import SINGLE_THREAD, ThreadPool
from boostloss._objective.link import IdentityLink, Link
from boostloss._typing import Array, Floats
from boostloss._validation import WorkerLabels, sample_column_rows
from boostloss.losses.loss import Loss

_SMALL_LABEL_QUANTILE = 0.1
BOUNDARY_OFFSET = 1e-3
"""This fraction of a small label away from the domain's boundary, a loss is high but finite."""


class MeanLoss:
    """The loss on one data set. It stores no rows.

    A sum of trees can leave the loss's domain, and one NaN would break early stopping. So such a
    prediction is replaced by one just inside the domain.
    """

    def __init__(self, loss: Loss, labels: WorkerLabels, link: Link | None = None) -> None:
        self.loss = loss.resolve(labels)
        self.link = link or IdentityLink()
        self.weight_sum = labels.statistics.weight_sum
        self._min_valid_prediction = _find_min_valid_prediction(self.loss, labels)
        self._kernel = SumKernel(self._evaluate_row)

    def compute_sum(
        self, labels: WorkerLabels, raw_prediction: Floats, thread_pool: ThreadPool = SINGLE_THREAD
    ) -> float:
        """Return the weighted sum over the rows of all workers."""
        output_count = math.prod(raw_prediction.shape[1:])
        row_arrays = [
            array if output_count == 1 else array.repeat(output_count)
            for array in labels.row_arrays
        ]
        local_sum = self._kernel(
            labels.y.ravel(), raw_prediction.ravel(), *row_arrays, thread_pool=thread_pool
        )
        return float(labels.allreduce_sum(np.array([local_sum]))[0])

    def _evaluate_row(self, y: Array, raw_prediction: Array, *rest: Any) -> tuple[Array]:
        """Return the weighted loss. ``rest`` is ``labels.row_arrays`` and the namespace."""
        *row_arrays, xp = rest
        loss, weight = bind_row(self.loss, row_arrays)
        p = self.link.compute_prediction(raw_prediction + self.link.intercept, xp)
        bound = loss.domain.min_prediction
        if bound > -math.inf:
            p = xp.where((p > bound) | (p == y), p, self._min_valid_prediction)
        return (weight * loss.evaluate(y, p, xp),)


def bind_row(loss: Loss, row_arrays: list[Array]) -> tuple[Loss, Array]:
    """Return the loss with its columns, and the weight, from ``WorkerLabels.row_arrays``."""
    names = loss.columns
    weight = row_arrays[-1] if len(row_arrays) > len(names) else 1.0
    return loss.bind(dict(zip(names, row_arrays, strict=False))), weight


def _find_min_valid_prediction(loss: Loss, labels: WorkerLabels) -> float:
    bound = loss.domain.min_prediction
    if bound == -math.inf:
        return bound
    small_label = 1.0 if labels.is_all_zero else labels.compute_abs_quantile(_SMALL_LABEL_QUANTILE)
    loss = loss.average_over_columns(sample_column_rows(labels.columns))
    with np.errstate(all="ignore"):
        loss_at_bound = loss.evaluate(np.array([bound + small_label]), np.array([bound]), np)
    return bound if np.isfinite(loss_at_bound).all() else bound + BOUNDARY_OFFSET * small_label
