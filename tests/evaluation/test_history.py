"""Naive references, scales, unknown values and new series."""

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import assert_same_scores, shuffle_rows, simulate_panel, to_library

DF, TRAIN = simulate_panel(20, horizon=(4, 9), history=(8, 20))


def test_naive_reference_by_step_is_seasonal():
    frame = pd.DataFrame({"unique_id": 0, "ds": range(12), "y": [1, 5, 9] * 4, "m": 0})
    df = frame[7:].assign(y=frame["y"] * 2)
    result = bl.evaluate(df, "relmae", train_df=frame[:6], seasonality=3, by="step")
    assert list(result["m"]) == [2] * 5


def test_constant_history_up_to_rounding_gives_nan():
    df, train = simulate_panel(1, history=(3, 3))
    train["y"] = [0.3, 0.1 + 0.2, 0.3]
    assert bl.evaluate(df, ["mase", "rmsse"], train_df=train)["a"].isna().all()
    assert np.isnan(bl.metrics.mase(df["y"], df["a"], y_train=train["y"]))


def test_naive_reference_is_seasonal_across_gap():
    df, train = simulate_panel(horizon=(8, 8))
    weekly = train.groupby("unique_id").tail(7)
    df["a"] = np.concatenate([np.resize(y, 8) for _, y in weekly.groupby("unique_id")["y"]])
    late = df.groupby("unique_id").tail(5)
    result = bl.evaluate(late, "relmae", train_df=train, seasonality=7)
    np.testing.assert_allclose(result["a"].dropna(), 1)


def test_unknown_values_keep_seasonal_alignment():
    train = pd.DataFrame({"unique_id": 0, "ds": range(7), "y": [None, 1, 4, 2, 0, None, 6]})
    df = pd.DataFrame({"unique_id": 0, "ds": [7, 8], "y": [3, 3], "m": 0})
    result = bl.evaluate(df, ["mase", "relmae"], train_df=train, seasonality=2, skip_unknown=True)
    assert list(result["m"]) == pytest.approx([3 / (11 / 3), 3 / 2])  # The reference is 2, 6.
    classes = bl.classify_demand(train, skip_unknown=True)
    assert (classes["adi"].item(), classes["n_unknown"].item()) == (5 / 4, 2)


def test_from_first_sale_trims_leading_zeros(library):
    trimmed = TRAIN[TRAIN.groupby("unique_id")["y"].cumsum() > 0]
    assert len(trimmed) < len(TRAIN)
    result = bl.evaluate(
        DF, train_df=to_library(shuffle_rows(TRAIN), library), from_first_sale=True
    )
    assert_same_scores(result, bl.evaluate(DF, train_df=trimmed))
    classes = bl.classify_demand(TRAIN, from_first_sale=True).dropna(ignore_index=True)
    pd.testing.assert_frame_equal(classes, bl.classify_demand(trimmed))


@pytest.mark.parametrize("new", ["s0000", "s0007", "s0019"])
@pytest.mark.parametrize("cutoff", [False, True])
def test_new_series_is_undefined(new, cutoff):
    df, train = DF, TRAIN[TRAIN["unique_id"] != new]
    if cutoff:
        df, train = DF.assign(cutoff=TRAIN["ds"].max()), pd.concat([train, DF])
    metrics = ["msse", "relmae", "percent_better"]
    result, complete = (bl.evaluate(df, metrics, train_df=t, seasonality=2) for t in (train, TRAIN))
    is_new = result["unique_id"] == new
    assert result.loc[is_new, "a"].isna().all()
    assert_same_scores(result[~is_new], complete[~is_new])
    classes = bl.evaluate(df, "mae", train_df=train, by="demand_class")
    assert classes.iloc[-1][["demand_class", "n_series"]].tolist() == ["new", 1]


def test_unscored_series_is_ignored(library):
    other = TRAIN[:4].assign(unique_id="other", y=np.nan, ds=TRAIN["ds"].max() - pd.Timedelta("5h"))
    train = to_library(pd.concat([other, TRAIN]), library)
    assert_same_scores(bl.evaluate(DF, train_df=train), bl.evaluate(DF, train_df=TRAIN))
