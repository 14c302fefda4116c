"""Relative-error losses for gradient boosting, and metrics for intermittent forecasts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boostloss import _pickle_compat
from boostloss.losses.formulas import (
    MAAPE,
    MAPE,
    SMAPE,
    Absolute,
    Huber,
    LogCosh,
    Pinball,
    ScaledSquared,
    Squared,
    SquaredLog,
    Tweedie,
)
from boostloss.losses.function import FunctionLoss, from_function
from boostloss.losses.gradcheck import check_gradients
from boostloss.losses.loss import Loss, SumLoss
from boostloss.losses.scaled import AbsoluteLoss, RelativeLoss

if TYPE_CHECKING:
    from boostloss import catboost as catboost
    from boostloss import lightgbm as lightgbm
    from boostloss import metrics as metrics
    from boostloss import plots as plots
    from boostloss import torch as torch
    from boostloss import xgboost as xgboost
    from boostloss.estimator import BoostedDistribution, BoostedRegressor
    from boostloss.evaluation import Comparison, classify_demand, compare, evaluate, fill_zeros

# Pickles name a class by its __module__, so they do not depend on the private module layout.
for _loss_class in (
    *(Loss, AbsoluteLoss, RelativeLoss, FunctionLoss, SumLoss),
    *(MAAPE, MAPE, SMAPE, ScaledSquared, SquaredLog, Tweedie),
    *(Absolute, Huber, LogCosh, Pinball, Squared),
):
    _loss_class.__module__ = __name__
_pickle_compat.register_old_modules()

__version__ = "0.4.0"
__all__ = [
    "MAAPE",
    "MAPE",
    "SMAPE",
    "Absolute",
    "AbsoluteLoss",
    "BoostedDistribution",
    "BoostedRegressor",
    "Comparison",
    "FunctionLoss",
    "Huber",
    "LogCosh",
    "Loss",
    "Pinball",
    "RelativeLoss",
    "ScaledSquared",
    "Squared",
    "SquaredLog",
    "SumLoss",
    "Tweedie",
    "check_gradients",
    "classify_demand",
    "compare",
    "evaluate",
    "fill_zeros",
    "from_function",
]

# Loaded on first use, so that importing boostloss costs little and needs no framework.
_SUBMODULES = ("catboost", "lightgbm", "metrics", "plots", "torch", "xgboost")
_LAZY_EXPORTS = {
    "Comparison": "evaluation",
    "classify_demand": "evaluation",
    "compare": "evaluation",
    "evaluate": "evaluation",
    "fill_zeros": "evaluation",
    "BoostedDistribution": "estimator",
    "BoostedRegressor": "estimator",
}


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, *(name for name in globals() if name.startswith("__"))]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"boostloss.{name}")
    if name in _LAZY_EXPORTS:
        return getattr(import_module(f"boostloss.{_LAZY_EXPORTS[name]}"), name)
    raise AttributeError(f"module 'boostloss' has no attribute {name!r}")
