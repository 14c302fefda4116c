"""The optimal forecast of each metric on a panel, as docs/metrics.md states it."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.stats import lognorm

import boostloss as bl

pytestmark = pytest.mark.parametrize("horizon", [1, 3, 7, 28])
SERIES_COUNT, HISTORY_LENGTH = 4000, 40
SKEWED = lognorm(1, scale=100)
MEAN_METRICS = [
    "mse",
    "msse",
    "rmse",
    "rmsse",
    "nrmse",
    "relmse",
    "relrmse",
    "bias",
    "tracking_signal",
]
MEDIAN_METRICS = ["mae", "wape", "mase", "relmae"]


@cache
def make_panel(horizon, sparse):
    """Return ten units on one day in ten, or log-normal demand, with constant forecasts."""
    rng, length = np.random.default_rng(0), HISTORY_LENGTH + horizon
    ids, days = np.divmod(np.arange(SERIES_COUNT * length), length)
    y = 10.0 * (rng.random(ids.size) < 0.1) if sparse else SKEWED.rvs(ids.size, random_state=rng)
    levels = {"low": 0.25, "mean": 1, "double": 2, "sale": 10, "high": 20}
    if not sparse:
        levels = {"low": 25, "median": 100, "mean": SKEWED.mean(), "high": SKEWED.ppf(0.9)}
    frame = pd.DataFrame({"unique_id": ids, "ds": days, "y": y})
    return frame[days >= HISTORY_LENGTH].assign(**levels), frame[days < HISTORY_LENGTH]


def find_best_models(metrics, horizon, sparse=True, **options):
    df, history = make_panel(horizon, sparse)
    return set(bl.compare(df, metrics, train_df=history, **options).leads["best"])


@pytest.mark.parametrize("sparse", [True, False])
def test_squared_errors_select_mean(horizon, sparse):
    assert find_best_models(MEAN_METRICS, horizon, sparse) == {"mean"}
    assert find_best_models(["rmse", "rmsse"], horizon, sparse, agg="pooled") == {"mean"}


def test_absolute_errors_select_median(horizon):
    assert find_best_models(MEDIAN_METRICS, horizon, sparse=False) == {"median"}
    assert find_best_models(MEDIAN_METRICS, horizon) == {"all_zeros"}


def test_relative_errors_select_low_forecasts(horizon):
    assert find_best_models(["mape", "rmspe", "scaled_mse"], horizon, sparse=False) <= {
        "low",
        "all_zeros",
    }
    assert find_best_models(["maape", "smape", "scaled_mae"], horizon) == {"all_zeros"}
    assert find_best_models(partial(bl.metrics.scaled_mse, threshold=5), horizon) == {"low"}
    assert find_best_models("rmsle", horizon) == {"low"}  # 11 ** 0.1 - 1 is 0.27.


def test_short_horizons_select_zeros(horizon):
    mean_of_roots = find_best_models(["rmse", "rmsse"], horizon, agg="mean")
    assert mean_of_roots == {"mean" if horizon == 28 else "all_zeros"}
    if horizon != 7:
        assert find_best_models(["spec", "pis", "cfe"], horizon) == {
            "mean" if horizon > 7 else "all_zeros"
        }
    assert find_best_models("msse", horizon, agg="median") == {
        "all_zeros" if horizon < 7 else "mean"
    }


def test_shortage_metrics_select_high_forecasts(horizon):
    assert find_best_models("maape_strict", horizon) == {"sale"}
    assert find_best_models(["nos", "nosp", "fill_rate"], horizon, sparse=False) == {"high"}
    # On sparse series, every forecast that covers a whole sale ties for first.
    ranks = bl.compare(make_panel(horizon, True)[0], ["nos", "nosp", "fill_rate"]).ranks
    assert (ranks[["sale", "high"]] == 1).all(axis=None)
    assert (ranks["double"] == 3).all()


def test_quantile_metrics_select_true_quantiles(horizon):
    losses = [partial(f, quantile=0.9) for f in (bl.metrics.pinball, bl.metrics.scaled_pinball)]
    assert find_best_models(losses, horizon, sparse=False) == {"high"}
    bounds = {
        f"{model}-{side}-80": SKEWED.ppf(0.5 + sign * half)
        for model, half in {"narrow": 0.25, "right": 0.4, "wide": 0.48}.items()
        for side, sign in (("lo", -1), ("hi", 1))
    }
    df, history = make_panel(horizon, False)
    metrics = ["coverage", "interval_score", "msis", "wql"]
    assert set(bl.compare(df.assign(**bounds), metrics, train_df=history).leads["best"]) == {
        "right"
    }
