"""The selection of quantiles and intervals for each metric."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import boostloss as bl
from boostloss import metrics
from tests.evaluation.panels import get_scores, shuffle_rows, simulate_panel, to_library

POINT_DF, TRAIN = simulate_panel(20, horizon=(3, 8), history=(20, 30))
DF = POINT_DF.assign(
    **{
        f"{model}-{side}-{level}": POINT_DF[model] + sign * level / 50
        for model in "ab"
        for level in (80, 95)
        for side, sign in (("lo", -1), ("hi", 1))
    }
)


def test_quantile_metrics_match_utilsforecast(library):
    reference_losses = pytest.importorskip("utilsforecast.losses")
    df, train = to_library(DF, library), to_library(TRAIN, library)
    names = ["pinball", "scaled_pinball", "coverage", "interval_score"]
    result = bl.evaluate(
        to_library(shuffle_rows(DF), library), names, train_df=train, seasonality=2
    )
    assert list(result.columns) == ["unique_id", "metric", "a", "b"]
    lows = {model: f"{model}-lo-95" for model in "ab"}
    expected = {
        "pinball(quantile=0.025)": reference_losses.quantile_loss(df, lows, 0.025),
        "scaled_pinball(quantile=0.025)": reference_losses.scaled_quantile_loss(
            df, lows, 2, train, 0.025
        ),
        "coverage(level=80)": reference_losses.coverage(df, ["a", "b"], 80),
        "interval_score(level=95)": reference_losses.winkler_score(df, ["a", "b"], 95),
    }
    assert len(set(result["metric"])) == 4 + 4 + 2 + 2
    for name, expected_scores in expected.items():
        actual_scores = get_scores(result)[result["metric"].to_numpy() == name]
        np.testing.assert_allclose(actual_scores, get_scores(expected_scores))


@pytest.mark.parametrize(
    "columns", [("m-lo-80.0", "m-hi-80.0"), ("m-q-10", "m-q-90"), ("m_ql0.1", "m_ql0.9")]
)
def test_model_with_only_quantiles(columns):
    df = POINT_DF.rename(columns=dict(zip("ab", columns, strict=True)))
    result = bl.evaluate(df, ["pinball", "coverage", "fill_rate"], agg="pooled")
    y, low, high = POINT_DF["y"], POINT_DF["a"], POINT_DF["b"]
    assert dict(zip(result["metric"], result["m"], strict=True)) == pytest.approx(
        {
            "pinball(quantile=0.1)": metrics.pinball(y, low, quantile=0.1),
            "pinball(quantile=0.9)": metrics.pinball(y, high, quantile=0.9),
            "coverage(level=80)": metrics.coverage(y, low, high),
            "fill_rate(quantile=0.9)": metrics.fill_rate(y, high),
        }
    )
    with pytest.raises(ValueError, match="no point forecast"):
        bl.evaluate(df, "mae")


def test_median_is_fallback_point_forecast():
    df = POINT_DF.rename(columns={"a": "m-median", "b": "m-q-95"})
    result = bl.evaluate(df, ["mae", "pinball", "coverage"], agg="pooled").set_index("metric")["m"]
    assert result["mae"] == pytest.approx(2 * result["pinball(quantile=0.5)"])
    assert result["coverage(quantile=0.95)"] == pytest.approx(
        (POINT_DF["y"] <= POINT_DF["b"]).mean()
    )


def test_explicit_quantile_selects_column():
    metric = partial(metrics.pinball, quantile=0.9)
    for df, column in ((DF, "a-hi-80"), (POINT_DF, "a")):
        actual = bl.evaluate(df, metric, agg="pooled")["a"].item()
        assert actual == pytest.approx(metric(df["y"], df[column]))
    with pytest.raises(ValueError, match=r"its quantiles are \[0.025, 0.1, 0.9, 0.975\]"):
        bl.evaluate(DF, partial(metrics.pinball, quantile=0.7))


def test_coverage_ranks_by_distance_from_level():
    bounds = {"fair-lo-80": 1, "fair-hi-80": 8, "wide-lo-80": 0, "wide-hi-80": 99}
    df = POINT_DF[:100].assign(y=np.arange(100) % 10, **bounds).drop(columns="b")
    result = bl.compare(df, "coverage", agg="pooled")
    np.testing.assert_array_equal(get_scores(result.ranks, result.models), [[np.nan, 1, 2, 3]])
    assert result.scores["n_undefined"].item() == 0


def test_wql_and_msis_match_gluonts(library):
    """The values are those of GluonTS 0.17's Evaluator, with seasonality=2 and alpha=0.2."""
    history_y = [3, 0, 5, 2, 8, 1, 4, 6, 20, 35, 18, 40, 22, 31, 25, 38]
    train = pd.DataFrame({"unique_id": np.repeat([0, 1], 8), "ds": [*range(8)] * 2, "y": history_y})
    df = pd.DataFrame(
        {
            "unique_id": np.repeat([0, 1], 3),
            "ds": [8, 9, 10] * 2,
            "y": [2, 9, 0, 19, 45, 12],
            "m-lo-80": [1, 1, 1, 15, 25, 16],
            "m-median": [3, 4, 3, 22, 36, 24],
            "m-hi-80": [6, 7, 5, 30, 42, 33],
        }
    )
    options = {"metrics": ["wql", "msis"], "train_df": train, "seasonality": 2}
    by_series = bl.evaluate(to_library(shuffle_rows(df), library), **options)
    assert list(by_series["m"]) == pytest.approx([0.5454545, 0.2096491, 5.2941176, 7.9333333])
    summary = bl.evaluate(to_library(df, library), agg="mean", **options)
    assert list(summary["metric"]) == ["wql", "msis(level=80)"]
    assert list(summary["m"]) == pytest.approx([0.2521072797, 6.6137254902])


def test_wql_and_msis_match_single_series():
    selected = [
        metrics.as_metric("wql", quantiles=[0.1, 0.975]),
        metrics.as_metric("msis", level=95),
    ]
    result = bl.evaluate(shuffle_rows(DF), selected, train_df=TRAIN)
    for name, rows in DF.groupby("unique_id"):
        history_y = TRAIN.loc[TRAIN["unique_id"] == name, "y"]
        expected = [
            selected[0](rows["y"], rows[["b-lo-80", "b-hi-95"]]),
            selected[1](rows["y"], rows["b-lo-95"], rows["b-hi-95"], y_train=history_y),
        ]
        np.testing.assert_allclose(result.loc[result["unique_id"] == name, "b"], expected)


def test_wql_requires_same_quantiles_for_all_models():
    scores = bl.compare(DF.drop(columns="b-lo-95"), "wql").scores
    assert scores[["a", "b", "all_zeros"]].isna().to_numpy().tolist() == [[False, True, False]]
    with pytest.raises(ValueError, match="No model in df has all the quantiles"):
        bl.compare(DF.drop(columns=["a-lo-80", "b-lo-95"]), "wql")
