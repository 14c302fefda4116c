import numpy as np
import pytest

import boostloss as bl
from tests.examples.loading import import_example

pytestmark = pytest.mark.usefixtures("no_output_files")


@pytest.fixture(scope="module")
def example():
    return import_example("with_skforecast", "skforecast", "lightgbm")


def test_backtest_ranks_maape_model_first(example):
    scores = example.compare_models()
    assert scores.loc["MAAPE", "maape"] < scores.loc[["L1", "L2"], "maape"].min()
    assert scores.loc["MAAPE", "bias"] < scores.loc["L2", "bias"]


def test_backtest_metrics_match_definitions(example):
    regressor = example.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1)
    scores, forecasts = example.run_backtest(bl.BoostedRegressor(regressor))
    y = example.simulate_revenue()[0].to_numpy()
    errors = np.abs(y[-280:] - forecasts["pred"].to_numpy())
    naive_errors = np.abs(np.diff(y[14:-280]))  # skforecast drops the first window of lags.
    assert scores["maape"][0] == pytest.approx(np.arctan(errors / y[-280:]).mean())
    assert scores["mase"][0] == pytest.approx(errors.mean() / naive_errors.mean())
