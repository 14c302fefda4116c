"""Forecast metrics for one series, with scikit-learn's argument order.

Each is also a name that ``boostloss.evaluate`` applies to a whole panel, and that ``scorer``
turns into a scikit-learn scorer. In the formulas, y is demand and p the forecast.

A metric returns a float. Its arrays may be lists, NumPy arrays, or pandas or polars columns, with
no missing values. A matrix has a column for each output, and their scores count equally. These
arguments mean the same wherever they occur:

- ``y_true``, ``y_pred``: the demand and its forecast. Inventory metrics read them in time order.
- ``lower``, ``upper``: the bounds of a prediction interval.
- ``sample_weight``: a weight of 0 or more for each row.
- ``y_train``: the history, in time order up to the first forecast.
- ``y_reference``: another forecast of the same periods to compare with. By default it is the
  naive forecast, which repeats the last season of ``y_train``.
- ``seasonality``: the number of periods in a season of the naive forecast.
- ``threshold``: the minimum denominator of a relative error. ``"auto"`` is the 10% quantile of the
  non-zero ``|y|``.
- ``quantile``: the quantile that ``y_pred`` forecasts, between 0 and 1.
- ``level``: the nominal coverage of an interval, in percent.

``adi``, ``cv2`` and ``demand_class`` describe the demand ``y`` of one series, and take no forecast.

The names in ``__all__`` are public, and the modules of this package are private. To read the
source, start at ``absolute``. Each metric there is a formula over a ``Batch`` of series (see
``batch``). The decorator in ``definition`` registers it, and wraps it as a function of
arrays. ``evaluate`` runs the same formula on batches of many series and models.
"""

from boostloss._pickle_compat import register_old_metric_names as _register_old_metric_names
from boostloss.metrics.absolute import bias, mae, mse, nd, nrmse, rmse, wape
from boostloss.metrics.benchmarked import (
    mase,
    mrae,
    msse,
    percent_better,
    percent_better_mae,
    percent_better_mse,
    relmae,
    relmse,
    relrmse,
    rmsse,
)
from boostloss.metrics.definition import Metric
from boostloss.metrics.demand import ADI_CUT, CV2_CUT, DEMAND_CLASSES, adi, cv2, demand_class
from boostloss.metrics.lookup import as_metric, custom, names
from boostloss.metrics.quantiles import (
    coverage,
    fill_rate,
    interval_score,
    msis,
    pinball,
    scaled_pinball,
    wql,
)
from boostloss.metrics.relative import (
    maape,
    maape_strict,
    mape,
    rmsle,
    rmspe,
    scaled_mae,
    scaled_mse,
    smape,
)
from boostloss.metrics.scoring import ScoreFunction, scorer
from boostloss.metrics.stock import cfe, cfe_max, cfe_min, nos, nosp, pis, spec, tracking_signal

__all__ = [
    "ADI_CUT",
    "CV2_CUT",
    "DEMAND_CLASSES",
    "Metric",
    "ScoreFunction",
    "adi",
    "as_metric",
    "bias",
    "cfe",
    "cfe_max",
    "cfe_min",
    "coverage",
    "custom",
    "cv2",
    "demand_class",
    "fill_rate",
    "interval_score",
    "maape",
    "maape_strict",
    "mae",
    "mape",
    "mase",
    "mrae",
    "mse",
    "msis",
    "msse",
    "names",
    "nd",
    "nos",
    "nosp",
    "nrmse",
    "percent_better",
    "percent_better_mae",
    "percent_better_mse",
    "pinball",
    "pis",
    "relmae",
    "relmse",
    "relrmse",
    "rmse",
    "rmsle",
    "rmspe",
    "rmsse",
    "scaled_mae",
    "scaled_mse",
    "scaled_pinball",
    "scorer",
    "smape",
    "spec",
    "tracking_signal",
    "wape",
    "wql",
]

# Pickles refer to a function or class by its __module__, which must therefore be public.
for _name in __all__:
    if callable(_export := globals()[_name]):
        _export.__module__ = __name__
_register_old_metric_names()
