"""Forecast solar power relative to capacity, and bid under imbalance prices that differ by hour.

python examples/solar_power.py

The measurements are NREL's, from system 50 (SERF East, Golden, Colorado) in the PVDAQ database,
https://data.openei.org/submissions/4568, as the pvanalytics package ships them. They are two
records of that one site, of different years and sizes, which represent two sites of a fleet.

The prices are synthetic.

Each forecast is made one hour before its hour of delivery begins, from the calendar and earlier
readings alone. The weather in pvanalytics is excluded: it was estimated afterwards from satellite
images, so it was not available at bidding time.

The built-in objectives can express both losses. They tie on the relative error, and a quantile
model for each tariff bids better: by about 3% in all, and 10% on the short, larger record. What
boostloss saves is translating a cost into weights or quantile levels, and a model for each price.
"""

from datetime import timedelta
from importlib.metadata import distribution

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import boostloss as bl

PARAMS = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15, "n_jobs": 1, "verbose": -1}
TEST_PERIODS = [("2013-01-01", "2014-01-01"), ("2016-09-01", "2016-10-13")]
POWER_FEATURES = ["latest", "before_latest", "yesterday", "clear_sky", "persistence"]
FEATURES = [*POWER_FEATURES, "clearness", "hour", "day_of_year", "capacity"]

# Cents for each kWh that was bid and not delivered, or delivered and not bid.
TARIFFS = pd.DataFrame(
    {"shortfall_price": [1, 2, 9], "surplus_price": [4, 2, 1]},
    index=["morning", "midday", "afternoon"],
)
TARIFF_HOURS = [0, 10, 14, 24]
PRICE_COLUMNS = list(TARIFFS.columns)

RELATIVE_ERROR = bl.from_function(lambda y, p, capacity: abs(p - y) / capacity)
IMBALANCE_COST = bl.from_function(
    lambda y, p, shortfall_price, surplus_price: np.maximum(
        shortfall_price * (p - y), surplus_price * (y - p)
    )
)


def load_hourly_power() -> dict[str, pd.Series]:
    """Return the mean power of each hour in kW, by record, in local standard time."""
    data_directory = distribution("pvanalytics").locate_file("pvanalytics/data")
    small = pd.read_parquet(data_directory / "system_50_ac_power_2_full_DST.parquet")
    small = small.set_index("measured_on")["ac_power_2"]
    large = pd.read_csv(
        data_directory / "serf_east_15min_ac_power.csv", index_col=0, parse_dates=True
    )

    # This record's clock follows daylight saving time, though its offset says otherwise.
    small = small.tz_localize(None).tz_localize(
        "America/Denver", ambiguous="NaT", nonexistent="NaT"
    )
    small = small[small.index.notna()].tz_convert(large.index.tz)
    return {
        name: watts.tz_localize(None).clip(lower=0).resample("h").mean() / 1000
        for name, watts in {"small": small, "large": large["ac_power"]}.items()
    }


def build_hourly_table(power: pd.Series) -> pd.DataFrame:
    """Return each daylight hour's power and prices, with features known an hour earlier."""
    # No rated capacity comes with the data, so take the peak of the first four weeks.
    first_weeks = power.index < power.index[0] + timedelta(weeks=4)
    capacity = power[first_weeks].max()

    # Estimate clear-sky power as the two-week maximum at this time of day.
    clear_sky = pd.concat([power.shift(24 * day) for day in range(1, 15)], axis=1).max(axis=1)
    is_daylight = clear_sky > 0.05 * capacity
    clearness = (power / clear_sky).where(is_daylight).clip(upper=1).shift(2)
    table = pd.DataFrame(
        {
            "y": power,
            "latest": power.shift(2),  # The preceding hour is incomplete at forecast time.
            "before_latest": power.shift(3),
            "yesterday": power.shift(24),
            "clear_sky": clear_sky,
            "clearness": clearness,
            "persistence": clear_sky * clearness.ffill(),
            "hour": power.index.hour,
            "day_of_year": power.index.dayofyear,
            "capacity": capacity,
            "tariff": pd.cut(power.index.hour, TARIFF_HOURS, right=False, labels=TARIFFS.index),
        }
    )
    table = table[is_daylight & ~first_weeks].dropna(subset="y")
    return table.join(TARIFFS, on="tariff")


def split_table(table: pd.DataFrame, start: str, end: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training rows before ``start``, and the test rows from ``start`` to ``end``."""
    return table[table.index < start], table[(table.index >= start) & (table.index < end)]


def predict_power(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Return each method's forecasts, to be scored by their error relative to capacity."""
    X, y, X_test = train[FEATURES], train["y"], test[FEATURES]
    regressor = bl.BoostedRegressor(LGBMRegressor(**PARAMS), RELATIVE_ERROR).fit(X, y)
    weighted = LGBMRegressor(**PARAMS, objective="l1").fit(X, y, sample_weight=1 / X["capacity"])

    def divide_by_capacity(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: X[name] / X["capacity"] for name in POWER_FEATURES})

    rescaled = LGBMRegressor(**PARAMS, objective="l1").fit(divide_by_capacity(X), y / X["capacity"])
    capacity_factor = rescaled.predict(divide_by_capacity(X_test))
    return pd.DataFrame(
        {
            "BoostedRegressor": regressor.predict(X_test),
            "L1, weighted by 1 / capacity": weighted.predict(X_test),
            "L1 on power / capacity": capacity_factor * X_test["capacity"],
            "clear-sky persistence": test["persistence"],
        }
    )


def predict_bids(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Return each method's bids, to be scored by their imbalance cost."""
    X, y, X_test = train[FEATURES], train["y"], test[FEATURES]
    columns = FEATURES + PRICE_COLUMNS
    regressor = bl.BoostedRegressor(LGBMRegressor(**PARAMS), IMBALANCE_COST).fit(train[columns], y)

    # The distribution is trained without prices, so changing them needs no refit.
    distribution_model = bl.BoostedDistribution(LGBMRegressor(**PARAMS)).fit(X, y)

    # The optimal bid is the quantile at this level, so a few prices need only a few models.
    levels = test["surplus_price"] / (test["surplus_price"] + test["shortfall_price"])
    quantile_bids = np.empty(len(test))
    for level in levels.unique():
        model = LGBMRegressor(**PARAMS, objective="quantile", alpha=level).fit(X, y)
        quantile_bids[levels == level] = model.predict(X_test[levels == level])

    median = LGBMRegressor(**PARAMS, objective="l1").fit(X, y)
    return pd.DataFrame(
        {
            "BoostedRegressor": regressor.predict(test[columns]),
            "BoostedDistribution": distribution_model.predict(test[columns], loss=IMBALANCE_COST),
            "a quantile model per tariff": quantile_bids,
            "L1, ignoring the prices": median.predict(X_test),
        },
        index=test.index,
    )


def run_backtest(test_periods: list[tuple[str, str]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table of the forecasts' errors, and one of the bids' costs."""
    table = pd.concat(
        build_hourly_table(power).assign(record=name) for name, power in load_hourly_power().items()
    )
    periods = [split_table(table, start, end) for start, end in test_periods]
    test = pd.concat(test for _, test in periods)
    y = test["y"]

    errors = {}
    for name, p in pd.concat(predict_power(*period) for period in periods).items():
        error = pd.Series(100 * RELATIVE_ERROR.value(y, p, columns=test), test.index)
        errors[name] = {"all": error.mean(), **error.groupby(test["record"]).mean()}

    costs = {}
    for name, bid in pd.concat(predict_bids(*period) for period in periods).items():
        cost = pd.Series(IMBALANCE_COST.value(y, bid, columns=test), test.index)
        costs[name] = {
            "all": cost.mean(),
            **cost.groupby(test["record"]).mean(),
            **(y < bid).groupby(test["tariff"]).mean().loc[TARIFFS.index],
        }
    costs["ideal"] = dict(TARIFFS["surplus_price"] / TARIFFS.sum(axis=1))
    return pd.DataFrame(errors).T, pd.DataFrame.from_dict(costs, orient="index")


if __name__ == "__main__":
    errors, costs = run_backtest(TEST_PERIODS)
    print("Mean absolute error, in percent of capacity")
    print(errors.round(2).to_string())
    print("\nImbalance cost in cents per hour, and by tariff the fraction of hours below the bid")
    print(costs.round(3).to_string(na_rep=""))
