"""Synthetic problems: label distributions crossed with commonly tuned hyperparameters."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

DISTRIBUTIONS = ["lognormal", "levels", "panel", "counts", "narrow", "signed", "zeros"]
NOISE_LEVELS = [0.0, 0.02, 0.1, 0.3, 0.8]
TEST_ROW_COUNT = 4000


class Problem(NamedTuple):
    description: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    params: dict[str, Any]

    def get_params(self, framework: str) -> dict[str, Any]:
        """Return the hyperparameters under the names that ``framework`` uses."""
        params = dict(self.params)
        if framework == "XGBoost":
            params["enable_categorical"] = True
        elif framework == "LightGBM":
            if "max_depth" in params:
                params["num_leaves"] = min(2 ** params["max_depth"], 100)
            if "min_child_weight" in params:
                params["min_child_samples"] = params.pop("min_child_weight")
            params.pop("monotone_constraints", None)  # Its L1 and quantile objectives allow none.
            params["subsample_freq"] = int("subsample" in params)
        else:
            # Symmetric trees have no minimum leaf size, and CatBoost has no L1 penalty.
            params = {k: params[k] for k in params.keys() - {"min_child_weight", "reg_alpha"}}
            if "colsample_bytree" in params:
                params["rsm"] = params.pop("colsample_bytree")
            if "monotone_constraints" in params:
                params["monotone_constraints"] = list(params["monotone_constraints"])
            params["cat_features"] = ["series"] if "series" in self.X else None
        return params


def generate_problem(seed: int, index: int) -> Problem:
    rng = np.random.default_rng([seed, index])
    distribution, noise = DISTRIBUTIONS[index % len(DISTRIBUTIONS)], float(rng.choice(NOISE_LEVELS))
    row_count = int(500 * 40 ** rng.random())
    X, y, detail = _generate_data(rng, distribution, noise, row_count + TEST_ROW_COUNT)
    if has_outliers := rng.random() < 0.2:
        # Sentinel values or unit errors, in the training rows only.
        outlier_indices = rng.choice(row_count, row_count // 100, replace=False)
        values = y[outlier_indices]
        corruptions = 99_999_999 + 0 * values, 1000 * values, values / 1000, 0 * values
        y[outlier_indices] = corruptions[rng.integers(len(corruptions))]
    params = _sample_params(rng, row_count, X.shape[1])
    description = f"{distribution} {detail}, noise {noise}, {row_count} rows"
    description += ", 1% outliers" if has_outliers else ""
    return Problem(description, X[:row_count], y[:row_count], X[row_count:], y[row_count:], params)


def _generate_data(
    rng: np.random.Generator, distribution: str, noise: float, row_count: int
) -> tuple[pd.DataFrame, np.ndarray, str]:
    Z = rng.normal(size=(row_count, 5))
    X = pd.DataFrame(Z, columns=list("abcde"))
    signal = 0.6 * Z[:, 0] + 0.4 * np.sin(2 * Z[:, 1]) + 0.2 * Z[:, 2] * Z[:, 3]
    errors = noise * (
        rng.normal(size=row_count) if rng.random() < 0.6 else rng.gumbel(0, 0.8, row_count)
    )
    scale = 10 ** rng.uniform(-1, 4)
    if distribution == "lognormal":
        strength = rng.uniform(0.5, 2.5)
        return X, scale * np.exp(strength * signal + errors), f"x{strength:.1f}"
    if distribution == "levels":
        group_count = rng.integers(2, 5)
        group_scales = np.cumprod(10 ** rng.uniform(0.7, 6 / group_count, group_count))
        group = rng.choice(group_count, row_count, p=rng.dirichlet([3] * group_count))
        strength = rng.choice([0, 0.3, 1])
        X["level"] = group
        detail = f"{np.round(group_scales / group_scales[0]).astype(int).tolist()} x{strength}"
        return X, group_scales[group] * np.exp(strength * signal + errors), detail
    if distribution == "narrow":
        relative_spread = 10 ** rng.uniform(-2.5, -1)
        return X, scale * np.exp(relative_spread * (signal + errors)), f"{relative_spread:.1%}"
    if distribution == "signed":
        offset = rng.uniform(-1, 1.5)
        return X, scale * (signal + offset + errors), f"about {offset:.1f}"
    if distribution == "zeros":
        intercept, coefficient = rng.uniform(-1.5, 1.5), rng.choice([1, 3, 30])
        is_nonzero = (
            coefficient * (Z[:, 4] + 0.5 * Z[:, 0] + intercept) + rng.logistic(size=row_count) > 0
        )
        return X, is_nonzero * scale * np.exp(signal + errors), f"{1 - is_nonzero.mean():.0%}"
    group_count = int(rng.choice([10, 40, 150]))
    series = rng.integers(group_count, size=row_count)
    low, high = (
        (-1, 5) if distribution == "panel" else (rng.uniform(-1, 0.5), rng.uniform(0.6, 2.5))
    )
    series_scale = 10 ** rng.uniform(low, high, group_count)[series]
    series_features = rng.choice(["ids", "a past mean", "both"])
    if series_features != "a past mean":
        X["series"] = pd.Categorical(series)
    if series_features != "ids":
        X["past_mean"] = series_scale * np.exp(0.1 * rng.normal(size=row_count))
    y = series_scale * np.exp(0.5 * signal + errors)
    detail = f"of {group_count} series by {series_features}"
    return X, y if distribution == "panel" else rng.poisson(y) * 1.0, detail


def _sample_params(rng: np.random.Generator, row_count: int, column_count: int) -> dict[str, Any]:
    search_space = {
        "max_depth": [2, 3, 4, 8],
        "min_child_weight": [size for size in (5, 20, 100, 300) if size <= row_count / 15],
        "subsample": [0.5, 0.8],
        "colsample_bytree": [0.5, 0.8],
        "reg_lambda": [0.1, 10, 100],
        "reg_alpha": [0.1, 1, 10],
        "monotone_constraints": [(1,) + (0,) * (column_count - 1)],
    }
    params = {
        name: values[rng.integers(len(values))]
        for name, values in search_space.items()
        if rng.random() < 0.25
    }
    learning_rate = float(rng.choice([0.03, 0.05, 0.1, 0.1, 0.2, 0.3]))
    return {
        "learning_rate": learning_rate,
        "n_estimators": 200 if learning_rate < 0.1 else 120,
        **params,
    }
