import pandas as pd
import pytest

from tests.examples.loading import import_example


@pytest.fixture(scope="module")
def solar_power():
    return import_example("solar_power", "lightgbm", "pvanalytics", "pyarrow")


@pytest.fixture(scope="module")
def records(solar_power):
    return solar_power.load_hourly_power()


def test_records_differ_in_capacity_and_use_standard_time(solar_power, records):
    small, large = (solar_power.build_hourly_table(power) for power in records.values())
    assert large["capacity"].min() > 1.4 * small["capacity"].max()
    assert small.index.max() < large.index.min()

    power = records["small"]
    month = power.index.month
    mean_hour = (power * power.index.hour).groupby(month).sum() / power.groupby(month).sum()
    assert abs(mean_hour.loc[4:10].mean() - mean_hour.loc[[11, 12, 1, 2]].mean()) < 0.6


def test_features_have_no_leakage(solar_power, records):
    power = records["large"]
    changed = power.mask(power.index >= "2016-08-20 11:00", 0.123)
    before, after = (
        solar_power.build_hourly_table(series).loc[:"2016-08-20 12:00", solar_power.FEATURES]
        for series in (power, changed)
    )
    assert before.index[-1] == pd.Timestamp("2016-08-20 12:00")
    pd.testing.assert_frame_equal(before, after)


def test_column_losses_match_built_in_objectives(solar_power):
    errors, costs = solar_power.run_backtest(solar_power.TEST_PERIODS[-1:])
    error, cost = errors["all"], costs["all"]
    assert error["BoostedRegressor"] < 1.06 * error["L1, weighted by 1 / capacity"]
    assert error["BoostedRegressor"] < 0.95 * error["clear-sky persistence"]

    for estimator_name in "BoostedRegressor", "BoostedDistribution":
        assert cost[estimator_name] < 1.25 * cost["a quantile model per tariff"]
        assert cost[estimator_name] < 0.8 * cost["L1, ignoring the prices"]

        # A higher shortfall_price lowers the fraction of hours below the bid.
        morning, midday, afternoon = costs.loc[estimator_name, ["morning", "midday", "afternoon"]]
        assert morning > midday > afternoon
        assert afternoon == pytest.approx(costs.loc["ideal", "afternoon"], abs=0.08)
