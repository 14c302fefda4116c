"""Cross-validate models of many series with mlforecast's lag features.

python examples/with_mlforecast.py
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean

import boostloss as bl


def simulate_sales(series_count: int = 60, day_count: int = 150) -> pd.DataFrame:
    """Simulate daily sales of low- and high-volume products, with weekly seasonality."""
    rng = np.random.default_rng(0)
    seasonality = 1 + 0.4 * np.sin(2 * np.pi * np.arange(day_count) / 7)
    rates = (
        rng.lognormal(1, 1.3, (series_count, 1))
        * seasonality
        * rng.gamma(3, 1 / 3, (series_count, day_count))
    )
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"product {i}" for i in range(series_count)], day_count),
            "ds": np.tile(pd.date_range("2024-01-01", periods=day_count), series_count),
            "y": rng.poisson(rates).ravel().astype(float),
        }
    )


def make_forecaster() -> MLForecast:
    params = {"n_estimators": 60, "num_leaves": 12, "n_jobs": 1, "verbose": -1}
    maape = bl.MAAPE(threshold=1)
    return MLForecast(
        models={
            "L2": LGBMRegressor(**params),
            "MAAPE objective": LGBMRegressor(objective=bl.lightgbm.objective(maape), **params),
            "MAAPE": bl.BoostedRegressor(LGBMRegressor(**params), loss=maape),
            "hybrid": bl.BoostedRegressor(
                LGBMRegressor(**params), loss=0.7 * maape + 0.3 * bl.Squared()
            ),
        },
        freq="D",
        lags=[1, 7, 14],
        lag_transforms={1: [RollingMean(28)]},
        date_features=["dayofweek"],
    )


def compare_models() -> bl.Comparison:
    sales = simulate_sales()
    forecasts = make_forecaster().cross_validation(sales, h=7, n_windows=3)
    metrics = {"maape(threshold=1)": bl.MAAPE(threshold=1), "mase": "mase", "msse": "msse"}
    return bl.compare(forecasts, metrics, train_df=sales, seasonality=7)


if __name__ == "__main__":
    print(compare_models())
