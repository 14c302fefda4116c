"""Built-in objectives with weights, target transforms, early stopping and post-processing."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

import boostloss as bl
from benchmarks.models import (
    compute_relative_weights,
    get_built_in_params,
    get_validation_kwargs,
    make_regressor,
)
from benchmarks.tables import Table

PARAMS = {"n_estimators": 1000, "learning_rate": 0.05}
EARLY_STOPPING_ROUNDS = 50
MULTIPLIERS = np.linspace(0.6, 1.05, 19)
ZERO_THRESHOLD_QUANTILES = np.linspace(0.025, 1, 40)

Metric = Callable[[np.ndarray], float]


class Forecasts(NamedTuple):
    valid: np.ndarray
    test: np.ndarray


class _CatBoostMetric:
    no_jit = True

    def __init__(self, metric: Metric, validation_row_count: int) -> None:
        self.metric, self.validation_row_count = metric, validation_row_count

    def evaluate(self, outputs: Any, y: np.ndarray, weights: Any) -> tuple[float, float]:
        # CatBoost also evaluates the training set, which does not affect early stopping.
        return (self.metric(outputs[0]) if len(y) == self.validation_row_count else 0.0), 1.0

    def get_final_error(self, total: float, weight: float) -> float:
        return total

    def is_max_optimal(self) -> bool:
        return False


def fit_with_early_stopping(
    framework: str,
    objective: str,
    table: Table,
    weights: np.ndarray | None,
    metric: Metric,
    seed: int,
) -> Any:
    """Fit a built-in objective until ``metric`` of its validation predictions stops improving."""
    params = PARAMS | get_built_in_params(framework, objective)
    params |= {"early_stopping_rounds": EARLY_STOPPING_ROUNDS}
    fit_kwargs = get_validation_kwargs(framework, table.X_valid, table.y_valid)
    if framework == "XGBoost":
        # XGBoost rounds a custom metric to six decimals.
        params |= {"eval_metric": lambda _, p: 1e6 * metric(p), "disable_default_eval_metric": 1}
    elif framework == "LightGBM":
        params |= {"metric": "None"}
        fit_kwargs |= {"eval_metric": lambda _, p: ("score", metric(p), False)}
    else:
        params |= {"eval_metric": _CatBoostMetric(metric, len(table.y_valid))}
    model = make_regressor(framework, seed, **params)
    return model.fit(table.X, table.y, sample_weight=weights, **fit_kwargs)


def predict_baseline(
    table: Table,
    loss: bl.Loss,
    framework: str,
    seed: int,
    objective: str,
    *,
    weight_power: int = 0,
    log_target: bool = False,
    fit_multiplier: bool = False,
) -> Forecasts:
    """Fit ``objective`` with weights ``max(|y|, loss.threshold) ** -weight_power``, and predict.

    ``fit_multiplier`` scales the forecasts to minimise ``ScaledSquared`` on the validation split.
    """
    shift = loss.threshold if table.y.min() == 0 else 0.0
    min_prediction = 0.0 if table.y.min() >= 0 else -np.inf

    def invert_transform(output: np.ndarray) -> np.ndarray:
        output = np.asarray(output, np.float64)
        return np.maximum(np.exp(output) - shift if log_target else output, min_prediction)

    def compute_multiplier(p: np.ndarray) -> float:
        if not fit_multiplier:
            return 1.0
        scaled = p / np.maximum(np.abs(table.y_valid), loss.threshold) ** 2
        return scaled @ table.y_valid / (scaled @ p or 1.0)

    def compute_validation_loss(output: np.ndarray) -> float:
        p = invert_transform(output)
        return float(loss.value(table.y_valid, compute_multiplier(p) * p).mean())

    weights = (
        compute_relative_weights(table.y, loss.threshold, weight_power) if weight_power else None
    )
    transformed = table._replace(y=np.log(table.y + shift)) if log_target else table
    model = fit_with_early_stopping(
        framework, objective, transformed, weights, compute_validation_loss, seed
    )
    valid, test = (invert_transform(model.predict(X)) for X in (table.X_valid, table.X_test))
    multiplier = compute_multiplier(valid)
    return Forecasts(multiplier * valid, multiplier * test)


def predict_maape_baselines(table: Table, framework: str, seed: int) -> dict[str, Forecasts]:
    baselines = {"L1": ("L1", {}), "weighted L1": ("L1", {"weight_power": 1})}
    if table.y.min() >= 0:
        baselines |= {f"log {name}": (name, {"log_target": True}) for name in ("L1", "L2")}
    return {
        name: predict_baseline(table, table.loss, framework, seed, objective, **kwargs)
        for name, (objective, kwargs) in baselines.items()
    }


def predict_scaled_squared_baselines(
    table: Table, framework: str, seed: int
) -> dict[str, Forecasts]:
    args = table, bl.ScaledSquared().resolve(table.y), framework, seed, "L2"
    forecasts = {"weighted L2": predict_baseline(*args, weight_power=2)}
    if table.y.min() >= 0:
        forecasts["log L2"] = predict_baseline(*args, log_target=True, fit_multiplier=True)
    return forecasts


def tune_forecasts(table: Table, forecasts: dict[str, Forecasts]) -> np.ndarray:
    """Return the test forecast whose model and post-processing minimise the validation loss."""

    def postprocess_forecast(
        p: np.ndarray, multiplier: float, zero_threshold: float, is_rounded: bool
    ) -> np.ndarray:
        p = np.where(np.abs(p) <= zero_threshold, 0, multiplier * p)
        return np.round(p) if is_rounded else p

    rounding_options = [False] if (table.y % 1).any() else [False, True]
    quantiles = ZERO_THRESHOLD_QUANTILES if (table.y == 0).any() else []
    loss, trials = table.loss, []
    for valid, test in forecasts.values():
        zero_thresholds = [0.0, *np.quantile(np.abs(valid), quantiles)]
        for params in product(MULTIPLIERS, zero_thresholds, rounding_options):
            score = loss.value(table.y_valid, postprocess_forecast(valid, *params)).mean()
            trials.append((score, test, params))
    _, test, params = min(trials, key=lambda trial: trial[0])
    return postprocess_forecast(test, *params)
