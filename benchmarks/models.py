"""Construct and fit each framework's regressor with a built-in or a custom objective."""

from typing import Any

import numpy as np
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor

import boostloss as bl
from benchmarks.tables import Table

FRAMEWORKS = ["XGBoost", "LightGBM", "CatBoost"]
ROUNDS, LEARNING_RATE = 200, 0.1
# Each objective's name in FRAMEWORKS, in that order.
BUILT_IN_OBJECTIVES = {
    "L2": ["reg:squarederror", "l2", "RMSE"],
    "L1": ["reg:absoluteerror", "l1", "MAE"],
    "MAPE": ["reg:absoluteerror", "mape", "MAPE"],
    "Poisson": ["count:poisson", "poisson", "Poisson"],
    "Tweedie": ["reg:tweedie", "tweedie", "Tweedie:variance_power=1.5"],
    "Huber": ["reg:pseudohubererror", "huber", "Huber:delta=1"],
}


def make_default_regressor(framework: str, **params: Any) -> Any:
    """Return a single-threaded, silent regressor with the framework's default parameters."""
    if framework == "XGBoost":
        return XGBRegressor(n_jobs=1, **params)
    if framework == "LightGBM":
        return LGBMRegressor(n_jobs=1, verbose=-1, **params)
    return CatBoostRegressor(thread_count=1, verbose=0, allow_writing_files=False, **params)


def make_regressor(framework: str, seed: int = 0, **params: Any) -> Any:
    """Return a regressor with the same ``ROUNDS`` and ``LEARNING_RATE`` in every framework."""
    shared_params = {"n_estimators": ROUNDS, "learning_rate": LEARNING_RATE, "random_state": seed}
    return make_default_regressor(framework, **shared_params | params)


def get_built_in_params(framework: str, objective: str) -> dict[str, Any]:
    """Return the parameters for a key of ``BUILT_IN_OBJECTIVES``, or for "quantile <level>"."""
    if objective.startswith("quantile"):
        level = float(objective.split()[1])
        return {
            "XGBoost": {"objective": "reg:quantileerror", "quantile_alpha": level},
            "LightGBM": {"objective": "quantile", "alpha": level},
            "CatBoost": {"loss_function": f"Quantile:alpha={level}"},
        }[framework]
    key = "loss_function" if framework == "CatBoost" else "objective"
    return {key: BUILT_IN_OBJECTIVES[objective][FRAMEWORKS.index(framework)]}


def compute_relative_weights(y: np.ndarray, threshold: float, power: int = 2) -> np.ndarray:
    """Return ``max(|y|, threshold) ** -power``, normalised to a mean of 1.

    With ``power=2``, weighted squared error is proportional to ``ScaledSquared(threshold)``.
    """
    weights = np.maximum(np.abs(y), threshold) ** -float(power)
    return weights / weights.mean()


def compute_built_in_weights(framework: str, objective: str, y: np.ndarray) -> np.ndarray | None:
    """Return the weights that turn L1 into MAPE for XGBoost, which has no MAPE objective."""
    if (framework, objective) != ("XGBoost", "MAPE"):
        return None
    return compute_relative_weights(y, threshold=1, power=1)


def fit_built_in_model(framework: str, objective: str, X: Any, y: np.ndarray, **params: Any) -> Any:
    model = make_regressor(framework, **params, **get_built_in_params(framework, objective))
    return model.fit(X, y, sample_weight=compute_built_in_weights(framework, objective, y))


def get_objective_params(framework: str, loss: bl.Loss, y: np.ndarray) -> dict[str, Any]:
    """Return the constructor parameters that select the custom objective for ``loss``."""
    if framework == "CatBoost":
        objective, metric = bl.catboost.objective(loss, y), bl.catboost.metric(loss)
        return {"loss_function": objective, "eval_metric": metric}
    adapter = bl.xgboost if framework == "XGBoost" else bl.lightgbm
    return {"objective": adapter.objective(loss), **adapter.params(loss, y)}


def get_objective_fit_kwargs(framework: str, loss: bl.Loss, y: np.ndarray) -> dict[str, Any]:
    return {"init_model": bl.catboost.initial_model(loss, y)} if framework == "CatBoost" else {}


def get_validation_kwargs(framework: str, X_valid: Any, y_valid: np.ndarray) -> dict[str, Any]:
    """Return the arguments of ``fit`` that pass a validation set."""
    if framework == "LightGBM":
        return {"eval_X": X_valid, "eval_y": y_valid}
    return {"eval_set": [(X_valid, y_valid)], "verbose": False}


def fit_objective(framework: str, loss: bl.Loss, X: Any, y: np.ndarray, **params: Any) -> Any:
    """Fit the custom objective with the parameters of ``make_regressor``."""
    objective_params = get_objective_params(framework, loss, y)
    # On tiny labels, bl.xgboost.params returns the factor for user-defined penalties as reg_lambda.
    penalty_scale = objective_params.get("reg_lambda", 1)
    penalty_names = params.keys() & {"reg_lambda", "reg_alpha", "min_child_weight"}
    penalties = {name: penalty_scale * params[name] for name in penalty_names}
    model = make_regressor(framework, **objective_params | params | penalties)
    return model.fit(X, y, **get_objective_fit_kwargs(framework, loss, y))


def fit_default_objective(
    framework: str, loss: bl.Loss, X: Any, y: np.ndarray, **params: Any
) -> Any:
    """Fit the custom objective with the framework's default parameters, updated by ``params``."""
    model = make_default_regressor(framework, **params | get_objective_params(framework, loss, y))
    return model.fit(X, y, **get_objective_fit_kwargs(framework, loss, y))


def fit_estimator(estimator: Any, table: Table) -> Any:
    """Fit a boostloss estimator, with the validation split as its ``eval_set``."""
    return estimator.fit(table.X, table.y, eval_set=(table.X_valid, table.y_valid), verbose=False)
