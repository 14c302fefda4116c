"""The losses under test, each with an independent formula and a comparable built-in objective."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import boostloss as bl

L1 = {"xgboost": "reg:absoluteerror", "lightgbm": "l1", "catboost": "MAE"}
L2 = {"xgboost": "reg:squarederror", "lightgbm": "l2", "catboost": "RMSE"}
TWEEDIE = {
    "xgboost": "reg:tweedie",
    "lightgbm": "tweedie",
    "catboost": "Tweedie:variance_power=1.5",
}
QUANTILES = {"pinball_0.2": 0.2, "pinball_0.9": 0.9}


@dataclass(frozen=True)
class LossPair:
    loss: bl.Loss
    compute_errors: Callable
    built_in_params: dict
    compute_built_in_weights: Callable | None = None


def list_losses(labels, is_estimator):
    names = ["maape", "maape", "absolute", "squared", "scaled_squared", *QUANTILES]
    if labels == "positive":
        names += ["capped", "capped"]
    if is_estimator and labels != "signed":
        names.append("tweedie")
    return names


def compute_capped_error(y, p):
    return np.minimum(np.abs(p - y) / y, 0.1)


def make_loss_pair(name, framework, train_y):
    threshold = 0 if train_y.min() > 0 else float(np.quantile(np.abs(train_y[train_y != 0]), 0.2))
    l1, l2 = {"objective": L1[framework]}, {"objective": L2[framework]}

    def compute_denominator(y):
        return np.maximum(np.abs(y), threshold)

    def compute_tweedie_deviance(y, p):
        root = np.sqrt(np.maximum(p, 1e-12 * train_y.mean()))
        return 4 * (np.sqrt(y) - root) ** 2 / root

    match name:
        case "maape":
            return LossPair(
                bl.MAAPE(threshold), lambda y, p: np.arctan(abs(p - y) / compute_denominator(y)), l1
            )
        case "absolute":
            return LossPair(bl.Absolute(), lambda y, p: abs(p - y), l1)
        case "capped":
            return LossPair(bl.from_function(compute_capped_error), compute_capped_error, l1)
        case "squared":
            return LossPair(bl.Squared(), lambda y, p: (p - y) ** 2, l2)
        case "scaled_squared":
            mean_weight = np.mean(compute_denominator(train_y) ** -2)
            return LossPair(
                bl.ScaledSquared(threshold),
                lambda y, p: ((p - y) / compute_denominator(y)) ** 2,
                l2,
                lambda y: compute_denominator(y) ** -2 / mean_weight,
            )
        case "tweedie":
            params = {"objective": TWEEDIE[framework]}
            return LossPair(bl.Tweedie(1.5), compute_tweedie_deviance, params)
    quantile = QUANTILES[name]
    params = {
        "xgboost": {"objective": "reg:quantileerror", "quantile_alpha": quantile},
        "lightgbm": {"objective": "quantile", "alpha": quantile},
        "catboost": {"objective": f"Quantile:alpha={quantile}"},
    }
    return LossPair(
        bl.Pinball(quantile), lambda y, p: (quantile - (y < p)) * (y - p), params[framework]
    )
