"""Learn demand from sales that are censored by stock-outs, with a censored loss.

python examples/stock_outs.py

The demand is that of the bakery chain in planner.py, from Kai Günder's dddex package. The stock is
synthetic, so that the demand during each stock-out is known and can score the forecasts. The models
see only the sales, and whether each day sold out.

The censored loss removes part of the downward bias, not all of it: its gradient is zero once a
forecast exceeds the sales, though the demand may have been higher still. Dropping the days that
sold out adds to the bias, since the days that remain are those of low demand.
"""

from datetime import timedelta

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from planner import load_bakery_sales

import boostloss as bl

PARAMS = {"n_estimators": 200, "learning_rate": 0.05, "n_jobs": 1, "verbose": -1}
TEST_PERIOD = timedelta(weeks=12)
FEATURES = ["holiday", "promotion", "weekday", "yesterday", "week_mean", "weekday_mean"]

# On a day that sold out, demand was at least the sales, so a higher forecast has zero loss.
# The keys name LightGBM's objectives for the same errors without censoring.
CENSORED_LOSSES = {
    "l1": bl.from_function(lambda y, p, sold_out: np.where(sold_out & (p > y), 0, abs(p - y))),
    "l2": bl.from_function(lambda y, p, sold_out: np.where(sold_out & (p > y), 0, (p - y) ** 2)),
}


def compute_weekday_mean(daily: pd.Series) -> pd.Series:
    """Return the mean of the same weekday over the previous four weeks."""
    return sum(daily.shift(7 * week) for week in range(1, 5)) / 4


def simulate_stock_outs(bakery: pd.DataFrame) -> pd.DataFrame:
    """Set the stock to 70% to 150% of each weekday's mean demand, and cap the sales at it."""
    expected_demand = bakery.groupby("unique_id")["y"].transform(compute_weekday_mean)
    stock_ratio = np.random.default_rng(0).uniform(0.7, 1.5, len(bakery))
    stock = (expected_demand * stock_ratio).round().clip(lower=1)
    table = bakery.rename(columns={"y": "demand"})
    table["sales"] = np.minimum(table["demand"], stock)
    table["sold_out"] = table["demand"] >= stock
    return table.dropna()


def add_features(table: pd.DataFrame) -> pd.DataFrame:
    """Add features known on the previous day, computed from the sales and never the demand."""
    sales = table.groupby("unique_id")["sales"]
    return table.assign(
        weekday=table["ds"].dt.dayofweek,
        yesterday=sales.shift(1),
        week_mean=sales.transform(lambda daily: daily.shift(1).rolling(7).mean()),
        weekday_mean=sales.transform(compute_weekday_mean),
    ).dropna()


def fit_models(train: pd.DataFrame, objective: str) -> dict[str, LGBMRegressor]:
    """Fit three models to the sales, and an oracle model to the uncensored demand."""
    X, sales, in_stock = train[FEATURES], train["sales"], ~train["sold_out"]

    # sold_out is unknown at forecast time, so it is a loss column and not a feature.
    loss, flags = CENSORED_LOSSES[objective], train[["sold_out"]]
    censored = LGBMRegressor(
        objective=bl.lightgbm.objective(loss, sales, columns=flags),
        **bl.lightgbm.params(loss, sales, columns=flags) | PARAMS,
    )

    def make_built_in_model() -> LGBMRegressor:
        return LGBMRegressor(**PARAMS, objective=objective)

    return {
        "censored loss": censored.fit(X, sales),
        "ignore the stock-outs": make_built_in_model().fit(X, sales),
        "drop the stock-outs": make_built_in_model().fit(X[in_stock], sales[in_stock]),
        "oracle (true demand)": make_built_in_model().fit(X, train["demand"]),
    }


def score_models(series_count: int = 95, day_count: int = 600) -> pd.DataFrame:
    """Return each model's errors against the demand in the last ``TEST_PERIOD``."""
    table = add_features(simulate_stock_outs(load_bakery_sales(series_count, day_count)))
    is_test = table["ds"] > table["ds"].max() - TEST_PERIOD
    train, test = table[~is_test], table[is_test]
    print(f"{train['sold_out'].mean():.0%} of the training rows sold out.")

    rows = {}
    for objective in CENSORED_LOSSES:
        for name, model in fit_models(train, objective).items():
            forecast = model.predict(test[FEATURES])
            rows[objective, name] = {
                "mae": bl.metrics.mae(test["demand"], forecast),
                "rmse": bl.metrics.rmse(test["demand"], forecast),
                "bias": bl.metrics.bias(test["demand"], forecast),
            }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print(score_models().round(3).to_string())
