"""Explain the full forecast of a BoostedRegressor with SHAP, in each framework.

python examples/with_shap.py

When labels can be zero, a forecast has three parts: ``estimator_`` predicts the value of a
non-zero label, the zero classifier ``gate_`` predicts whether it is zero, and the table
``decision_`` combines them. Explaining ``estimator_`` alone misses whatever causes the zeros.
"""

import numpy as np
import pandas as pd
import shap
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor

import boostloss as bl

REGRESSORS = {
    "XGBoost": XGBRegressor(n_estimators=60, learning_rate=0.1, max_depth=3, n_jobs=1),
    "LightGBM": LGBMRegressor(n_estimators=60, num_leaves=8, n_jobs=1, verbose=-1),
    "CatBoost": CatBoostRegressor(
        iterations=60,
        learning_rate=0.1,
        depth=3,
        thread_count=1,
        allow_writing_files=False,
        silent=True,
    ),
}
BACKGROUND_ROW_COUNT = 100
EXPLAINED_ROW_COUNT = 100


def simulate_revenue(
    row_count: int = 1500, has_zeros: bool = True
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate revenue that promotions double. Rain affects only P(y = 0), and noise nothing."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "price": rng.uniform(1, 4, row_count),
            "promotion": rng.integers(0, 2, row_count),
            "rain": rng.integers(0, 2, row_count),
            "noise": rng.normal(size=row_count),
        }
    )
    revenue = 900 / X["price"] ** 2 * (1 + X["promotion"]) * rng.lognormal(0, 0.2, row_count)
    is_closed = rng.random(row_count) < np.where(X["rain"], 0.8, 0.05)
    return X, revenue.mask(is_closed & has_zeros, 0)


def explain_forecast(
    model: bl.BoostedRegressor, X: pd.DataFrame, background: pd.DataFrame
) -> shap.Explanation:
    """Return contributions in the labels' units. With the base value, they sum to the forecast.

    The base value is the mean forecast for ``background``, of which SHAP keeps up to 100 rows.
    The parts of a forecast multiply, so their own SHAP values cannot be summed, and SHAP has to
    call ``predict`` itself. With up to ten features it tries every subset of them. With more it
    samples, and the contributions still sum to the forecast.
    """
    return shap.Explainer(model.predict, background, seed=0)(X, silent=True)


def explain_margin(model: bl.BoostedRegressor, X: pd.DataFrame) -> shap.Explanation:
    """Return contributions to the margin of ``estimator_`` alone, which is much faster.

    With the log link, contribution ``s`` multiplies its prediction plus ``shift_`` by ``exp(s)``.
    """
    return shap.TreeExplainer(model.estimator_)(X)


def compute_importances(explanation: shap.Explanation) -> pd.Series:
    """Return each feature's mean absolute SHAP value, normalised to sum to 1."""
    mean_abs_values = np.abs(explanation.values).mean(axis=0)
    return pd.Series(mean_abs_values / mean_abs_values.sum(), explanation.feature_names)


def compare_explanations() -> pd.DataFrame:
    X, y = simulate_revenue()
    explained = X.head(EXPLAINED_ROW_COUNT)
    background = X.sample(BACKGROUND_ROW_COUNT, random_state=0)
    rows = {}
    for name, regressor in REGRESSORS.items():
        model = bl.BoostedRegressor(regressor, loss=bl.MAAPE(), link="log").fit(X, y)
        rows[name, "full forecast"] = compute_importances(
            explain_forecast(model, explained, background)
        )
        rows[name, "estimator_ alone"] = compute_importances(explain_margin(model, explained))
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print("Mean absolute SHAP values, normalised to sum to 1")
    print(compare_explanations().round(3))
