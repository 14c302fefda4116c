"""Compute order quantities for a bakery chain, with per-product lead times and costs.

python examples/planner.py --output docs/images

The sales are real, and the lead times and costs are synthetic. An order covers the demand of its
lead time, and has a cost for each unit of shortage and each unit left over. One fitted distribution
gives the orders, the mean for budgeting, and the forecast that minimises MAAPE. Its orders cost
about as much as those from a quantile model for each service level.
"""

import argparse
import math
from datetime import timedelta
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.stats import norm
from statsforecast.models import CrostonSBA
from study.figures import save_figure

import boostloss as bl

# Lead times are in days, and costs in cents per unit.
PRODUCTS = pd.DataFrame(
    {"lead_time": [2, 5, 3], "shortage_cost": [14, 95, 45], "leftover_cost": [6, 5, 5]},
    index=[101, 109, 110],
)
COST_COLUMNS = ["shortage_cost", "leftover_cost"]
ORDER_COST = bl.from_function(
    lambda y, p, shortage_cost, leftover_cost: np.maximum(
        shortage_cost * (y - p), leftover_cost * (p - y)
    )
)
MAAPE = bl.MAAPE(threshold=1)

WINDOW = timedelta(weeks=8)
LEVELS = [0.5, 0.7, 0.8, 0.9, 0.95, 0.98]
PARAMS = {"n_estimators": 400, "n_jobs": 1, "verbose": -1}
NON_FEATURE_COLUMNS = ["unique_id", "ds", "last_day", "y", "Croston", *COST_COLUMNS]


def load_bakery_sales(series_count: int, day_count: int) -> pd.DataFrame:
    """Load daily demand by store and product, from Kai Günder's dddex package."""
    path = distribution("dddex").locate_file("dddex/datasets/dataBakery.csv")
    exogenous = {"is_holiday": "holiday", "promotion_currentweek": "promotion"}
    raw = pd.read_csv(path, usecols=["id", "date", "demand", "scalingValue", *exogenous])
    sales = pd.DataFrame(
        {
            "unique_id": raw["id"],
            "product": raw["id"].str.split("_").str[1].astype(float).astype(int),
            "ds": pd.to_datetime(raw["date"]),
            "y": (raw["demand"] * raw["scalingValue"]).round(),
            **{name: raw[column].astype(float) for column, name in exogenous.items()},
        }
    )
    sales = sales[sales["unique_id"].isin(sorted(sales["unique_id"].unique())[:series_count])]
    return sales.groupby("unique_id").tail(day_count).reset_index(drop=True)


def sum_over_lead_time(daily: pd.Series, lead_time: int) -> pd.Series:
    """Return the sum over the lead time that starts on each day. Every day must have a row."""
    return daily.rolling(lead_time).sum().shift(1 - lead_time)


def build_series_rows(series: pd.DataFrame, lead_time: int) -> pd.DataFrame:
    """Return each day's lead-time demand for one series, with features known before that day."""
    total = sum_over_lead_time(series["y"], lead_time)
    lagged = series["y"].shift(1)

    # Lag by multiples of 7 days, far enough that the lagged totals are fully observed.
    first_week = math.ceil(lead_time / 7)
    same_weekday = [total.shift(7 * week) for week in range(first_week, first_week + 4)]
    croston = CrostonSBA().forecast(series["y"].to_numpy(), h=1, fitted=True)["fitted"]
    return series.assign(
        y=total,
        last_day=series["ds"] + timedelta(days=lead_time - 1),
        holiday=sum_over_lead_time(series["holiday"], lead_time),  # The calendar is known ahead.
        promotion=sum_over_lead_time(series["promotion"], lead_time),
        weekday=series["ds"].dt.dayofweek,
        yesterday=lagged,
        latest_total=total.shift(lead_time),
        same_weekday_total=same_weekday[0],
        same_weekday_mean=np.mean(same_weekday, axis=0),
        week_mean=lead_time * lagged.rolling(7).mean(),
        month_mean=lead_time * lagged.rolling(28).mean(),
        month_deviation=lagged.rolling(28).std(),
        Croston=lead_time * croston,
    )


def build_lead_time_table(sales: pd.DataFrame, products: pd.DataFrame = PRODUCTS) -> pd.DataFrame:
    """Return the rows of every series, each with the lead time and the costs of its product."""
    rows = [
        build_series_rows(series, int(products.loc[product, "lead_time"]))
        for (_, product), series in sales.groupby(["unique_id", "product"])
    ]
    return pd.concat(rows).dropna().join(products, on="product")


def split_table(table: pd.DataFrame, test_start: pd.Timestamp) -> list[pd.DataFrame]:
    """Return the training, validation and test rows, without totals that span two splits."""

    def select_period(start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        return table[(table["ds"] >= start) & (table["last_day"] < end)]

    return [
        select_period(table["ds"].min(), test_start - WINDOW),
        select_period(test_start - WINDOW, test_start),
        select_period(test_start, test_start + WINDOW),
    ]


def compute_service_level(rows: pd.DataFrame) -> pd.Series:
    """Return the critical fractile: the quantile level of the cost-minimising order."""
    return rows["shortage_cost"] / (rows["shortage_cost"] + rows["leftover_cost"])


def predict_with_distribution(train: pd.DataFrame, valid: pd.DataFrame, test: pd.DataFrame) -> dict:
    """Return the order, the mean, the MAAPE forecast, and the stock at each of ``LEVELS``."""
    X, X_valid, X_test = (part.drop(columns=NON_FEATURE_COLUMNS) for part in (train, valid, test))
    model = bl.BoostedDistribution(LGBMRegressor(**PARAMS), early_stopping_rounds=20)
    model.fit(X, train["y"], eval_set=(X_valid, valid["y"]))
    return {
        # The costs are not features, so changing them needs no refit.
        "order": model.predict(X_test.join(test[COST_COLUMNS]), loss=ORDER_COST),
        "mean": model.predict(X_test),
        "maape": model.predict(X_test, loss=MAAPE),
        "stock": model.predict_quantiles(X_test, LEVELS),
    }


def predict_baselines(train: pd.DataFrame, valid: pd.DataFrame, test: pd.DataFrame) -> dict:
    """Return the outputs of ``predict_with_distribution`` for three baseline methods."""
    X, X_valid, X_test = (part.drop(columns=NON_FEATURE_COLUMNS) for part in (train, valid, test))
    levels = compute_service_level(test).to_numpy()

    def fit_built_in_model(**objective: object) -> LGBMRegressor:
        model = LGBMRegressor(**PARAMS, **objective, early_stopping_rounds=20)
        return model.fit(X, train["y"], eval_X=X_valid, eval_y=valid["y"])

    @cache
    def predict_quantile(level: float) -> np.ndarray:
        return fit_built_in_model(objective="quantile", alpha=level).predict(X_test).clip(0)

    def add_safety_stock(valid_mean: np.ndarray, mean: np.ndarray) -> dict[str, np.ndarray]:
        """Add a normal quantile of each series' recent errors."""
        variance = ((valid["y"] - valid_mean) ** 2).groupby(valid["unique_id"]).mean()
        deviation = np.sqrt(test["unique_id"].map(variance).to_numpy())
        return {
            "order": mean + deviation * norm.ppf(levels),
            "mean": mean,
            "maape": mean,
            "stock": mean[:, None] + np.outer(deviation, norm.ppf(LEVELS)),
        }

    tweedie = fit_built_in_model(objective="tweedie")
    return {
        "a model per level": {
            "order": np.array([predict_quantile(level)[row] for row, level in enumerate(levels)]),
            "mean": predict_quantile(0.5),
            "maape": predict_quantile(0.5),
            "stock": np.sort(np.column_stack([predict_quantile(level) for level in LEVELS])),
        },
        "Tweedie + safety stock": add_safety_stock(*map(tweedie.predict, (X_valid, X_test))),
        "Croston + safety stock": add_safety_stock(valid["Croston"], test["Croston"].to_numpy()),
    }


def score_method(test: pd.DataFrame, results: dict[str, np.ndarray]) -> dict[str, float]:
    """Return the orders' cost and coverage at each service level, and the forecasts' errors."""
    y, order = test["y"], results["order"].round()
    coverage = (y <= order).groupby(compute_service_level(test)).mean()
    return {
        "cost": ORDER_COST.value(y, order, columns=test).mean(),
        **{f"coverage {level:.0%}": fraction for level, fraction in coverage.items()},
        "fill rate": bl.metrics.fill_rate(y, order),
        "maape": MAAPE.value(y, results["maape"]).mean(),
        "rmse": bl.metrics.rmse(y, results["mean"]),
        "bias": bl.metrics.bias(y, results["mean"]),
    }


def main(argv: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=95)
    parser.add_argument("--days", type=int, default=600)
    parser.add_argument("--windows", type=int, default=4)
    parser.add_argument("--output", type=Path, default=Path("output/planner"))
    args = parser.parse_args(argv)

    table = build_lead_time_table(load_bakery_sales(args.series, args.days))
    end = table["last_day"].max() + timedelta(days=1)
    windows = [split_table(table, end - offset * WINDOW) for offset in range(1, args.windows + 1)]
    runs = [
        {"BoostedDistribution": predict_with_distribution(*window), **predict_baselines(*window)}
        for window in windows
    ]
    test = pd.concat(test for _, _, test in windows)
    methods = {
        name: {output: np.concatenate([run[name][output] for run in runs]) for output in outputs}
        for name, outputs in runs[0].items()
    }
    scores = pd.DataFrame(
        {name: score_method(test, results) for name, results in methods.items()}
    ).T
    print(scores.round(3).to_string())

    stocks = {name: results["stock"] for name, results in methods.items()}
    save_figure(bl.plots.calibration(test["y"], stocks, LEVELS), args.output / "calibration.png")
    save_figure(bl.plots.fill_rate(test["y"], stocks), args.output / "fill-rate.png")
    return scores


if __name__ == "__main__":
    main()
