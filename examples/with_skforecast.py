"""Backtest recursive forecasts of one series with skforecast.

python examples/with_skforecast.py
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from skforecast.model_selection import TimeSeriesFold, backtesting_forecaster
from skforecast.recursive import ForecasterRecursive

import boostloss as bl


def simulate_revenue(day_count: int = 1000) -> tuple[pd.Series, pd.DataFrame]:
    """Simulate daily revenue and its exogenous features: the weekday and the promotions."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("2022-01-01", periods=day_count)
    exog = pd.DataFrame(
        {"weekday": dates.dayofweek, "promotion": rng.random(day_count) < 0.15}, dates
    )
    season = np.exp(0.6 * np.sin(2 * np.pi * np.arange(day_count) / 365))
    level = 200 * season * (1 + (exog["weekday"] >= 5)) * (1 + 2 * exog["promotion"])
    return (level * rng.lognormal(0, 0.5, day_count)).rename("revenue"), exog.astype(float)


def run_backtest(model: object) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the scores and the forecasts of the last 280 days, made two weeks at a time."""
    y, exog = simulate_revenue()
    return backtesting_forecaster(
        ForecasterRecursive(model, lags=14),
        y,
        TimeSeriesFold(steps=14, initial_train_size=len(y) - 280),
        metric=[bl.metrics.maape, bl.metrics.mase, bl.metrics.bias],
        exog=exog,
        n_jobs=1,
        show_progress=False,
    )


def compare_models() -> pd.DataFrame:
    params = {"n_estimators": 60, "num_leaves": 6, "n_jobs": 1, "verbose": -1}
    models = {
        "L2": LGBMRegressor(**params),
        "L1": LGBMRegressor(objective="l1", **params),
        "MAAPE": bl.BoostedRegressor(LGBMRegressor(**params), loss=bl.MAAPE()),
    }
    return pd.DataFrame({name: run_backtest(model)[0].iloc[0] for name, model in models.items()}).T


if __name__ == "__main__":
    print(compare_models().round(3))
