"""Objective, metric and parameters for LightGBM's native, scikit-learn and Dask interfaces."""

from typing import Any

from numpy.typing import ArrayLike

from boostloss._extras import require_extra
from boostloss.losses.loss import Loss

with require_extra("lightgbm"):
    from boostloss._backends.lightgbm.objective import Metric, Objective

__all__ = ["metric", "objective", "params"]


def objective(
    loss: Loss,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    columns: Any = None,
) -> Objective:
    """Return the objective, for ``params["objective"]`` or ``objective=`` in ``LGBMRegressor``.

    On one machine ``y`` is optional: it resolves ``"auto"`` once, for all folds. Distributed
    training needs it, since a worker sees only its own shard.

    If the loss reads columns, pass them as a frame or a mapping, with the labels ``y`` that they
    belong to. The objective then accepts only those rows.
    """
    return Objective(loss, y, sample_weight, columns)


def metric(
    loss: Loss,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    columns: Any = None,
) -> Metric:
    """Return the weighted mean loss, for ``feval=``, or ``eval_metric=`` in ``fit``.

    It is logged as ``loss.name``. ``MAPE()`` is logged as ``MAPE``, because LightGBM's own ``mape``
    divides by ``max(|y|, 1)``.

    If the loss reads columns, pass them as a frame or a mapping, with the labels ``y`` that they
    belong to. The metric then accepts only those rows.
    """
    return Metric(loss, y, sample_weight, columns)


def params(
    loss: Loss, y: ArrayLike, sample_weight: ArrayLike | None = None, *, columns: Any = None
) -> dict[str, Any]:
    """Return the parameters that the objective requires, in either interface.

    They turn off the ``l2`` metric that ``LGBMRegressor`` adds, which early stopping would monitor.
    If gradients are quantized, they make LightGBM compute leaf values from the exact ones.

    >>> from boostloss import MAAPE
    >>> params(MAAPE(), [3, 40, 500])
    {'metric': 'None', 'quant_train_renew_leaf': True}
    """
    Metric(loss, y, sample_weight, columns)  # Checks the loss against the labels.
    return {"metric": "None", "quant_train_renew_leaf": True}
