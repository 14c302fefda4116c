"""``evaluate`` and ``classify_demand`` against reference implementations."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import median_absolute_error

import boostloss as bl
from tests.evaluation.panels import (
    assert_same_scores,
    get_scores,
    shuffle_rows,
    simulate_panel,
    to_library,
)
from tests.metrics import oracles
from tests.sample_losses import AUTODIFF_LOSSES, FUNCTIONS, NAMED

ALL_METRICS = {
    name: bl.metrics.as_metric(name, threshold=1) if name.startswith("scaled") else name
    for name in bl.metrics.names()
}


def assert_matches_oracle(result, windows, seasonality):
    """Compare ``result`` with the oracle on ``windows``: pairs of forecasts and history."""
    for model in "ab":
        rows = [
            oracles.compute_scores(w["y"], w[model], history_y["y"], seasonality)
            for w, history_y in windows
        ]
        actual = result[model].to_numpy().reshape(len(ALL_METRICS), -1)
        for name, values in zip(ALL_METRICS, actual, strict=True):
            np.testing.assert_allclose(values, [r[name] for r in rows], atol=1e-9, err_msg=name)


_, TRAIN = simulate_panel(60, horizon=(3, 8), history=(4, 20))


@pytest.mark.parametrize(("seed", "library"), list(enumerate(["pandas", "polars"] * 3)))
def test_ragged_shuffled_panel_matches_oracle(library, seed):
    df, train = simulate_panel(12, horizon=(1, 11), history=(1, 14), seed=seed)
    seasonality = 1 + seed % 3
    frames = [to_library(shuffle_rows(frame), library) for frame in (df, train)]
    result = bl.evaluate(frames[0], ALL_METRICS, train_df=frames[1], seasonality=seasonality)
    assert type(result) is type(frames[0])
    assert list(result.columns) == ["unique_id", "metric", "a", "b"]
    assert list(result["unique_id"][:12]) == sorted(set(df["unique_id"]))
    windows = [(w, train[train["unique_id"] == name]) for name, w in df.groupby("unique_id")]
    assert_matches_oracle(result, windows, seasonality)


@pytest.mark.parametrize("seasonality", [1, 3])
def test_history_ends_at_each_cutoff(library, seasonality):
    full, _ = simulate_panel(5, horizon=(16, 24))
    days = full["ds"].unique()
    folds = [
        full[(full["ds"] > days[k]) & (full["ds"] <= days[k + 4])].assign(cutoff=days[k])
        for k in (1, 2, 7, 9, 18)
    ]
    df = pd.concat(folds)
    train = full.assign(y=full["y"].mask(full["ds"] > days[18]))  # The future may be unknown.
    result = bl.evaluate(
        to_library(shuffle_rows(df), library),
        ALL_METRICS,
        train_df=to_library(train, library),
        seasonality=seasonality,
    )
    assert list(result.columns) == ["unique_id", "cutoff", "metric", "a", "b"]
    groups = df.groupby(["unique_id", "cutoff"])
    keys = zip(result["unique_id"], result["cutoff"], strict=True)
    assert list(keys)[: len(groups)] == [key for key, _ in groups]
    windows = [(w, full[(full["unique_id"] == s) & (full["ds"] <= c)]) for (s, c), w in groups]
    assert_matches_oracle(result, windows, seasonality)


@pytest.mark.parametrize(("library", "horizon"), [("pandas", (28, 28)), ("polars", (1, 40))])
def test_scores_are_independent_of_block_layout(library, horizon):
    df, train = simulate_panel(2000, horizon=horizon, history=(10, 40))
    evaluate = partial(
        bl.evaluate, metrics=ALL_METRICS, train_df=to_library(train, library), seasonality=7
    )
    complete = evaluate(to_library(df, library))
    assert_same_scores(evaluate(to_library(shuffle_rows(df), library)), complete)
    subset = evaluate(df[df["unique_id"].str.endswith("00")])
    np.testing.assert_allclose(get_scores(subset), get_scores(complete)[::100], atol=1e-9)


def test_point_metrics_match_utilsforecast(library):
    reference_losses = pytest.importorskip("utilsforecast.losses")
    df, train = (
        to_library(f.assign(y=f["y"] + 1), library) for f in simulate_panel(20, history=(30, 40))
    )
    factors = {"mae": 1, "mse": 1, "rmse": 1, "mape": 1, "nd": 1, "smape": 2, "cfe": -1}
    options = {
        "mase": {"seasonality": 2, "train_df": train},
        "rmsse": {"seasonality": 2, "train_df": train},
    }
    for name in [*factors, *options]:
        expected_scores = get_scores(
            getattr(reference_losses, name)(df, ["a", "b"], **options.get(name, {}))
        )
        actual_scores = get_scores(bl.evaluate(df, name, train_df=train, seasonality=2))
        defined = np.isfinite(expected_scores)
        assert defined.mean() > 0.8
        np.testing.assert_allclose(
            actual_scores[defined], factors.get(name, 1) * expected_scores[defined]
        )
    actual_scores = get_scores(bl.evaluate(df, "relmae", reference="b"))
    np.testing.assert_allclose(
        actual_scores, get_scores(reference_losses.rmae(df, ["a", "b"], baseline="b"))
    )


def test_partials_losses_and_functions_as_metrics():
    df, train = simulate_panel(4, horizon=(3, 8))
    loss = (0.7 * bl.MAAPE() + 0.3 * bl.Squared()).asymmetric(under=2)
    metrics = [
        partial(bl.metrics.spec, a1=0.5),
        partial(bl.metrics.mase, seasonality=2),
        loss,
        median_absolute_error,
    ]
    result = bl.evaluate(shuffle_rows(df), metrics, train_df=train, seasonality=3, models="a")
    names = ["spec(a1=0.5)", "mase(seasonality=2)", loss.name, "median_absolute_error"]
    assert list(result["metric"].unique()) == names
    for name, rows in df.groupby("unique_id"):
        y, p, history_y = rows["y"], rows["a"], train.loc[train["unique_id"] == name, "y"]
        expected = [
            metrics[0](y, p),
            metrics[1](y, p, y_train=history_y),
            loss.resolve(df["y"]).value(y, p).mean(),  # One scale for the whole frame.
            median_absolute_error(y, p),
        ]
        np.testing.assert_allclose(result.loc[result["unique_id"] == name, "a"], expected)


@pytest.mark.parametrize("loss", [*NAMED, *AUTODIFF_LOSSES, *FUNCTIONS], ids=repr)
def test_loss_as_metric(loss):
    df, _ = simulate_panel(12, horizon=(3, 8))
    df = df.assign(y=df["y"] + 1, a=df["y"] + 1.2, b=df["b"] + 0.5)
    expected = loss.value(df["y"], df["b"])
    assert bl.metrics.as_metric(loss)(df["y"], df["b"]) == pytest.approx(expected.mean())
    by_series = pd.Series(expected).groupby(df["unique_id"]).mean()
    np.testing.assert_allclose(bl.evaluate(df, loss)["b"], by_series)
    assert bl.compare(df, loss).ranks["a"].item() == 1


def test_out_of_domain_label_is_undefined_and_forecast_is_infinite():
    df = pd.DataFrame({"unique_id": range(3), "ds": 0, "y": [-2, 1, 9], "a": 1, "b": [1, 1, -3]})
    result = bl.compare(df, [bl.Tweedie(), "rmsle"])
    assert list(result.scores["b"]) == [np.inf, np.inf]
    assert list(result.scores["n_undefined"]) == list(result.ranks["a"]) == [1, 1]


def test_custom_function_receives_sorted_copy():
    def get_first_label(y, p):
        value, y[:] = y[0], -1
        return value

    df, _ = simulate_panel()
    for frame in (df, shuffle_rows(df)):
        before = frame.copy()
        assert list(bl.evaluate(frame, get_first_label)["b"]) == list(
            df.groupby("unique_id")["y"].first()
        )
        pd.testing.assert_frame_equal(frame, before)


def test_default_metrics_depend_on_inputs():
    df, train = simulate_panel()
    assert set(bl.evaluate(df, train_df=train)["metric"]) == set(ALL_METRICS) - {"nd"}
    assert {"mase", "relmae"}.isdisjoint(bl.evaluate(df)["metric"])
    assert {"mase", "relmae"} & set(bl.evaluate(df, reference="b")["metric"]) == {"relmae"}


def test_all_zero_demand_gives_nan():
    df, train = (frame.assign(y=0) for frame in simulate_panel())
    result = bl.evaluate(df, ["mae", "mape", "scaled_mse", "mase"], train_df=train, agg="mean")
    assert list(result["a"].isna()) == [False, True, True, True]
    assert list(result["n_undefined"]) == [0, 6, 6, 6]


def test_no_pyarrow_or_framework_is_imported():
    code = """
import sys
sys.modules["pyarrow"] = None
import boostloss as bl
from panels import to_library, simulate_panel
for library in ("pandas", "polars"):
    df, train = (to_library(frame, library) for frame in simulate_panel())
    bl.evaluate(df, train_df=train, by="demand_class")
    repr(bl.compare(df, train_df=train))
    bl.classify_demand(train)
assert not {"scipy", "sklearn", "numba", "xgboost", "lightgbm", "catboost"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parent)


def test_classify_demand_matches_single_series(library):
    result = bl.classify_demand(to_library(shuffle_rows(TRAIN), library))
    assert list(result.columns) == ["unique_id", "adi", "cv2", "demand_class"]
    demand = TRAIN.groupby("unique_id")["y"]
    sizes = TRAIN["y"].mask(TRAIN["y"] == 0).groupby(TRAIN["unique_id"])
    np.testing.assert_allclose(result["adi"], demand.size() / sizes.count().replace(0, np.nan))
    np.testing.assert_allclose(result["cv2"], sizes.var(ddof=0) / sizes.mean() ** 2, atol=1e-12)
    assert list(result["demand_class"]) == list(demand.agg(bl.metrics.demand_class))
