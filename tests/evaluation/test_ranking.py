"""Ranks, the significance test, dominant series and bias checks."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata, ttest_rel
from sklearn.metrics import r2_score

import boostloss as bl
from benchmarks.significance import (
    EQUAL_MAE_DISTRIBUTIONS,
    IDENTICAL_DISTRIBUTIONS,
    METRICS,
    compute_rejection_rates,
    draw_unequal_errors,
)
from boostloss.evaluation.ranking import compute_rank_range
from tests.evaluation.panels import shuffle_rows, simulate_panel, to_library

RANDOM_DF, TRAIN = simulate_panel(600, horizon=(4, 4), history=(20, 20))
MEANS = RANDOM_DF["unique_id"].map(TRAIN.groupby("unique_id")["y"].mean())
DF = RANDOM_DF.assign(a=MEANS, b=1.3 * MEANS)
BOUNDS = ["lead_low", "lead_high"]


def test_ranks_match_scipy():
    values = np.random.default_rng(0).choice([0, 1, 2, np.inf, np.nan], (7, 3, 50))
    for actual, method in zip(compute_rank_range(values), ["min", "max"], strict=True):
        np.testing.assert_array_equal(actual, rankdata(values, method, axis=0, nan_policy="omit"))


def test_sklearn_score_ranks_descending():
    assert (
        bl.compare(RANDOM_DF.assign(b=RANDOM_DF["y"]), r2_score, agg="pooled").ranks["b"].item()
        == 1
    )


def test_bias_checks_split_by_history():
    slow = MEANS.median() >= MEANS
    checks = bl.compare(RANDOM_DF, "mae", train_df=TRAIN).checks
    expected = [
        bl.metrics.bias(rows["y"], rows["b"])
        for rows in (RANDOM_DF, RANDOM_DF[slow], RANDOM_DF[~slow])
    ]
    np.testing.assert_allclose(
        checks["b"], [*expected, RANDOM_DF["y"][RANDOM_DF["b"] == 0].sum() / RANDOM_DF["y"].sum()]
    )


def test_bias_checks_without_history_are_unbiased():
    rng = np.random.default_rng(0)
    rates = rng.gamma(1, 0.3, 20_000)
    df = pd.DataFrame({"unique_id": range(20_000), "ds": 0, "y": rng.poisson(rates), "m": rates})
    assert bl.compare(df, "mse").checks["m"].abs().max() < 0.1


def test_dominant_series_are_counted_per_group():
    errors = np.ones((4, 100))
    errors[1, 7], errors[2, :4], errors[3, :20] = 100, 100, 100
    df = pd.DataFrame({"unique_id": range(400), "ds": 5, "y": 0, "a": 0.5, "b": errors.ravel()})
    df = pd.concat(df.assign(store=df.index // 100, cutoff=cutoff) for cutoff in range(3))
    scores = bl.compare(df, ["mae", "bias"], by="store").scores
    assert list(scores["n_dominant"]) == [0, 1, 3, 0] + [0] * 4


@pytest.mark.parametrize("series", [10, 13, 30])
@pytest.mark.parametrize("errors", IDENTICAL_DISTRIBUTIONS)
def test_false_positive_rate_with_identical_distributions(errors, series):
    assert (
        compute_rejection_rates(IDENTICAL_DISTRIBUTIONS[errors], METRICS, series, trials=2000).max()
        <= 0.06
    )


@pytest.mark.parametrize("errors", EQUAL_MAE_DISTRIBUTIONS)
def test_false_positive_rate_with_skewed_differences(errors):
    assert (
        compute_rejection_rates(
            EQUAL_MAE_DISTRIBUTIONS[errors], ["mae"], series_count=10, trials=20_000
        ).max()
        <= 0.06
    )


def test_true_difference_is_detected():
    assert (
        compute_rejection_rates(
            draw_unequal_errors, ["mae", "rmse", "wape"], series_count=50, trials=500
        ).min()
        > 0.9
    )


def test_interval_contains_paired_t_interval():
    scores = bl.evaluate(DF, "mae")
    expected = ttest_rel(scores["b"], scores["a"]).confidence_interval()
    lead = bl.compare(DF, "mae").leads.iloc[0]
    assert list(lead[["best", "runner_up", "is_clear"]]) == ["a", "b", True]
    assert lead["lead_size"] == pytest.approx((scores["b"] - scores["a"]).mean())
    assert lead["lead_low"] < expected.low < expected.high < lead["lead_high"]
    assert list(lead[BOUNDS]) == pytest.approx(expected, abs=0.1 * np.ptp(expected))


def test_ratio_interval_matches_delta_method():
    gains = (DF["b"] - DF["y"]).abs() - (DF["a"] - DF["y"]).abs()
    gains, demand = (column.groupby(DF["unique_id"]).sum() for column in (gains, DF["y"]))
    size = gains.sum() / demand.sum()
    error = (gains - size * demand).sem() / demand.mean()
    bounds = bl.compare(DF, "wape").leads.loc[0, BOUNDS]
    assert list(bounds) == pytest.approx([size - 1.96 * error, size + 1.96 * error], abs=error / 3)


def test_interval_is_invariant_to_ids_order_unit_and_repeats():
    expected = bl.compare(DF, "rmse").leads[BOUNDS]
    renamed = shuffle_rows(DF).assign(unique_id=DF["unique_id"].str[::-1])
    repeated = pd.concat(DF.assign(cutoff=cutoff) for cutoff in range(3))
    for df in (renamed, repeated):
        np.testing.assert_allclose(bl.compare(df, "rmse").leads[BOUNDS], expected)
    in_tonnes = DF.assign(**DF[["y", "a", "b"]] / 1e6)
    np.testing.assert_allclose(1e6 * bl.compare(in_tonnes, "rmse").leads[BOUNDS], expected)


def test_groups_are_tested_independently():
    df = DF.assign(shelf=np.digitize(DF.index // 4, [9, 30, 51, 300]))
    actual = bl.compare(df, "rmse", by="shelf").leads[BOUNDS]
    separate = [
        bl.compare(rows[DF.columns], "rmse").leads[BOUNDS] for _, rows in df.groupby("shelf")
    ]
    np.testing.assert_allclose(actual, pd.concat(separate))
    assert list(actual["lead_low"].isna()) == [True, False, False, False, False]


@pytest.mark.filterwarnings("error")
def test_constant_difference_has_zero_width_interval():
    df = pd.DataFrame({"unique_id": range(10), "ds": 0, "y": 9, "a": 9.1, "b": 9.3})
    assert list(bl.compare(df, "mae").leads.loc[0, BOUNDS]) == pytest.approx([0.2, 0.2])


def test_no_test_below_ten_series():
    assert "tested over series" in str(bl.compare(DF[:40], "mse"))
    assert "lead" not in str(bl.compare(DF[:36], "mse")).lower()


def test_tie_or_undefined_metric_has_no_best_model(library):
    df = to_library(DF.assign(y=DF["y"] * (DF.index % 4 > 0), b=DF["a"] * (1 + 1e-15)), library)
    comparison = bl.compare(df, ["mse", "mape"])
    assert pd.isna([*comparison.leads["best"], *comparison.leads["runner_up"]]).all()
    assert not comparison.leads["is_clear"].any()
    assert "lead" not in str(comparison)
    assert "all zeros ties for first" in str(bl.compare(DF.assign(a=0, b=99), "mse"))


def test_dominant_count_ignores_baseline():
    df = pd.DataFrame({"unique_id": range(100), "ds": 0, "y": [1000] + [1] * 99})
    assert bl.compare(df.assign(model=df["y"] + 1), "mae").scores["n_dominant"].item() == 0


def test_unserved_demand_includes_negative_forecasts():
    df = pd.DataFrame({"unique_id": 0, "ds": range(3), "y": [1, 2, 5], "model": [0, -1, 4]})
    checks = bl.compare(df, "mae").checks.set_index("metric")
    assert checks.loc["demand on zeros", "model"] == pytest.approx(3 / 8)
