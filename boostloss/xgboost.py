"""Objective, metric and parameters for XGBoost's native, scikit-learn and Dask interfaces."""

from typing import Any

from numpy.typing import ArrayLike

from boostloss._extras import require_extra
from boostloss.losses.loss import Loss

with require_extra("xgboost"):
    from boostloss._backends.xgboost.objective import Metric, Objective
    from boostloss._backends.xgboost.surrogate import scale_penalties

__all__ = ["metric", "objective", "params"]


def objective(
    loss: Loss,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    columns: Any = None,
) -> Objective:
    """Return the objective, for ``obj=`` in ``train`` and ``cv``, or ``XGBRegressor``.

    Use it with :func:`params`. ``y`` is optional: it resolves ``"auto"`` once, for all folds.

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
    """Return the weighted mean loss, for ``custom_metric=`` or ``eval_metric=``.

    It is logged as ``loss.name``. XGBoost maximizes names that start with ``map``, ``auc``, ``pre``
    or ``ndcg``, so those get ``mean_`` in front. ``MAPE()`` is logged as ``MAPE``, apart from
    XGBoost's own ``mape``.

    If the loss reads columns, pass them as a frame or a mapping, with the labels ``y`` that they
    belong to. The metric then accepts only those rows.
    """
    return Metric(loss, y, sample_weight, columns)


def params(
    loss: Loss, y: ArrayLike, sample_weight: ArrayLike | None = None, *, columns: Any = None
) -> dict[str, Any]:
    """Return the parameters that the objective requires, in either interface.

    The base score is always 0. To continue a model that has another one, omit ``base_score``.
    With XGBoost's default of 0.5, labels under about 0.0005 are lost in float32 and raise an error.
    The default metric is off, so that early stopping cannot fall back on RMSE.

    XGBoost ignores gains under 1e-6. So if the labels, or their range, are under about 0.004, the
    derivatives are scaled up, and ``reg_lambda`` and ``min_child_weight`` are set to that factor.
    Multiply your own values by it.

    >>> from boostloss import MAAPE
    >>> params(MAAPE(), [3, 40, 500])
    {'base_score': 0.0, 'disable_default_eval_metric': True}
    """
    penalties = scale_penalties(Objective(loss, y, sample_weight, columns).bound_objectives, {})
    return {"base_score": 0.0, "disable_default_eval_metric": True, **penalties}
