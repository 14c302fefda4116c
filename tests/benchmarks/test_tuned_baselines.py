import numpy as np

from benchmarks.tables import Table
from benchmarks.tuned_baselines import Forecasts, tune_forecasts


def test_tuning_selects_model_zero_threshold_and_rounding():
    y = np.resize([0.0, 0.0, 3.0, 10.0], 400)
    table = Table("counts", None, y, None, y, None, y)
    biased, constant = np.where(y > 0, 1.25 * y + 0.1, 2.0), np.ones(400)
    forecasts = {"constant": Forecasts(constant, constant), "biased": Forecasts(biased, biased)}
    assert np.array_equal(tune_forecasts(table, forecasts), y)
