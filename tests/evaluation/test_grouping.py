"""Pooling, groups that split windows, row weights and composite ids."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import median_absolute_error, r2_score

import boostloss as bl
from tests.evaluation.panels import (
    assert_same_scores,
    get_scores,
    shuffle_rows,
    simulate_panel,
    to_library,
)

DF, TRAIN = simulate_panel(40, horizon=(3, 8), history=(6, 12))
DF = DF.assign(
    promo=np.arange(len(DF)) % 3 == 0,
    w=np.arange(len(DF)) % 4 / 2,
    shelf=DF["unique_id"].str[-1].astype(int) % 3,
)
RATIO_METRICS = ["wape", "nrmse", "bias", "fill_rate"]
ROW_METRICS = [*RATIO_METRICS, "mae", "rmse", "smape", "maape", median_absolute_error, r2_score]


def score_rows(rows, metrics, weights=None):
    kwargs = {} if weights is None else {"sample_weight": rows[weights]}
    return [[bl.metrics.as_metric(m)(rows["y"], rows[p], **kwargs) for p in "ab"] for m in metrics]


@pytest.mark.parametrize(
    ("library", "weights"), [("pandas", None), ("polars", "w"), ("pandas", "shelf")]
)
@pytest.mark.parametrize("by", [None, "step", "promo", ["promo", "odd"]])
def test_pooled_score_matches_metric_on_group_rows(library, by, weights):
    df = DF.assign(odd=DF["unique_id"].str[-1].astype(int) % 2)
    options = {"agg": "pooled", "by": by, "weights": weights, "models": ["a", "b"]}
    result = bl.evaluate(to_library(shuffle_rows(df), library), ROW_METRICS, **options)
    groups = df.assign(step=df.groupby("unique_id").cumcount(), all=0).groupby(by or "all")
    expected = np.stack([score_rows(rows, ROW_METRICS, weights) for _, rows in groups], axis=1)
    np.testing.assert_allclose(get_scores(result), expected.reshape(-1, 2))
    assert list(result["n_series"][: len(groups)]) == list(groups["unique_id"].nunique())


def test_mean_of_ratio_is_pooled():
    df = DF.assign(y=DF["y"] * (DF["shelf"] > 0))
    result = bl.evaluate(
        df, [*RATIO_METRICS, "relmse"], models=["a", "b"], reference="b", agg="mean"
    )
    relmse = [bl.metrics.relmse(df["y"], df[p], y_reference=df["b"]) for p in "ab"]
    np.testing.assert_allclose(get_scores(result), [*score_rows(df, RATIO_METRICS), relmse])
    assert not result["n_undefined"].any()


def test_steps_are_pooled():
    df = pd.DataFrame({"unique_id": list("ab"), "ds": 0, "y": [0, 2], "m": 0})
    assert bl.evaluate(df, "rmse", by="step")["m"].item() == pytest.approx(2**0.5)


def test_pooled_scaled_errors_use_series_scales():
    scales = TRAIN.groupby("unique_id")["y"].agg(lambda y: (y.diff() ** 2).mean())
    errors = (DF["y"] - DF["a"]) ** 2 / DF["unique_id"].map(scales.mask(scales == 0))
    result = bl.evaluate(DF, "rmsse", train_df=TRAIN, models="a", by="step")
    expected = errors.groupby(DF.groupby("unique_id").cumcount()).mean() ** 0.5
    np.testing.assert_allclose(result["a"], expected)
    assert result["n_undefined"][0] == (scales == 0).sum() > 0


def test_row_weights():
    result = bl.evaluate(DF, "rmse", models=["a", "b"], weights="w", by="unique_id")
    expected = [score_rows(rows, ["rmse"], "w")[0] for _, rows in DF.groupby("unique_id")]
    np.testing.assert_allclose(get_scores(result), expected)
    mean = bl.evaluate(DF, "rmse", models=["a", "b"], weights="w", agg="mean")
    mean_weights = DF[DF["w"] > 0].groupby("unique_id")["w"].mean()
    np.testing.assert_allclose(
        get_scores(mean)[0], np.average(expected, axis=0, weights=mean_weights)
    )


def test_default_metrics_by_step_exclude_ordered_metrics():
    actual = set(bl.evaluate(DF, models="a", by="step")["metric"])
    assert actual & {"mae", "cfe", "spec"} == {"mae"}


def test_composite_ids(library):
    def split_ids(frame):
        ids = frame["unique_id"]
        parts = frame.assign(store=ids.str[:4], item=ids.str[4].astype(int))
        return to_library(shuffle_rows(parts.drop(columns="unique_id")), library)

    options = {"models": ["a", "b"], "train_df": split_ids(TRAIN), "id_col": ["store", "item"]}
    result = bl.evaluate(split_ids(DF), **options)
    assert list(result.columns) == ["store", "item", "metric", "a", "b"]
    assert_same_scores(result, bl.evaluate(DF, models=["a", "b"], train_df=TRAIN))
    weights = {(f"s00{i // 10}", i % 10): i == 13 for i in range(40)}
    weighted = bl.evaluate(split_ids(DF), "mae", weights=weights, **options)
    np.testing.assert_allclose(get_scores(weighted), get_scores(result)[13:14])
