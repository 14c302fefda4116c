"""Small data sets, and factories of each framework's regressor."""

import numpy as np
import xgboost as xgb
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor

import boostloss as bl

L1_OBJECTIVES = {"xgboost": "reg:absoluteerror", "lightgbm": "l1", "catboost": "MAE"}


def make_lognormal_data(rows=1500, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, np.exp(3 + 0.8 * X[:, 0] + 0.4 * np.sin(2 * X[:, 1]) + noise * rng.normal(size=rows))


def make_zero_inflated_data(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    is_nonzero = 2 * X[:, 0] + rng.logistic(size=rows) > 0
    return X, is_nonzero * (1.0 + rng.poisson(np.exp(1.5 + 0.6 * X[:, 1])))


def make_segmented_data(sizes, rows=1500, fractions=None, noise=0.02):
    rng = np.random.default_rng(0)
    group = rng.choice(len(sizes), rows, p=fractions)
    X = np.column_stack([group, rng.normal(size=(rows, 2))])
    return X, np.array(sizes)[group] * np.exp(noise * rng.normal(size=rows)), group


def make_regressor(framework, rounds=100, **params):
    params = {"n_estimators": rounds, "learning_rate": 0.1, **params}
    if framework == "xgboost":
        return xgb.XGBRegressor(n_jobs=1, **params)
    if framework == "lightgbm":
        return LGBMRegressor(n_jobs=1, verbose=-1, **params)
    params = {"verbose": 0, "border_count": 63, **params}
    return CatBoostRegressor(thread_count=1, allow_writing_files=False, **params)


def make_built_in_model(framework, objective, rounds=100):
    name = "loss_function" if framework == "catboost" else "objective"
    return make_regressor(framework, rounds, **{name: objective})


def make_objective_model(framework, loss, y, rounds=100, **params):
    adapter = getattr(bl, framework)
    if framework == "catboost":
        overrides = {"objective": adapter.objective(loss, y), "eval_metric": adapter.metric(loss)}
    else:
        overrides = {"objective": adapter.objective(loss), **adapter.params(loss, y)}
    return make_regressor(framework, rounds, **overrides | params)


def fit_objective_model(framework, loss, X, y, rounds=100, **params):
    """Fit a custom objective as the manual describes."""
    fit_params = (
        {"init_model": bl.catboost.initial_model(loss, y)} if framework == "catboost" else {}
    )
    return make_objective_model(framework, loss, y, rounds, **params).fit(X, y, **fit_params)


def compute_mean_loss(loss, y, p):
    return loss.value(y, p).mean()
