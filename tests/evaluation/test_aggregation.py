"""Means, medians, square roots, series weights and nearly flat histories."""

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from tests.evaluation.panels import get_scores, shuffle_rows, simulate_panel, to_library

HISTORY_LENGTH, HORIZON = 60, 7
SCENARIOS = ["low noise", "single sale", "tiny sale", "large and flat", "exact naive"]


def simulate_trials(scenario, trial_count, series_count=100, flat_count=3, are_equal=False):
    """Return Poisson panels in which the first series have nearly flat histories.

    The models "good" and "bad" are the true mean with 10% and 50% noise, or both with 30%.
    """
    rng = np.random.default_rng(0)
    shape = (trial_count, series_count, HISTORY_LENGTH + HORIZON)
    means = rng.gamma(2, 2.5, (*shape[:2], 1))
    if scenario == "large and flat":
        means *= rng.lognormal(0, 2, means.shape)
        means[:, :flat_count] = 1e4
    y = rng.poisson(means, shape).astype(float)
    noises = rng.normal(size=(2, *means.shape))
    noise_scales = (0.3, 0.3) if are_equal else (0.1, 0.5)
    good, bad = (
        means * (1 + noise_scale * noise)
        for noise_scale, noise in zip(noise_scales, noises, strict=True)
    )
    flat = y[:, :flat_count, :HISTORY_LENGTH]
    if scenario in ("single sale", "tiny sale"):
        flat[:] = 0
        flat[..., 20] = 1 if scenario == "single sale" else 0.01
    elif scenario != "none":
        flat[:] = means[:, :flat_count] * (1 + 1e-4 * rng.normal(size=flat.shape))
    # On the flat series alone, the bad model is the more accurate.
    if not are_equal and scenario != "none":
        bad[:, :flat_count] = means[:, :flat_count]
        good[:, :flat_count] = 1.3 * means[:, :flat_count]
    if scenario == "exact naive":
        y[:, :flat_count, HISTORY_LENGTH:] = means[:, :flat_count]
    trials, series, times = np.indices(shape).reshape(3, -1)
    values = {"y": y, "good": good, "bad": bad}
    frame = pd.DataFrame(
        {"unique_id": trials * series_count + series, "ds": times, "trial": trials}
        | {name: np.broadcast_to(array, shape).ravel() for name, array in values.items()}
    )
    return frame[times >= HISTORY_LENGTH], frame[times < HISTORY_LENGTH]


DF, TRAIN = simulate_panel(60, horizon=(3, 8), history=(4, 20))
METRICS = ["mae", "mape", "mase"]
PER_SERIES = bl.evaluate(DF, METRICS, train_df=TRAIN)
WEIGHTS = pd.Series(np.arange(60.0), sorted(set(DF["unique_id"])), name="weight")


def make_one_step_backtest():
    """Return series with different numbers of cutoffs, and their history."""
    df, train = simulate_panel(15, horizon=(5, 12), times=np.arange(21))
    df, train = (frame.assign(y=frame["y"] + 1) for frame in (df, train))
    return df.assign(cutoff=df["ds"] - 1), pd.concat([train, df])


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_flat_histories_do_not_change_best_model(scenario):
    df, history = simulate_trials(scenario, 40)
    leads = bl.compare(df, ["msse", "rmsse", "mase"], train_df=history, by="trial").leads
    assert (leads["best"] == "good").groupby(leads["metric"]).mean().min() >= 0.95


@pytest.mark.parametrize("scenario", ["none", "low noise", "single sale"])
def test_false_positive_rate_with_flat_histories(scenario):
    df, history = simulate_trials(scenario, 600, series_count=30, are_equal=True)
    assert bl.compare(df, "msse", train_df=history, by="trial").leads["is_clear"].mean() <= 0.06


def test_flat_histories_are_counted_unless_agg_is_mean(library):
    df, history = (
        to_library(shuffle_rows(frame.drop(columns="trial")), library)
        for frame in simulate_trials("low noise", 1)
    )
    robust = bl.compare(df, "msse", train_df=history)
    assert "3 nearly flat down-weighted" in str(robust)
    assert robust.scores["n_dominant"].item() == 0

    unweighted = bl.compare(df, "msse", train_df=history, agg="mean")
    expected = bl.evaluate(df, "msse", train_df=history)["good"].mean()
    assert unweighted.scores["good"].item() == pytest.approx(expected)
    assert unweighted.ranks["bad"].item() == 1
    assert f"dominated by {unweighted.scores['n_dominant'].item()} series" in str(unweighted)


def test_robust_score_is_independent_of_other_models_and_unit():
    df, history = (frame.drop(columns="trial") for frame in simulate_trials("single sale", 1))
    expected = bl.compare(df, "msse", train_df=history).scores["good"].item()
    df, history = (frame.assign(y=frame["y"] / 1e6) for frame in (df, history))
    scores = bl.compare(df.assign(good=df["good"] / 1e6), "msse", train_df=history).scores
    assert scores["good"].item() == pytest.approx(expected)


@pytest.mark.parametrize("by", [None, "store", "step", "cutoff", "ds", "demand_class"])
def test_series_are_counted_once_across_cutoffs(library, by):
    rows = [(name, cutoff + 1, cutoff) for name in "abc" for cutoff in range(3)]
    df = pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff"]).assign(store=1, model=2.0)
    df = to_library(df.assign(y=np.where((df["unique_id"] == "a") & (by is None), 0, 1)), library)
    options = {"by": by, "agg": "mean", "models": "model"}
    for result in (bl.evaluate(df, "mape", **options), bl.compare(df, "mape", **options).scores):
        assert set(result["n_series"]) == {3}
        assert set(result["n_undefined"]) == {int(by is None)}


@pytest.mark.parametrize("agg", ["mean", "median"])
def test_undefined_scores_are_counted(library, agg):
    result = bl.evaluate(to_library(DF, library), METRICS, train_df=TRAIN, agg=agg)
    grouped = PER_SERIES.groupby("metric")
    assert list(result.columns) == ["metric", "a", "b", "n_series", "n_undefined"]
    np.testing.assert_allclose(get_scores(result), grouped[["a", "b"]].agg(agg))
    assert list(result["n_series"]) == [60] * 3
    assert list(result["n_undefined"]) == list(60 - grouped["a"].count())
    assert result["n_undefined"][1] > 0


@pytest.mark.parametrize("agg", ["mean", "median"])
def test_aggregate_by_class_and_column(library, agg):
    df = to_library(shuffle_rows(DF.assign(shelf=DF["unique_id"].str[-1] < "5")), library)
    result = bl.evaluate(df, METRICS, train_df=TRAIN, by=["shelf", "demand_class"], agg=agg)
    labelled = PER_SERIES.merge(bl.classify_demand(TRAIN))
    labelled["shelf"] = labelled["unique_id"].str[-1] < "5"
    grouped = labelled.groupby(["metric", "shelf", "demand_class"])
    keys = list(zip(result["metric"], result["shelf"], result["demand_class"], strict=True))
    assert sorted(keys) == sorted(grouped.groups)
    np.testing.assert_allclose(get_scores(result), grouped[["a", "b"]].agg(agg).loc[keys])
    assert list(result["n_series"]) == list(grouped.size().loc[keys])


@pytest.mark.parametrize("form", ["dict", "series", "frame", "column"])
def test_series_weights(library, form):
    df = DF.assign(price=DF["unique_id"].map(WEIGHTS)) if form == "column" else DF
    weights = {
        "dict": WEIGHTS.to_dict(),
        "series": WEIGHTS[::-1],
        "frame": to_library(shuffle_rows(WEIGHTS.rename_axis("unique_id").reset_index()), library),
        "column": "price",
    }[form]
    result = bl.evaluate(
        to_library(shuffle_rows(df), library), METRICS, train_df=TRAIN, weights=weights
    )
    expected = [
        np.average(rows[["a", "b"]], axis=0, weights=WEIGHTS[rows["unique_id"]])
        for _, rows in PER_SERIES.dropna().groupby("metric")
    ]
    assert "price" not in result.columns
    np.testing.assert_allclose(get_scores(result), expected)


def test_cutoffs_in_weights_groups_and_classes():
    df = pd.DataFrame({"unique_id": "a", "cutoff": [1, 4], "ds": [2, 5], "y": [1, 5], "m": 0})
    train = pd.DataFrame({"unique_id": "a", "ds": range(5), "y": [2, 2, 1, 0, 0]})
    weights = pd.DataFrame({"unique_id": "a", "cutoff": [4, 1], "weight": [3, 1]})
    assert list(bl.evaluate(df, "mae", weights=weights)["m"]) == [4]
    assert list(bl.evaluate(df, "mae", by="unique_id")["m"]) == [3]
    assert list(bl.evaluate(df, "mae", by="cutoff")["m"]) == [1, 5]
    classes = bl.evaluate(df, "mae", train_df=train, by="demand_class")
    assert list(classes["demand_class"]) == ["smooth", "intermittent"]


def test_compare_matches_evaluate():
    options = {"train_df": TRAIN, "weights": WEIGHTS, "seasonality": 2}
    actual = bl.compare(DF, METRICS, **options).scores
    expected = bl.evaluate(DF.assign(all_zeros=0), METRICS, **options)
    pd.testing.assert_frame_equal(
        actual.drop(columns=["zero_wins", "n_flat", "n_dominant"]), expected
    )


@pytest.mark.parametrize("agg", ["mean", "median"])
@pytest.mark.parametrize("metric", ["rmse", "rmspe", "rmsle"])
def test_root_is_applied_after_pooling_cutoffs(library, metric, agg):
    df, _ = make_one_step_backtest()
    by_series = bl.evaluate(df.drop(columns="cutoff"), metric)[["a", "b"]]
    result = bl.evaluate(to_library(shuffle_rows(df), library), metric, agg=agg)
    np.testing.assert_allclose(get_scores(result)[0], by_series.agg(agg))


def test_rmsse_uses_cutoff_scales_and_series_weights():
    df, sales = make_one_step_backtest()
    squares = bl.evaluate(df, "msse", train_df=sales).groupby("unique_id")["a"].mean()
    weights = pd.Series(range(15), squares.index)
    squares = squares.dropna()  # One history is constant.
    result = bl.evaluate(df, "rmsse", train_df=sales, weights=weights, agg="mean")
    assert result["a"].item() == pytest.approx(
        np.average(squares**0.5, weights=weights[squares.index])
    )


def test_default_agg_applies_root_last():
    df, sales = make_one_step_backtest()
    options = {"metrics": ["mse", "msse", "rmse", "rmsse"], "train_df": sales}
    for result in (
        bl.compare(df, **options).scores,
        bl.evaluate(df.assign(shop=1), by="shop", **options),
        bl.evaluate(df.assign(price=df.index // 40), weights="price", **options),
    ):
        np.testing.assert_allclose(get_scores(result)[2:], np.sqrt(get_scores(result)[:2]))


def test_history_weights_match_formula():
    """The naive MSEs are 0.01 to 64, so the lower quartile is 4 and the threshold is 0.4."""
    changes = np.array([0.1, 1, 2, 3, 4, 5, 6, 7, 8])
    ids = np.arange(changes.size)
    history = pd.DataFrame({"unique_id": ids.repeat(2), "ds": np.tile([0, 1], ids.size)})
    history["y"] = history["ds"] * changes.repeat(2)
    df = pd.DataFrame({"unique_id": ids, "ds": 2, "y": 0, "model": 1})
    expected = np.average(1 / changes**2, weights=np.minimum(changes**2 / 0.4, 1) ** 2)
    scores = bl.compare(df, "msse", train_df=history).scores
    assert scores["model"].item() == pytest.approx(expected)
