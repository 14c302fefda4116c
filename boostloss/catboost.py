"""Objective, metric and initial prediction for CatBoost on the CPU."""

from typing import Any

from numpy.typing import ArrayLike

from boostloss._extras import require_extra
from boostloss._pickle_compat import register_old_catboost_names
from boostloss.losses.loss import Loss

with require_extra("catboost"):
    from catboost import CatBoost

    from boostloss._backends.catboost.objective import (
        Metric,
        Objective,
        check_no_columns,
        create_constant_model,
    )

__all__ = ["initial_model", "metric", "objective"]


def objective(
    loss: Loss,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    columns: Any = None,
) -> Objective:
    """Return the objective, for ``objective=`` or ``loss_function=``. It needs :func:`metric` too.

    Fit it with :func:`initial_model`.
    ``y`` is required: CatBoost passes the objective only a few hundred rows at a time. For the
    same reason, a loss that reads ``columns`` raises ``ValueError``.
    """
    check_no_columns(loss)
    if y is None:
        raise ValueError(
            f"y is None, but CatBoost passes an objective only batches of the labels, so {loss!r} "
            "cannot be scaled to them. Pass the labels: boostloss.catboost.objective(loss, y)."
        )
    return Objective(loss, y, sample_weight)


def metric(loss: Loss) -> Metric:
    """Return the weighted mean loss, for ``eval_metric=``."""
    return Metric(check_no_columns(loss))


def initial_model(
    loss: Loss,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    grow_policy: str = "SymmetricTree",
) -> CatBoost:
    """Return the initial prediction, for ``fit(X, y, init_model=...)``. The model keeps it.

    Without it, CatBoost starts a custom objective at 0. It supports all features except text.
    If the model has another ``grow_policy``, pass that too.

    >>> from boostloss import Squared
    >>> initial_model(Squared(), [400, 600]).get_scale_and_bias()
    (1.0, 500.0)
    """
    (surrogate,) = objective(loss, y, sample_weight).bound_objectives
    return create_constant_model(surrogate.intercept, grow_policy)


register_old_catboost_names()
