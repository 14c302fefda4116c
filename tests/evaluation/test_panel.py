"""Model columns, loss columns and unknown demand."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

import boostloss as bl
from tests.evaluation.panels import get_scores, shuffle_rows, simulate_panel, to_library

COST_LOSS = bl.from_function(lambda y, p, price: np.maximum(price * (y - p), p - y))
TWO_ROWS = {"unique_id": [1, 1], "ds": [1, 2], "y": [3, 3], "model": [2, 2]}


@pytest.fixture(scope="module")
def forecaster():
    recursive = pytest.importorskip("skforecast.recursive")
    y = pd.Series(np.random.default_rng(0).gamma(5, size=60), name="y")
    forecaster = recursive.ForecasterRecursive(Ridge(), lags=2)
    forecaster.fit(y, store_in_sample_residuals=True)
    return forecaster


def make_frame(*predictions):
    return pd.concat(predictions, axis=1).reset_index(names="ds").assign(unique_id=0, y=5.0)


DF, TRAIN = simulate_panel(20, horizon=(4, 9), history=(8, 20))


@pytest.mark.parametrize("function", [bl.evaluate, bl.compare])
@pytest.mark.parametrize(
    "price",
    [
        pd.Series(["1", "2"]),
        pd.Series(["1", "2"], dtype="string"),
        pd.Series(["1", "2"], dtype="category"),
        pd.Series([1.0, "2"]),
        pl.Series(["1", "2"]),
        pl.Series(["1", "2"], dtype=pl.Categorical),
    ],
)
def test_string_loss_column_raises(function, price):
    frame_type = pd.DataFrame if isinstance(price, pd.Series) else pl.DataFrame
    with pytest.raises(ValueError, match="'price' holds text"):
        function(frame_type(TWO_ROWS | {"price": price}), COST_LOSS)


@pytest.mark.parametrize("dtype", [object, "category", "Int64", bool])
def test_numeric_loss_column_accepts_any_dtype(dtype):
    df = pd.DataFrame(TWO_ROWS | {"price": pd.Series([0, 1], dtype=dtype)})
    assert bl.evaluate(df, COST_LOSS)["model"].tolist() == [0.5]


def test_skforecast_auxiliary_columns_are_not_models(forecaster, library):
    df = make_frame(
        forecaster.predict_interval(3),
        forecaster.predict_bootstrapping(3, n_boot=2),
        forecaster.predict_dist(3, stats.gamma, n_boot=20),
        forecaster.predict_quantiles(3, quantiles=[0.1, 0.9]),
    ).assign(fold=0, level="y", estimator_id="Ridge")
    assert bl.compare(to_library(df, library), "mae").models == ["pred", "all_zeros"]


def test_skforecast_quantile_columns_belong_to_pred(forecaster):
    df = make_frame(forecaster.predict_quantiles(3, quantiles=[0.1, 0.9]))
    expected = [bl.metrics.pinball(df["y"], df[f"q_{q}"], quantile=q) for q in (0.1, 0.9)]
    assert list(bl.evaluate(df, "pinball")["pred"]) == pytest.approx(expected)


def test_bound_is_scored_on_request():
    df = pd.DataFrame({"unique_id": [0], "ds": 0, "y": 1, "pred": 1, "upper_bound": 3})
    assert bl.evaluate(df, "mae", models="upper_bound")["upper_bound"].item() == 2


def test_unknown_rows_are_excluded_and_counted(library):
    unknown = (DF.index % 4 == 1) | (DF["unique_id"] == "s0003")
    df = DF.assign(y=DF["y"].mask(unknown), a=DF["a"].mask(unknown))
    frame, options = (
        to_library(shuffle_rows(df), library),
        {"train_df": TRAIN, "skip_unknown": True},
    )
    result = bl.evaluate(frame, **options)
    known = df[~unknown]
    known = known.assign(
        ds=DF["ds"].min() + pd.to_timedelta(known.groupby("unique_id").cumcount(), "D")
    )
    is_scored = result["unique_id"].to_numpy() != "s0003"
    expected = get_scores(bl.evaluate(known, train_df=TRAIN))
    np.testing.assert_allclose(get_scores(result)[is_scored], expected)
    assert np.isnan(get_scores(result)[~is_scored]).all()
    assert list(result["n_unknown"][:20]) == list(unknown.groupby(DF["unique_id"]).sum())
    comparison = bl.compare(frame, "mae", **options)
    assert comparison.scores["n_undefined"][0] == 1
    assert f"{unknown.sum()} rows of unknown demand" in str(comparison)
    assert comparison.total_bias["a"] == pytest.approx(bl.metrics.bias(known["y"], known["a"]))


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", "level_0", ""])
def test_stored_index_is_scored_only_on_request(name):
    df = DF.assign(**{name: DF.index})
    assert list(bl.evaluate(df, "mae"))[2:] == ["a", "b"]
    assert list(bl.evaluate(df, "mae", models=name))[2:] == [name]


@pytest.mark.parametrize("name", ["h", "fold"])
def test_mlforecast_counters_are_not_models(library, name):
    counted = to_library(DF.assign(**{name: DF.index % 2}), library)
    assert bl.compare(counted, "mae").models == ["a", "b", "all_zeros"]
    assert list(bl.evaluate(counted, "mae", by=name)[name]) == [0, 1]
    assert name in bl.compare(counted, "mae", models=name).models
    assert name in bl.compare(to_library(DF.assign(**{name: 0.5}), library), "mae").models


def test_float32_column_does_not_affect_other_models():
    df = pd.DataFrame({"unique_id": 0, "ds": range(30), "y": 5e6, "a": 5e6 - 1, "r": 5e6 - 2})
    result = bl.evaluate(df.assign(b=np.float32(5e6)), ["nos", "percent_better"], reference="r")
    assert list(result["a"]) == [30, 1]
