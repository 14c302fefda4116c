import pandas as pd
import pytest

from tests.examples.loading import import_example


@pytest.fixture(scope="module")
def stock_outs():
    return import_example("stock_outs", "dddex", "lightgbm", "statsforecast")


def test_features_have_no_leakage(stock_outs):
    table = stock_outs.simulate_stock_outs(stock_outs.load_bakery_sales(3, 200))
    assert (table["sales"] == table["demand"])[~table["sold_out"]].all()
    assert 0.2 < (table["sales"] < table["demand"]).mean() < 0.6

    day = table["ds"].iloc[100]
    changed = table.assign(
        demand=0, sold_out=False, sales=table["sales"] + 1000 * (table["ds"] >= day)
    )
    before, after = (
        rows.loc[rows["ds"] <= day, stock_outs.FEATURES]
        for rows in map(stock_outs.add_features, (table, changed))
    )
    pd.testing.assert_frame_equal(before, after)


def test_censored_loss_reduces_bias(stock_outs):
    scores = stock_outs.score_models(series_count=30, day_count=400)
    for objective in "l1", "l2":
        censored, ignored, dropped, oracle = scores.loc[objective, "bias"]
        assert max(ignored, dropped) + 0.015 < censored < oracle
        censored, ignored, dropped, oracle = scores.loc[objective, "rmse"]
        assert censored < 1.05 * min(ignored, dropped)
