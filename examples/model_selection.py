"""Select a model with several scorers in cross_validate, and compare their selections.

python examples/model_selection.py
"""

import argparse

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import TimeSeriesSplit, cross_validate

import boostloss as bl

SCORING = {
    "maape": bl.metrics.scorer("maape"),
    "mae": bl.metrics.scorer("mae"),
    "rmse": bl.metrics.scorer("rmse"),
    "|bias|": bl.metrics.scorer("bias"),
    "spec": bl.metrics.scorer("spec", a1=0.75, a2=0.25),
}


def simulate_daily_sales(day_count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Simulate one product in time order, as SPEC requires. Most sales occur on promotion."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "weekday": np.arange(day_count) % 7,
            "promotion": rng.random(day_count) < 0.15,
            "price": rng.uniform(0.8, 1.2, day_count),
        }
    )
    order_rate = 0.3 * (1 + (X["weekday"] >= 5)) * (1 + 6 * X["promotion"]) / X["price"] ** 2
    return X, rng.poisson(order_rate) * rng.integers(2, 5, day_count)


def cross_validate_models(day_count: int) -> pd.DataFrame:
    """Return each candidate's mean error over time-series folds."""
    regressor = LGBMRegressor(n_estimators=60, num_leaves=6, n_jobs=1, random_state=0, verbose=-1)
    hybrid = 0.7 * bl.MAAPE(threshold="auto") + 0.3 * bl.Squared()
    candidates = {
        "all zeros": DummyRegressor(strategy="constant", constant=0),
        "built-in L2": regressor,
        "MAAPE": bl.BoostedRegressor(regressor, loss=bl.MAAPE()),
        "ScaledSquared": bl.BoostedRegressor(regressor, loss=bl.ScaledSquared()),
        "hybrid": bl.BoostedRegressor(regressor, loss=hybrid),
    }
    X, y = simulate_daily_sales(day_count)
    errors = {}
    for name, model in candidates.items():
        folds = cross_validate(model, X, y, scoring=SCORING, cv=TimeSeriesSplit(4))
        # Scorers follow scikit-learn's convention that greater is better, so errors are negated.
        errors[name] = {metric: -folds[f"test_{metric}"].mean() for metric in SCORING}
    return pd.DataFrame(errors).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=int, default=1500)
    errors = cross_validate_models(parser.parse_args().days)
    print(errors.round(3), end="\n\n")
    for metric, model in errors.idxmin().items():
        print(f"{metric} selects {model}")


if __name__ == "__main__":
    main()
